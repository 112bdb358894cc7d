"""Plain ways to write a program: as a function of arrays, with a loop or with several in turn."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler import primitive
from jaxenv.compiler.graph import Flag, Graph, Node, Number, add_if, any_of, where
from jaxenv.compiler.program import Program

Routine = Callable[..., tuple[Sequence[Any], Flag]]
"""Given a graph and its inputs, return arrays of outputs, and whether this pass is the last."""

_KEPT_PROGRAMS = 32


def call(routine: Routine, *arguments: Any, passes: int, backend: str | None) -> list[jax.Array]:
    """Return the outputs of a routine for one lane. It must be done within `passes`."""
    dtype, shapes = jnp.result_type(*arguments), tuple(map(jnp.shape, arguments))
    program, results = _trace(routine, shapes, dtype)
    return primitive.split(primitive.run(program, arguments, passes, backend), results)


def replace_if(condition: Flag, old: Any, new: Any) -> Any:
    """Return `where(condition, new, old)`. As in `add_if`, work for `new` may be skipped."""
    return add_if(condition, where(condition, 0.0, old), new)


class Stages:
    """Loops within loops, as the one loop that a program has.

    Each pass runs one stage, which sets some variables and names the stage of the next pass. A
    processor skips the stages that none of a vector's lanes is in.
    """

    def __init__(self, graph: Graph, first: Number) -> None:
        self.graph, self.stage = graph, graph.variable(first)
        self._writes: dict[Node, list[tuple[Flag, Number]]] = {}

    def is_at(self, stage: int) -> Flag:
        return abs(self.stage - stage) < 0.5

    def define(self, stage: int, then: Number) -> Callable[[Any, Any], None]:
        """Say what follows a stage. Return a function that gives variables their next values."""

        def assign(variables: Any, values: Any) -> None:
            values = np.broadcast_to(np.array(values, object), np.shape(variables))
            for variable, value in zip(np.ravel(variables), values.ravel(), strict=True):
                self._writes.setdefault(variable, []).append((self.is_at(stage), value))

        assign(self.stage, then)
        return assign

    def close(self) -> None:
        """Update the graph's variables, once all the stages are defined."""
        for variable, writes in self._writes.items():
            total = where(any_of(is_now for is_now, _ in writes), 0.0, variable)
            for is_now, value in writes:
                total = add_if(is_now, total, value)
            self.graph.update(variable, total)


@functools.lru_cache(_KEPT_PROGRAMS)
def _trace(
    routine: Routine, shapes: tuple[tuple[int, ...], ...], dtype: np.dtype
) -> tuple[Program, list[tuple[int, ...]]]:
    graph = Graph(dtype)
    outputs, done = routine(graph, *(graph.input(*shape)[()] for shape in shapes))
    arrays = [np.array(each, object) for each in outputs]
    flat = [number for each in arrays for number in each.ravel().tolist()]
    return Program(graph, flat, done), [each.shape for each in arrays]
