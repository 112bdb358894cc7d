"""How the steps of a loop get into the arrays that keep them, at little cost in memory traffic."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax

from jaxenv.compiler.fused.small_loops import fuse_if_small
from jaxenv.core import transforms
from jaxenv.core.types import PyTree

Tree = TypeVar("Tree")


def scan_rows(
    step: Callable[[Any, Any], tuple[Any, tuple[Any, Any]]],
    carry: PyTree,
    inputs: PyTree,
    *,
    remake: Callable[[Any, Any], Any] | None,
    **options: Any,
) -> tuple[Any, Any]:
    """Return the last carry and the rows of a scan, whose step gives a row and its small sources.

    Given `remake(row, sources)`, a CPU keeps the sources, and makes the rows after the loop. One
    kernel then writes each array once, on all cores. Within a loop, one core would first clear the
    array and then copy into it. A GPU would launch a kernel for each part of the sources.
    """

    def scan(step: Callable[[Any, Any], tuple[Any, Any]]) -> tuple[Any, Any]:
        return transforms.scan(step, carry, inputs, **options)

    def step_for_a_row(carry: PyTree, given: PyTree) -> tuple[Any, Any]:
        carry, (row, _) = step(carry, given)
        return carry, row

    if remake is None:
        return scan(step_for_a_row)

    def remake_afterwards() -> tuple[Any, Any]:
        end, outputs = fuse_if_small(lambda: scan(step), len(jax.tree.leaves(inputs)[0]))
        return end, jax.vmap(remake)(*outputs)

    step = jax.jit(step)  # So that it is traced once.
    # `vmap` refuses most effects inside a choice of platform.
    if jax.make_jaxpr(functools.partial(lax.scan, step))(carry, inputs).effects:
        return scan(step_for_a_row)
    return transforms.by_platform(cpu=remake_afterwards, default=lambda: scan(step_for_a_row))


def write_over(into: Tree, arrays: Tree) -> Tree:
    """Return `arrays` in the memory of `into`, if that is donated. Its `None`s stay `None`.

    The compiler drops the copy. But `jax.jit` would not donate an argument that nothing reads.
    """

    def write(path: Any, old: Any, new: Any) -> jax.Array | None:
        if old is None:
            return None
        if _describe(old) != _describe(new):
            where = jax.tree_util.keystr(path)
            raise ValueError(f"into{where} must be {_describe(new)}, got {_describe(old)}")
        return lax.dynamic_update_slice(old, new, [0] * new.ndim)

    return jax.tree.map_with_path(write, into, arrays, is_leaf=lambda part: part is None)


def _describe(part: Any) -> str:
    if hasattr(part, "dtype"):
        return f"{part.dtype}{list(part.shape)}"
    return "None" if part is None else f"a {type(part).__name__}"
