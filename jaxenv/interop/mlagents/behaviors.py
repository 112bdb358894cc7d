"""Specs as ML-Agents' behaviours and back, and the rows of values that go with them."""

import math
from typing import Any

import jax
import numpy as np
from mlagents_envs.base_env import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
)

from jaxenv import specs
from jaxenv.interop.agents import agent_spec
from jaxenv.specs import Box, Discrete, EnvSpec, SpecError
from jaxenv.specs.leaves import Leaf, Spec, is_float
from jaxenv.specs.masks import leaf_masks
from jaxenv.specs.trees import filled, leaves, structure

_FLAT = (DimensionProperty.NONE,)
_CHANNELS_FIRST = _FLAT + (DimensionProperty.TRANSLATIONAL_EQUIVARIANCE,) * 2


def to_action_spec(spec: Spec) -> ActionSpec:
    """Return one agent's action spec, with its boxes joined and its choices as branches."""
    continuous, branches = 0, []
    for path, leaf in jax.tree.leaves_with_path(spec):
        if not isinstance(leaf, Box):
            branches += _branches(leaf)
        elif is_float(leaf.dtype):
            continuous += math.prod(leaf.shape)
        else:
            raise SpecError(
                f"action{jax.tree_util.keystr(path)} is a Box of {leaf.dtype}, and ML-Agents has "
                "only floats and choices; declare it as Discrete or MultiDiscrete"
            )
    return ActionSpec(continuous, tuple(branches))


def from_action_spec(spec: ActionSpec) -> Spec:
    """Return an `ActionSpec` as `specs.hybrid` writes it."""
    return specs.hybrid(spec.continuous_size, spec.discrete_branches)


def to_behavior_spec(spec: EnvSpec) -> BehaviorSpec:
    """Return the behaviour of one agent, with an observation for each leaf, named by its path.

    Choices are one-hot, a `Box` of rank 3 is an image with channels first, and the rest is flat.
    """
    observations = [
        ObservationSpec(
            shape=(leaf.shape[2], *leaf.shape[:2])
            if _is_image(leaf)
            else (specs.encoded_size(leaf),),
            dimension_property=_CHANNELS_FIRST if _is_image(leaf) else _FLAT,
            observation_type=ObservationType.DEFAULT,
            name=jax.tree_util.keystr(path, simple=True, separator=".") or "observation",
        )
        for path, leaf in jax.tree.leaves_with_path(agent_spec(spec, 0).observation)
    ]
    return BehaviorSpec(observations, to_action_spec(agent_spec(spec, 0).action))


def from_behavior_spec(spec: BehaviorSpec) -> EnvSpec:
    """Return one agent's spec. Its observation is a tuple of boxes, with images' channels last."""
    shapes = [
        (*each.shape[1:], each.shape[0]) if _has_channels_first(each) else each.shape
        for each in spec.observation_specs
    ]
    observation = tuple(Box(-np.inf, np.inf, shape) for shape in shapes)
    return EnvSpec(observation, from_action_spec(spec.action_spec))


def to_observations(spec: Spec, value: Any) -> list[np.ndarray]:
    """Return the rows of several agents' observations, as `to_behavior_spec` describes them."""
    return list(map(_encoded, leaves(spec), structure(spec).flatten_up_to(value)))


def from_observations(spec: BehaviorSpec, observations: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(
        np.moveaxis(rows, 1, -1) if _has_channels_first(each) else rows
        for each, rows in zip(spec.observation_specs, observations, strict=True)
    )


def to_forbidden(spec: Spec, mask: Any, count: int) -> list[np.ndarray] | None:
    """Return an array for each branch, in which True means forbidden."""
    branches = []
    for leaf, part in zip(leaves(spec), leaf_masks(spec, mask), strict=True):
        if isinstance(leaf, Box):
            continue
        if part is None:
            branches += [np.zeros((count, size), bool) for size in _branches(leaf)]
            continue
        arrays = [part] if isinstance(leaf, Discrete) else part
        arrays = [x.reshape(count, math.prod(x.shape[1:-1]), x.shape[-1]) for x in arrays]
        branches += [~array[:, i] for i in range(arrays[0].shape[1]) for array in arrays]
    return branches or None


def from_action_tuple(spec: Spec, actions: ActionTuple) -> Any:
    """Return rows of actions in the spec's tree. ML-Agents' -1 to 1 spans a bounded `Box`."""
    remaining = {True: actions.continuous, False: actions.discrete}
    parts = []
    for leaf in leaves(spec):
        is_box = isinstance(leaf, Box)
        part, remaining[is_box] = np.split(remaining[is_box], [math.prod(leaf.shape)], axis=1)
        part = part.reshape(len(part), *leaf.shape)
        parts.append(_rescaled(leaf, part) if isinstance(leaf, Box) else part)
    return filled(spec, parts)


def _branches(leaf: Leaf) -> list[int]:
    return np.broadcast_to(leaf.bounds[1] + 1, leaf.shape).ravel().tolist()


def _is_image(leaf: Leaf) -> bool:
    return isinstance(leaf, Box) and len(leaf.shape) == 3


def _has_channels_first(spec: ObservationSpec) -> bool:
    return tuple(spec.dimension_property) == _CHANNELS_FIRST


def _encoded(leaf: Leaf, rows: np.ndarray) -> np.ndarray:
    if _is_image(leaf):
        is_picture = leaf == Box(0, 255, leaf.shape, np.uint8)
        return np.moveaxis(rows, -1, 1).astype(np.float32) / np.float32(255 if is_picture else 1)
    flat = rows.reshape(len(rows), math.prod(leaf.shape))
    if isinstance(leaf, Box):
        return flat.astype(np.float32)
    hot = [flat[:, [i]] == np.arange(size) for i, size in enumerate(_branches(leaf))]
    return np.concatenate(hot, axis=1, dtype=np.float32)


def _rescaled(box: Box, unit: np.ndarray) -> np.ndarray:
    bounded = np.isfinite(box.low) & np.isfinite(box.high)
    low, high = np.where(bounded, box.low, -1), np.where(bounded, box.high, 1)
    return (low / 2 + high / 2) + (high / 2 - low / 2) * unit
