"""Spreading lanes over the devices of a mesh."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

Result = TypeVar("Result")


def lanes_per_device(n: int, mesh: Mesh) -> int:
    if not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a jax.sharding.Mesh, got a {type(mesh).__name__}")
    if n % mesh.size:
        raise ValueError(
            f"{n} lanes do not divide among the mesh's {mesh.size} devices; "
            f"use a multiple of {mesh.size}, such as {n + -n % mesh.size}"
        )
    return n // mesh.size


def on_each_device(mesh: Mesh, function: Callable[..., Result], shared: Any, lanes: Any) -> Result:
    """Return `function(shared, lanes)`, with each device given its own part of `lanes`.

    Every array in `lanes` and in the result has a leading axis of lanes, which all of the mesh's
    axes share out.
    """
    split = PartitionSpec(mesh.axis_names)
    # Nothing comes back that must be equal on all devices, so the check would only trouble an
    # env whose loop starts from a constant.
    mapped = jax.shard_map(
        function, mesh=mesh, in_specs=(PartitionSpec(), split), out_specs=split, check_vma=False
    )
    if explicit := tuple(
        name
        for name, kind in zip(mesh.axis_names, mesh.axis_types, strict=True)
        if kind == AxisType.Explicit
    ):
        lanes = jax.reshard(lanes, NamedSharding(mesh, PartitionSpec(explicit)))
    return mapped(shared, lanes)
