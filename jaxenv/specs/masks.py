"""Action masks: their layout for each kind of leaf, and which actions they allow."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.specs.leaves import Box, Discrete, Leaf, MultiDiscrete, Spec, SpecError
from jaxenv.specs.membership import cast
from jaxenv.specs.trees import leaves, map_paired, structure


def mask_spec(spec: Spec) -> Spec:
    """Return the spec of a mask over every discrete leaf of an action spec."""
    return jax.tree.map(_leaf_mask_spec, spec)


def cast_mask(spec: Spec, mask: Any, name: str = "mask") -> Any:
    """Return `mask` as bools, having checked its layout. Any leaf's mask may be `None`."""

    def cast_leaf(path: str, leaf: Leaf, part: Any) -> Any:
        return None if part is None else cast(_leaf_mask_spec(leaf), part, path)

    return None if mask is None else map_paired(cast_leaf, spec, mask, name)


def leaf_masks(spec: Spec, mask: Any) -> list[Any]:
    """Return each leaf's part of the mask, in tree order."""
    if mask is None:
        return [None] * len(leaves(spec))
    return structure(spec).flatten_up_to(mask)


def allowed(leaf: Leaf, action: jax.Array, mask: Any) -> jax.Array:
    """Return, for each element of one leaf's action, whether that leaf's mask allows it."""
    if mask is None:
        return jnp.ones(action.shape, bool)
    if isinstance(leaf, Box):
        raise SpecError(f"{leaf} cannot be masked")
    if isinstance(leaf, Discrete):
        return _chosen(mask, action)
    return jnp.stack([_chosen(branch, action[..., i]) for i, branch in enumerate(mask)], axis=-1)


def all_allowed(spec: Spec, action: Any, mask: Any, leading: int = 0) -> jax.Array:
    """Return whether the mask allows a whole action, keeping its first `leading` axes."""
    each = map(allowed, leaves(spec), structure(spec).flatten_up_to(action), leaf_masks(spec, mask))
    return jnp.stack([flags.all(tuple(range(leading, flags.ndim))) for flags in each]).all(axis=0)


def _chosen(mask: jax.Array, action: jax.Array) -> jax.Array:
    return jnp.take_along_axis(mask, action[..., None], axis=-1)[..., 0]


def _leaf_mask_spec(leaf: Leaf) -> Spec:
    if isinstance(leaf, Discrete):
        return Box(0, 1, (*leaf.shape, leaf.n), bool)
    if isinstance(leaf, MultiDiscrete):
        return tuple(Box(0, 1, (*leaf.shape[:-1], size), bool) for size in leaf.sizes)
    return None
