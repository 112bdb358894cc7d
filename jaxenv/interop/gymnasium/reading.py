"""Reading a vector env's observations and infos as our values, and writing its actions."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxenv.interop.values import plain
from jaxenv.specs import Box, Discrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec


def from_member(space: spaces.Space[Any], value: Any) -> Any:
    """Return a copy of a member, with any leading axes, whose choices are numbered from 0."""
    return _each_leaf(lambda leaf, part: _shifted(part, -_start(leaf)), space, value)


def to_action(space: spaces.Space[Any], action: Any) -> Any:
    """Undo `from_member`."""
    return _each_leaf(
        lambda leaf, part: _shifted(part, _start(leaf)).astype(leaf.dtype), space, action
    )


def read_masks(spec: Spec, info: Mapping[str, Any], n: int) -> Any:
    """Return the masks in a vector env's info. A lane without one allows everything."""
    present = info.get("_action_mask", np.full(n, "action_mask" in info))
    nothing = plain(lambda leaf: None, spec)
    try:
        masks = [_lane(info["action_mask"], i) if present[i] else nothing for i in range(n)]
        masks = [plain(_leaf_mask, spec, mask) for mask in masks]
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise SpecError(f'info["action_mask"] does not fit the action {spec}: {error}') from error
    return jax.tree.map(lambda *rows: np.stack(rows), *masks)


def _each_leaf(function: Callable[[Any, Any], Any], space: spaces.Space[Any], value: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: _each_leaf(function, part, value[name]) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_each_leaf(function, *pair) for pair in zip(space, value, strict=True))
    return function(space, np.asarray(value))


def _start(leaf: spaces.Space[Any]) -> Any:
    return np.asarray(getattr(leaf, "start", 0), np.int64)


def _shifted(array: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return array + shift if shift.any() else array.copy()


def _lane(entry: Any, lane: int) -> Any:
    if isinstance(entry, Mapping):
        return {name: _lane(part, lane) for name, part in entry.items()}
    return entry[lane]


def _leaf_mask(leaf: Leaf, mask: Any) -> Any:
    """Return one lane's mask, given as `Space.sample` takes it, or as all its rows joined."""
    if isinstance(leaf, Box):
        return None
    sizes = [leaf.n] if isinstance(leaf, Discrete) else list(leaf.sizes)
    shape = (*(leaf.shape if isinstance(leaf, Discrete) else leaf.shape[:-1]), sum(sizes))
    if mask is None:
        joined = np.ones(shape, bool)
    else:
        joined = np.concatenate(list(map(np.ravel, jax.tree.leaves(mask)))).reshape(shape) != 0
    if isinstance(leaf, Discrete):
        return joined
    return tuple(np.split(joined, np.cumsum(sizes)[:-1], axis=-1))
