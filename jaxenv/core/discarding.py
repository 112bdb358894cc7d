"""Throwing a result away without letting it spoil a gradient.

In reverse mode, `where` sends a zero back into the side that it did not choose, and zero times an
infinite slope is NaN. `lax.cond` guards against that, but under `vmap` it gives each lane a copy
of all that its branches read. This guards only what is being differentiated, and only then.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.custom_derivatives import SymbolicZero

from jaxenv.core.arrays import select, strongly_typed, varying_axes, varying_like
from jaxenv.core.programs import Program, traced

Tree = TypeVar("Tree")


def unless(discard: Any, instead: Tree, function: Callable[..., Tree], *arguments: Any) -> Tree:
    """Return `instead` if `discard`, and else `function(*arguments)`."""
    if not isinstance(discard, jax.core.Tracer):
        return strongly_typed(instead) if discard else function(*arguments)
    if varying_axes(discard):
        arguments = varying_like(arguments, discard)
    return _chosen(discard, instead, traced(lambda: function(*arguments)))


@jax.custom_jvp
def _chosen(discard: jax.Array, instead: Tree, program: Program) -> Tree:
    return select(discard, instead, program())


@functools.partial(_chosen.defjvp, symbolic_zeros=True)
def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    discard, values = primals[0], jax.tree.leaves(primals[1:])
    structure: Any = jax.tree.structure(primals[1:])
    slopes = structure.flatten_up_to(tangents[1:])
    moving = {i: slope for i, slope in enumerate(slopes) if not isinstance(slope, SymbolicZero)}
    first_captured = len(jax.tree.leaves(primals[1]))

    def guarded(index: int, value: jax.Array) -> jax.Array:
        # A guard would change the type of a value that all the devices of a `shard_map` share.
        if index < first_captured or varying_axes(discard) - varying_axes(value):
            return value
        return select(discard, jax.lax.stop_gradient(value), value)

    def chosen(moved: dict[int, jax.Array]) -> Any:
        leaves = [guarded(i, moved[i]) if i in moved else value for i, value in enumerate(values)]
        instead, program = structure.unflatten(leaves)
        return select(discard, instead, program())

    return jax.jvp(chosen, ({i: values[i] for i in moving},), (moving,))
