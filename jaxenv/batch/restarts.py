"""Three schedules for giving finished lanes their next start, and the choice between them.

A start is a function of the lane's seed, its episode number and the `ResetProgram`, so it may be
computed at any time. All schedules give the values, and the derivatives, of the plain one.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.batch.reset_program import ResetProgram, simulates_at_length
from jaxenv.core import keys
from jaxenv.core.struct import Record
from jaxenv.core.transforms import HASH_COST, by_platform, largest_under_vmap, mark_varying
from jaxenv.core.tree import select, take
from jaxenv.core.types import PyTree

Schedule: TypeAlias = Literal["plain", "spare", "compact"]

# Finding and scattering the finished lanes costs about as much as a refill of this cost does
# once it is shared among the steps of a short episode.
_COMPACT_FROM = 50 * HASH_COST
# Keeping spares takes a few small kernels, which cost as much as starts of this cost in all.
_SPARE_FROM = 200 * HASH_COST
_MAX_INPUTS_COMPARED = 64
_MAX_COLUMNS_JOINED = 8
_MAX_BLOCKS = 64
_SMALLEST_BLOCK = 8
_LANES_PER_GPU_SLOT = 32


class Spare(Record):
    """The next start of each lane, computed before it is needed.

    Attributes:
        inner: The starts.
        used: Which of them have been handed out.
        stamp: The `ResetProgram.input_bits` from which they were made. If those differ now, a
            parameter has changed, and the starts are out of date.
    """

    inner: PyTree
    used: jax.Array
    stamp: jax.Array


class Restarts(Record):
    """The key words of the latest start made for each lane, which is its spare if it has one."""

    start_keys: jax.Array
    spare: Spare | None


def choose_schedule(program: ResetProgram, n: int) -> Schedule:
    """Return the schedule that should be fastest for this env."""
    cost = program.cost
    if cost >= _COMPACT_FROM and n > 2 * _SMALLEST_BLOCK:
        return "compact"
    # In place of spares, an accelerator would make such a start on every step.
    if simulates_at_length(program.program.code.jaxpr):
        return "compact"
    if cost < HASH_COST or cost * n < _SPARE_FROM:
        return "plain"
    return "spare" if program.numbers_read <= _MAX_INPUTS_COMPARED else "plain"


def begin(
    program: ResetProgram, start_keys: jax.Array, schedule: Schedule
) -> tuple[PyTree, Restarts]:
    """Return the first starts, and what is needed to make the later ones."""
    inner = program(start_keys)
    if schedule != "spare":
        return inner, Restarts(start_keys, None)
    empty, n = jax.tree.map(jnp.zeros_like, inner), len(start_keys)
    return inner, Restarts(start_keys, Spare(empty, jnp.ones(n, bool), program.input_bits(n)))


def restart(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree, schedule: Schedule
) -> tuple[PyTree, Restarts]:
    """Return `inner` with the next start wherever `done`."""
    spare = restarts.spare
    # A state has spares or not from its reset on, since a scan's carry must keep its structure.
    # So they count here whatever `schedule` says now.
    if spare is None and schedule != "compact":
        return _restart_plain(program, restarts, done, inner)
    if spare is not None and not (
        program.has_only_known_inputs and spare.stamp.shape == program.input_bits(len(done)).shape
    ):
        return _restart_plain(program, restarts, done, inner)
    arguments = program, restarts, done, inner
    if spare is not None:  # On an accelerator, a cheap start costs less than the test for it.
        return by_platform(
            *arguments, cpu=_make_differentiable(_restart_from_spares), default=_restart_plain
        )
    return _make_differentiable(_restart_compact)(*arguments)


def _make_differentiable(schedule: Callable[..., tuple[PyTree, Restarts]]) -> Callable[..., Any]:
    """Give a schedule the derivative of the plain one, which computes the same values."""

    def with_derivative(*arguments: Any) -> tuple[PyTree, Restarts]:
        inner, restarts = schedule(*lax.stop_gradient(arguments))
        return _with_plain_derivative(inner, arguments), restarts

    return with_derivative


def _restart_plain(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree
) -> tuple[PyTree, Restarts]:
    """Compute every lane's next start, and keep those that are needed."""
    spare = restarts.spare
    start_keys = keys.next_starts(restarts.start_keys, done if spare is None else done & spare.used)
    if spare is not None:
        spare = spare.replace(used=spare.used | done)
    inner = select(done, program(start_keys), inner)
    return inner, Restarts(start_keys, spare)


def _restart_from_spares(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree
) -> tuple[PyTree, Restarts]:
    """Hand out the spares, refilling them all first if a needed one is used or out of date."""
    assert restarts.spare is not None
    stamp = program.input_bits(len(done))
    # Each lane is compared, as a caller may have put a state together from several.
    stale = _any_in_each_row(restarts.spare.stamp != stamp)
    lacking = largest_under_vmap(_any_of_either(done & restarts.spare.used, done & stale))

    def refill(carry: tuple[jax.Array, jax.Array, Spare]) -> tuple[jax.Array, jax.Array, Spare]:
        lacking, start_keys, spare = carry
        start_keys = keys.next_starts(start_keys, spare.used)
        fresh = Spare(program(start_keys), jnp.zeros_like(done), program.input_bits(len(done)))
        return ~lacking, start_keys, mark_varying(fresh, spare)

    # This runs at most once. Unlike a `cond`, it leaves its operands where they are.
    _, start_keys, spare = lax.while_loop(
        lambda carry: carry[0], refill, (lacking, restarts.start_keys, restarts.spare)
    )
    inner = select(done, spare.inner, inner)
    return inner, Restarts(start_keys, spare.replace(used=spare.used | done))


def _restart_compact(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree
) -> tuple[PyTree, Restarts]:
    """Select the leaves that always begin alike, since each scatter takes kernels of its own."""
    (alike, drawn), (leaves, outline) = program.split(), jax.tree.flatten(inner)
    starts = alike(restarts.start_keys)
    selected = select(done, starts, {number: leaves[number] for number in starts})
    others = {number: leaf for number, leaf in enumerate(leaves) if number not in starts}
    others, restarts = by_platform(
        drawn, restarts, done, others, default=_compact_in_blocks, gpu=_compact_without_waiting
    )
    return jax.tree.unflatten(outline, jax.tree.leaves(selected | others)), restarts


def _compact_in_blocks(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree
) -> tuple[PyTree, Restarts]:
    """Compute starts for the finished lanes alone, a small block of them at a time."""
    n = len(done)
    block = min(n, max(_SMALLEST_BLOCK, n // _MAX_BLOCKS))
    start_keys = keys.next_starts(restarts.start_keys, done)
    finished_so_far = jnp.cumsum(done, dtype=jnp.int32)
    finished = finished_so_far[-1]

    def restart_block(carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        restarted, inner = carry
        # Slots that are left over repeat the last finished lane.
        ranks = jnp.minimum(restarted + jnp.arange(block, dtype=jnp.int32), finished - 1)
        indices = jnp.searchsorted(finished_so_far, ranks, side="right")
        return restarted + block, _scatter_starts(program, start_keys, indices, inner)

    start = mark_varying((jnp.int32(0), inner), start_keys)
    most = largest_under_vmap(finished)
    _, restarted = lax.while_loop(lambda carry: carry[0] < most, restart_block, start)
    return _undo_if_idle(finished == 0, restarted, inner), Restarts(start_keys, None)


def _compact_without_waiting(
    program: ResetProgram, restarts: Restarts, done: jax.Array, inner: PyTree
) -> tuple[PyTree, Restarts]:
    """Compute starts for one block of lanes if the finished ones fit in it, and else for all.

    A GPU's host waits for each test of a loop, but a branch can stay within a CUDA graph.
    """
    n = len(done)
    block = min(n, max(_SMALLEST_BLOCK, n // _LANES_PER_GPU_SLOT))
    start_keys, finished = keys.next_starts(restarts.start_keys, done), done.sum(dtype=jnp.int32)

    def restart_block(inner: PyTree) -> PyTree:
        slots = jnp.where(done, jnp.cumsum(done, dtype=jnp.int32) - 1, block)
        lanes = jnp.arange(n, dtype=jnp.int32)
        indices = jnp.zeros(block + 1, jnp.int32).at[slots].set(lanes, mode="drop")[:block]
        indices = jnp.where(lanes[:block] < finished, indices, indices[0])
        restarted = _scatter_starts(program, start_keys, indices, inner)
        return _undo_if_idle(finished == 0, restarted, inner)

    def restart_all(inner: PyTree) -> PyTree:
        return select(done, program(start_keys), inner)

    most = largest_under_vmap(finished)
    arms = lambda inner: inner, restart_block, restart_all
    inner = lax.switch(jnp.sign(most) + jnp.int32(most > block), arms, inner)
    return inner, Restarts(start_keys, None)


def _scatter_starts(
    program: ResetProgram, start_keys: jax.Array, indices: jax.Array, inner: PyTree
) -> PyTree:
    """Return `inner` with the starts of some lanes, which may be named more than once."""
    starts = program.take(indices)(take(start_keys, indices))
    return jax.tree.map(lambda old, new: old.at[indices].set(new, mode="drop"), inner, starts)


@jax.custom_batching.custom_vmap
def _undo_if_idle(is_idle: jax.Array, restarted: PyTree, inner: PyTree) -> PyTree:
    """Return `restarted`, or under `vmap` the old state for a batch in which no lane has finished.

    All the batches of a `vmap` run as many passes as the busiest, so an idle one restarts a block
    too. Without `vmap` no pass runs then, and the `select` is spared.
    """
    return restarted


@_undo_if_idle.def_vmap
def _undo_under_vmap(size: int, is_mapped: list[Any], *arguments: Any) -> tuple[Any, Any]:
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, tuple(is_mapped))
    undone = jax.vmap(lambda idle, new, old: select(idle, old, new), axes, axis_size=size)
    return undone(*arguments), jax.tree.map(lambda _: True, arguments[1])


@jax.custom_jvp
def _with_plain_derivative(inner: PyTree, arguments: tuple[Any, ...]) -> PyTree:
    """Return `inner`. Loops have no reverse mode, and a spare forgets what it was computed from."""
    return inner


@_with_plain_derivative.defjvp
def _(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    _, tangent = jax.jvp(lambda *arguments: _restart_plain(*arguments)[0], primals[1], tangents[1])
    return _with_plain_derivative(*primals), tangent


def _any_in_each_row(flags: jax.Array) -> jax.Array:
    """Join a few columns one by one, which fuses with what follows where a reduction would not."""
    if flags.shape[1] > _MAX_COLUMNS_JOINED:
        return flags.any(axis=1)
    return functools.reduce(jnp.logical_or, jnp.unstack(flags, axis=1))


def _any_of_either(first: jax.Array, second: jax.Array) -> jax.Array:
    """Reduce both in one kernel, where XLA on CPU splits a single `any` into three."""
    each = lax.reduce(
        (first, second), (False, False), lambda a, b: (a[0] | b[0], a[1] | b[1]), (0,)
    )
    return each[0] | each[1]
