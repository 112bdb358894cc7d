"""A pytree kept flat between jitted calls from Python, which would pay for each of its nodes."""

import dataclasses
import functools
from typing import Any

import jax


@dataclasses.dataclass(frozen=True, eq=False)
class _Layout:
    """Equal structures share one layout, so `jit` can compare them without looking inside."""

    structure: Any


_layout = functools.cache(_Layout)


@functools.partial(jax.tree_util.register_dataclass, data_fields=["leaves"], meta_fields=["layout"])
@dataclasses.dataclass
class Packed:
    leaves: list[Any]
    layout: _Layout


def pack(tree: Any) -> Packed:
    leaves, structure = jax.tree.flatten(tree)
    return Packed(leaves, _layout(structure))


def unpack(packed: Packed) -> Any:
    return packed.layout.structure.unflatten(packed.leaves)
