"""The back end for any device: each number is an array of lanes, and XLA makes the kernels."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.compiler.graph import Node
from jaxenv.compiler.kernels import cut_into_stages, find_stored
from jaxenv.compiler.program import Program
from jaxenv.compiler.values import Carry, Packed, Values, find_carry, find_widest, spread
from jaxenv.core.transforms import mark_varying

# A test for the end makes an accelerator wait for its host. Up to this many passes it makes none,
# and past that one after each few.
MOST_UNTESTED_PASSES, _PASSES_BETWEEN_TESTS = 64, 16


def run(program: Program, passes: int, platform: str, *arguments: jax.Array) -> jax.Array:
    values = Values(program, find_widest(arguments)[..., 0], {})
    for nodes, argument in zip(program.inputs, arguments, strict=True):
        values.known.update(zip(nodes, jnp.unstack(argument, axis=-1), strict=True))
    if platform == "cpu":
        _run_until_done(program, values)
    else:
        _run_in_stages(program, values, passes)
    return jnp.stack([values.in_lanes(each) for each in program.outputs], axis=-1)


def _run_until_done(program: Program, values: Values) -> None:
    """A CPU's kernel has one result, so each number is an array of its own."""
    carry, stored = find_carry(program), find_stored(program)

    def one_pass(state: tuple[Packed, jax.Array]) -> tuple[Packed, jax.Array]:
        now = values.copy()
        now.unpack(carry.nodes, state[0])
        now.compute(program.during, stored)
        floats, words = now.pack(carry.updates)
        done = now.store(now.in_lanes(program.done).astype(np.uint8))
        return Packed(floats, [now.store(word) for word in words]), done

    values.compute(program.before, stored)
    if program.starts:
        start = values.pack(carry.starts), spread(np.uint8(0), values.lanes)
        start = mark_varying(start, values.lanes)
        end, _ = lax.while_loop(lambda state: ~state[1].all(), one_pass, start)
        values.unpack(carry.nodes, end)
        values.compute(program.after, stored)


def _run_in_stages(program: Program, values: Values, passes: int) -> None:
    """A GPU's kernel takes under a hundred arrays, so they go between kernels as rows of one."""
    if not program.starts:
        _compute_in_stages(values, program.before, program.outputs)
        return
    carry = find_carry(program)
    is_tested = passes > MOST_UNTESTED_PASSES and not program.has_fixed_length
    if is_tested:
        done: Any = program.done
        carry = Carry([*carry.nodes, done], [*carry.starts, False], [*carry.updates, done])
    earlier = set(program.before).union(*program.inputs)
    read = [x for node in (*program.during, *program.after) for x in node.sources]
    invariant = [each for each in dict.fromkeys([*read, *carry.updates]) if each in earlier]
    _compute_in_stages(values, program.before, [*invariant, *carry.starts, *program.outputs])
    fixed = _set_apart(values, invariant)

    def one_pass(_: jax.Array, rows: jax.Array) -> jax.Array:
        now = values.copy()
        for nodes, array in fixed:  # Rows that were taken outside would each be an array.
            _unstack(now, nodes, array)
        _unstack(now, carry.nodes, rows)
        _compute_in_stages(now, program.during, carry.updates)
        return _stack(now, carry.updates)

    def is_running(rows: jax.Array) -> jax.Array:
        now = values.copy()
        _unstack(now, carry.nodes, rows)
        return ~now[program.done].all()

    repeat = functools.partial(
        lax.fori_loop, 0, _PASSES_BETWEEN_TESTS if is_tested else passes, one_pass
    )
    start = mark_varying(_stack(values, carry.starts), values.lanes)
    _unstack(
        values,
        carry.nodes,
        lax.while_loop(is_running, repeat, start) if is_tested else repeat(start),
    )
    _compute_in_stages(values, program.after, program.outputs)


def _compute_in_stages(values: Values, nodes: list[Node], ends: Iterable[Any]) -> None:
    *stages, last = cut_into_stages(nodes, ends)
    for stage in stages:
        values.compute(stage.nodes)
        _set_apart(values, stage.results)
    values.compute(last.nodes)


def _set_apart(values: Values, nodes: list[Node]) -> list[tuple[list[Node], jax.Array]]:
    """Store these, so that no later kernel computes them. Those that lanes share stay shared."""
    arrays = []
    for is_shared in True, False:
        if alike := [node for node in nodes if (np.ndim(values[node]) == 0) == is_shared]:
            rows = lax.optimization_barrier(_stack(values, alike, spreads=not is_shared))
            _unstack(values, alike, rows)
            arrays.append((alike, rows))
    return arrays


def _stack(values: Values, numbers: Iterable[Any], spreads: bool = True) -> jax.Array:
    floats, words = values.pack(numbers, spreads)
    return jnp.stack([*floats, *(word.astype(values.program.dtype) for word in words)])


def _unstack(values: Values, nodes: Sequence[Node], array: jax.Array) -> None:
    rows, floats = jnp.unstack(array), sum(not node.is_flag for node in nodes)
    words = [row.astype(np.uint32) for row in rows[floats:]]
    values.unpack(nodes, Packed(list(rows[:floats]), words))
