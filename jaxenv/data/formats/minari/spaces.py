"""Specs and values as Minari holds them: Gymnasium's spaces, in dicts and tuples."""

import warnings
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxenv.data.formats.hdf5 import storable_dtype
from jaxenv.interop.gymnasium.spaces import from_space, to_member, to_space
from jaxenv.specs import Box, Discrete
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import filled, leaves


def storable_spec(spec: Spec) -> Spec:
    """Return the leaves in the same order, in dtypes and containers that Minari's HDF5 can hold."""
    if isinstance(spec, Leaf):
        if _is_empty(spec):
            return Discrete(1)
        is_box = isinstance(spec, Box)
        return Box(*spec.bounds, spec.shape, storable_dtype(spec.dtype)) if is_box else spec
    if type(spec) is dict and all(map(_is_name, spec)):
        return {name: storable_spec(part) for name, part in spec.items() if leaves(part)}
    children = jax.tree.leaves(spec, is_leaf=lambda node: node is not spec)
    return tuple(storable_spec(child) for child in children if leaves(child))


def space_of(spec: Spec) -> Any:
    return to_space(storable_spec(spec))


def to_minari(spec: Spec, storable: Spec, tables: Any) -> Any:
    """Return tables of a spec as members of its space, given its `storable_spec`."""
    parts = [
        np.zeros(len(table)) if _is_empty(leaf) else table
        for leaf, table in zip(leaves(spec), jax.tree.leaves(tables), strict=True)
    ]
    return to_member(storable, filled(storable, parts))


def from_minari(spec: Spec, tables: Any) -> Any:
    """Undo `to_minari`."""
    if len(jax.tree.leaves(tables)) != len(leaves(spec)):
        raise ValueError("its spaces do not match the jaxenv spec beside them")
    parts = [
        np.zeros((len(table), *leaf.shape), bool) if _is_empty(leaf) else table
        for leaf, table in zip(leaves(spec), jax.tree.leaves(tables), strict=True)
    ]
    return filled(spec, parts)


def numeric_spec(space: Any, name: str) -> Spec:
    """Return a space's spec, without its text, which no array can hold."""

    def without_text(space: Any, path: str) -> Any:
        if isinstance(space, spaces.Dict):
            parts = {key: without_text(part, f"{path}[{key!r}]") for key, part in space.items()}
            return spaces.Dict({key: part for key, part in parts.items() if part is not None})
        if isinstance(space, spaces.Tuple):
            items = (without_text(part, f"{path}[{i}]") for i, part in enumerate(space))
            return spaces.Tuple(part for part in items if part is not None)
        if isinstance(space, spaces.Text) and path != name:
            warnings.warn(f"{path} is text, and is left out", stacklevel=2)
            return None
        return space

    return from_space(without_text(space, name), name=name)


def numeric_values(space: Any, tables: Any) -> Any:
    """Return a space's tables as members of `numeric_spec(space)`: choices count from 0."""
    if isinstance(space, spaces.Dict):
        kept = {key: part for key, part in space.items() if not isinstance(part, spaces.Text)}
        return {key: numeric_values(part, tables[key]) for key, part in kept.items()}
    if isinstance(space, spaces.Tuple):
        pairs = zip(space, tables, strict=True)
        return tuple(
            numeric_values(*pair) for pair in pairs if not isinstance(pair[0], spaces.Text)
        )
    return np.asarray(tables) - space.start if np.any(getattr(space, "start", 0)) else tables


def _is_empty(leaf: Leaf) -> bool:
    return 0 in leaf.shape


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isprintable() and "/" not in key and key not in ("", ".")
