"""Reading a vector env's observations and infos as our values, and writing its actions."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxenv.interop.gymnasium.spaces import from_space
from jaxenv.interop.values import map_into_dicts_and_tuples
from jaxenv.specs import Box, Discrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec


def observation_spec(space: spaces.Space[Any]) -> Spec:
    """Return the spec of what `from_member` gives: all but the text, which no array can hold."""
    name = "the observation space"
    left_out: list[str] = []

    def convert(space: spaces.Space[Any], path: str) -> Spec:
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return from_space(space, name=path)
        left_out.extend(f"{path}[{key!r}]" for key, part in _parts(space) if _is_text(part))
        return _without_text(space, lambda key, part: convert(part, f"{path}[{key!r}]"))

    spec = convert(space, name)
    if left_out and not jax.tree.leaves(spec):
        raise SpecError(f"{name} holds only text, which has no spec; wrap the env to encode it")
    for path in left_out:
        warnings.warn(f"{path} is text, and is left out", stacklevel=4)
    return spec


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
    nothing = map_into_dicts_and_tuples(lambda leaf: None, spec)
    try:
        masks = [_lane(info["action_mask"], i) if present[i] else nothing for i in range(n)]
        masks = [map_into_dicts_and_tuples(_leaf_mask, spec, mask) for mask in masks]
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise SpecError(f'info["action_mask"] does not fit the action {spec}: {error}') from error
    return jax.tree.map(lambda *rows: np.stack(rows), *masks)


def _each_leaf(function: Callable[[Any, Any], Any], space: spaces.Space[Any], value: Any) -> Any:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _without_text(space, lambda key, part: _each_leaf(function, part, value[key]))
    return function(space, np.asarray(value))


def _without_text(space: spaces.Dict | spaces.Tuple, convert: Callable[[Any, Any], Any]) -> Any:
    kept = {key: convert(key, part) for key, part in _parts(space) if not _is_text(part)}
    return kept if isinstance(space, spaces.Dict) else tuple(kept.values())


def _parts(space: spaces.Dict | spaces.Tuple) -> Iterable[tuple[Any, spaces.Space[Any]]]:
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def _is_text(space: spaces.Space[Any]) -> bool:
    # MiniGrid's mission, among others, is no `Text`.
    return space.dtype is not None and space.dtype.kind in "SU"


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
