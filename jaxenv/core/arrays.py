"""Small operations on keys and on trees of arrays."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

Tree = TypeVar("Tree")


def is_key(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.prng_key))


def typed_key(key: Any) -> jax.Array:
    """Return one typed key, given a typed or a legacy one."""
    if hasattr(key, "dtype") and key.dtype == jnp.uint32 and key.ndim == 1:
        return jax.random.wrap_key_data(key)
    if not (hasattr(key, "dtype") and is_key(key) and key.shape == ()):
        found = f"{key.dtype}{list(key.shape)}" if hasattr(key, "dtype") else type(key).__name__
        raise TypeError(f"the first argument must be one key, as from jax.random.key, got {found}")
    return key


def select(condition: jax.Array, if_true: Tree, if_false: Tree) -> Tree:
    """Choose between two trees, by a condition that spans the leading axes of their leaves."""

    def choose(chosen: jax.Array, other: jax.Array) -> jax.Array:
        trailing = tuple(range(jnp.ndim(condition), jnp.ndim(other) or jnp.ndim(chosen)))
        return jnp.where(jnp.expand_dims(condition, trailing), chosen, other)

    return jax.tree.map(choose, if_true, if_false)


def nearest(table: Any, index: Any) -> jax.Array:
    """Return `table[index]`, or the entry at the nearer end. `checkify` reports `mode="clip"`."""
    return jnp.take(table, jnp.clip(index, 0, len(table) - 1), axis=0, mode="clip")


def take(tree: Tree, indices: jax.Array) -> Tree:
    """Return these rows of every array."""
    return jax.tree.map(lambda rows: jnp.take(rows, indices, axis=0, mode="clip"), tree)


def union(parts: Iterable[Any]) -> Any:
    """Return the `|` of one or more parts."""
    return functools.reduce(operator.or_, parts)


def strongly_typed(tree: Tree) -> Tree:
    """Return a tree of strongly typed arrays. A weak type would cost its user a second trace."""

    def strengthen(value: Any) -> jax.Array:
        array = jnp.asarray(value)
        return jnp.asarray(array, array.dtype) if jax.typeof(array).weak_type else array

    return jax.tree.map(strengthen, tree)


def copied(tree: Tree) -> Tree:
    """Return a tree that a user's function may edit in place. JAX's own arrays need no copy."""
    return jax.tree.map(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, tree)


def varying_axes(value: Any) -> frozenset[Any]:
    """Return the axes of a `shard_map` along which `value` may differ."""
    return jax.typeof(value).manual_axis_type.varying


def varying_like(tree: Tree, inputs: Any) -> Tree:
    """Return `tree` marked as differing between devices wherever any of `inputs` does.

    Inside a `shard_map`, a loop's carry must have that type from its start. Elsewhere this does
    nothing. If no input differs yet, a later one will, so then it marks every axis.
    """
    manual = jax.sharding.get_abstract_mesh().manual_axes
    if not manual:
        return tree

    axes = frozenset().union(*map(varying_axes, jax.tree.leaves(inputs))) or frozenset(manual)
    return jax.tree.map(
        lambda leaf: jax.lax.pcast(leaf, tuple(sorted(axes - varying_axes(leaf))), to="varying"),
        tree,
    )
