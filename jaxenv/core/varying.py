"""Checking the values that a parameter takes in each lane or episode."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.env import Env
from jaxenv.core.fields import canonical, cast_like, is_static
from jaxenv.core.parts import part_of
from jaxenv.core.pytree import Configurable, parameters
from jaxenv.core.wrapper import layers, locate, refuse_overridden
from jaxenv.specs.trees import structure


def with_text_read(env: Env, name: str, values: Any) -> Any:
    """Return a list of lanes' values as `env` holds them, if some are text that it can read."""
    if not (isinstance(values, list | tuple) and str in map(type, values)):
        return values
    owner, own_name = locate(env, name)
    lanes = [owner.replace(**{own_name: value}) for value in values]
    return [functools.reduce(part_of, own_name.split("."), lane) for lane in lanes]


def checked_lanes(env: Env, per_env: dict[str, Any], n: int) -> dict[str, Any]:
    """Return a `Batch`'s `per_env`, checked one by one and then together."""
    per_env = {name: checked_values(env, name, values, (n,)) for name, values in per_env.items()}
    located = [(*locate(env, name), values) for name, values in per_env.items()]
    for layer in layers(env):
        layer._check_lanes({name: values for owner, name, values in located if owner is layer}, n)
    return per_env


def checked_values(env: Env, name: str, values: Any, leading: tuple[int, ...]) -> Any:
    """Return values that will stand in for a leaf, checked as its env would check them."""
    current: Any
    current, own_name = locate(env, name)
    for step in own_name.split("."):
        holder, current = current, part_of(current, step)
        field = parameters(type(holder))[step] if isinstance(holder, Configurable) else None
        if field and is_static(field):
            raise ValueError(f"{name!r} cannot vary: it is static, so all episodes must share it")
    refuse_overridden(env, name)
    if current is None and values is not None:
        raise ValueError(f"{name!r} cannot vary while it is None: give the env one value first")
    if leading and isinstance(values, list) and _are_trees_like(current, values):
        values = _stacked(name, values)
    values = (
        canonical(type(holder), field, values) if field else cast_like(repr(name), current, values)
    )
    expected = jax.tree.map(lambda one: (*leading, *jnp.shape(one)), current)
    found = jax.tree.map(jnp.shape, values)
    if jax.tree.flatten(found) != jax.tree.flatten(expected):
        each = "one value a lane" if leading else "one value"
        raise ValueError(f"{name!r} needs {each}: shape {expected}, not {found}")
    return values


def _are_trees_like(tree: Any, values: list[Any]) -> bool:
    has_parts = not jax.tree_util.treedef_is_leaf(structure(tree))
    return has_parts and set(map(structure, values)) == {structure(tree)}


def _stacked(name: str, trees: list[Any]) -> Any:
    def stack(path: Any, *parts: Any) -> Any:
        if len(shapes := {jnp.shape(part) for part in parts}) > 1:
            at = name + jax.tree_util.keystr(path)
            raise ValueError(f"{at!r} must have one shape in all lanes, got {sorted(shapes)}")
        return jnp.asarray(parts)

    return jax.tree.map_with_path(stack, *trees)
