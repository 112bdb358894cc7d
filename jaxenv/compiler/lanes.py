"""What our operations on lanes share. An argument has all their axes before its own, or none."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax


def add_axis(
    arguments: Sequence[Any], axes: Sequence[int | None], own_ranks: Sequence[int]
) -> tuple[list[jax.Array], tuple[int, ...]]:
    """Return the arguments of a `vmap`, with its axis as the first of lanes, and all those axes."""
    size = next(x.shape[axis] for x, axis in zip(arguments, axes, strict=True) if axis is not None)
    parts = [
        (x, False, rank) if axis is None else (jnp.moveaxis(x, axis, 0), True, rank)
        for x, axis, rank in zip(arguments, axes, own_ranks, strict=True)
    ]
    lanes = size, *max((x.shape[mapped : x.ndim - rank] for x, mapped, rank in parts), key=len)

    def spread(array: jax.Array, is_mapped: bool, own_rank: int) -> jax.Array:
        rank = len(lanes) + own_rank
        if array.ndim in (own_rank, rank):
            return array
        kept = (0, *range(len(lanes), rank)) if is_mapped else tuple(range(1, rank))
        return lax.broadcast_in_dim(array, (*lanes, *array.shape[array.ndim - own_rank :]), kept)

    return [spread(*part) for part in parts], lanes


def without_varying_types(context: Any) -> Any:
    """Return a context for lowering, without the types that say how a `shard_map`'s values vary."""
    alike = jax.sharding.ManualAxisType()
    return context.replace(avals_in=[x.update(manual_axis_type=alike) for x in context.avals_in])
