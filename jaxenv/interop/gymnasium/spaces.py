"""Specs as Gymnasium spaces and back, and the members and masks that go with them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from jaxenv.interop.values import map_into_dicts_and_tuples
from jaxenv.specs import Box, Discrete, MultiDiscrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec


def to_space(spec: Spec) -> spaces.Space[Any]:
    """Return a spec as a space. A `Discrete` with a shape becomes a `MultiDiscrete`."""
    return map_into_dicts_and_tuples(_leaf_space, spec, dicts=spaces.Dict, tuples=spaces.Tuple)


def from_space(space: spaces.Space[Any], *, name: str = "space") -> Spec:
    """Return a space as a spec. `name` starts the path in the message of a refusal.

    Choices are numbered from 0 whatever their `start`, and a `MultiBinary` is a `Discrete(2)` with
    a shape.
    """
    if isinstance(space, spaces.Box):
        return Box(space.low, space.high, space.shape, space.dtype)
    if isinstance(space, spaces.Discrete):
        return Discrete(int(space.n))
    if isinstance(space, spaces.MultiBinary):
        return Discrete(2, space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        if not space.shape:
            return Discrete(int(space.nvec))
        rows = space.nvec.reshape(-1, space.shape[-1])
        if (rows == rows[0]).all():
            return MultiDiscrete(rows[0], space.shape)
        return Box(0, space.nvec - 1, space.shape, np.int32)
    if isinstance(space, spaces.Dict):
        return {key: from_space(part, name=f"{name}[{key!r}]") for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(from_space(part, name=f"{name}[{i}]") for i, part in enumerate(space))
    raise SpecError(
        f"{name} is a {type(space).__name__}, which has no spec; only Box, Discrete, "
        "MultiDiscrete, MultiBinary, Dict and Tuple have a fixed shape"
    )


def to_member(spec: Spec, value: Any) -> Any:
    """Return a value, with any leading axes, as `to_space(spec)` would sample it."""

    def convert(leaf: Leaf, part: np.ndarray) -> Any:
        if isinstance(leaf, Box):
            return np.asarray(part, leaf.dtype)
        return np.asarray(part, np.int64)[()]

    return map_into_dicts_and_tuples(convert, spec, value)


def to_mask(spec: Spec, mask: Any) -> Any:
    """Return one lane's mask as `to_space(spec).sample` takes it."""
    return map_into_dicts_and_tuples(_leaf_mask, spec, mask)


def _leaf_space(leaf: Leaf) -> spaces.Space[Any]:
    if isinstance(leaf, Box):
        if leaf.dtype.kind not in "fiub":
            raise SpecError(f"Gymnasium has no Box of {leaf.dtype}")
        return spaces.Box(np.array(leaf.low), np.array(leaf.high), leaf.shape, leaf.dtype.type)
    if not leaf.shape:
        return spaces.Discrete(int(leaf.bounds[1]) + 1)
    return spaces.MultiDiscrete(np.broadcast_to(leaf.bounds[1] + 1, leaf.shape))


def _leaf_mask(leaf: Leaf, mask: Any, index: tuple[int, ...] = ()) -> Any:
    """Return nested tuples in the leaf's shape, with an int8 array for each choice."""
    if mask is None:
        return None
    if len(index) < len(leaf.shape):
        return tuple(_leaf_mask(leaf, mask, (*index, i)) for i in range(leaf.shape[len(index)]))
    row = mask[index[-1]][index[:-1]] if isinstance(leaf, MultiDiscrete) else mask[index]
    return row.astype(np.int8)
