"""Several timesteps, as one loop in which each lane goes at its own pace.

A pass makes one round of the solver. A lane whose guess was right moves on to its integrator's next
stage, and any other tries again. Most guesses are right, so a batch needs far fewer passes than if
every lane waited for the slowest at every stage.
"""

import functools
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.arrays import select, varying_like
from jaxenv.core.loops import largest_under_vmap
from jaxenv.core.platforms import by_platform
from jaxenv.ops import clipped
from jaxenv.physics import solver
from jaxenv.physics.algebra import Number, reused
from jaxenv.physics.integrators import INTEGRATORS, Phase
from jaxenv.physics.model import Model
from jaxenv.physics.parameters import Parameters, Weights, weights


class Outcome(NamedTuple):
    """Where the timesteps led.

    MuJoCo's derived readings are those of its last acceleration, which comes before the end.

    Attributes:
        converged: Whether every solve was exact, and the result is finite.
        last_qpos: Where the last acceleration was found.
        last_limit_forces: What the limits did to each joint there.
    """

    qpos: jax.Array
    qvel: jax.Array
    converged: jax.Array
    last_qpos: jax.Array
    last_limit_forces: jax.Array


class _Plan(NamedTuple):
    model: Model
    stages: int
    retries: int


class _Inputs(NamedTuple):
    given: Parameters
    weights: Weights
    controls: jax.Array


class _Progress(NamedTuple):
    """`misses` counts the wrong guesses at this stage, and `retries` those at all stages."""

    integrator: Any
    guess: solver.Guess
    stage: jax.Array
    misses: jax.Array
    retries: jax.Array


# The progress, and the positions and limit forces of the latest stage.
_Carry: TypeAlias = tuple[_Progress, tuple[list[Number], list[Number]]]


@functools.partial(jax.jit, static_argnames=("model", "timesteps", "retries"))
def simulate(
    model: Model,
    given: Parameters,
    qpos: jax.Array,
    qvel: jax.Array,
    controls: jax.Array,
    *,
    timesteps: int,
    retries: int,
) -> Outcome:
    """Hold `controls` for some timesteps. Past `retries` wrong guesses in all, any guess stands."""
    controls = clipped(controls, -model.control_limit, model.control_limit)
    inputs = _Inputs(given, weights(model, given), controls)
    integrator, zero = INTEGRATORS[model.integrator], jnp.int32(0)
    now = Phase(list(qpos), list(qvel))
    start = _Progress(integrator.start(now), solver.first_guess(model), zero, zero, zero)
    # This changes no value, but makes all of the carry depend on the lane. Otherwise `vmap` would
    # find that out part by part, and trace the loops again for each.
    start = select((qpos + qvel).sum() + controls.sum() > 0, start, start)
    plan = _Plan(model, timesteps * integrator.STAGES, retries)
    end, last = _finish(plan, inputs, varying_like((start, tuple(now)), (inputs, now)))
    qpos, qvel = map(jnp.stack, end.integrator.now)
    converged = (end.retries <= retries) & jnp.isfinite(qpos + qvel).all()
    return Outcome(qpos, qvel, converged, *map(jnp.stack, last))


@functools.partial(jax.jit, static_argnums=0)
def _solve(plan: _Plan, inputs: _Inputs, progress: _Progress) -> list[Number]:
    """Do the first half of a pass."""
    given, weights, controls = _numbers(inputs)
    problem = solver.Problem(plan.model, given, weights, *progress.integrator.now)
    return problem.solve(controls, progress.guess)


@functools.partial(jax.jit, static_argnums=0)
def _react(plan: _Plan, inputs: _Inputs, carry: _Carry, qacc: list[Number]) -> _Carry:
    """Do the second half. Where it may, the compiler shares the problem with the first."""
    given, weights, _ = _numbers(inputs)
    (integrator, guess, stage, misses, retries), last = carry
    problem = solver.Problem(plan.model, given, weights, *integrator.now)
    verdict, is_running = problem.judge(guess, qacc), stage < plan.stages
    missed = is_running & ~verdict.is_right
    retries += missed.astype(retries.dtype)
    moves_on = reused(is_running & (~missed | (retries > plan.retries)))
    onward = integrator.after(plan.model, given, stage % integrator.STAGES, qacc)
    latest = integrator.now.qpos, problem.limit_forces(qacc)
    integrator, last = select(moves_on, (onward, latest), (integrator, last))
    stage, misses = stage + moves_on.astype(stage.dtype), jnp.where(moves_on, 0, misses + 1)
    return _Progress(integrator, verdict.next_guess(guess, misses), stage, misses, retries), last


def _pass(plan: _Plan, inputs: _Inputs, carry: _Carry) -> _Carry:
    return _react(plan, inputs, carry, _solve(plan, inputs, carry[0]))


def _numbers(tree: Any) -> Any:
    return jax.tree.map(lambda array: list(array) if array.ndim else array, tree)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _finish(plan: _Plan, inputs: _Inputs, start: _Carry) -> _Carry:
    """An accelerator makes all the passes that may be needed, as a test would make it wait."""
    loops = {"cpu": _until_done, "gpu": _every_pass_packed, "default": _every_pass}
    return by_platform(inputs, start, **{on: functools.partial(f, plan) for on, f in loops.items()})


@_finish.defjvp
def _(plan: _Plan, primals: Any, tangents: Any) -> Any:
    return jax.jvp(functools.partial(_every_pass, plan), primals, tangents)


def _until_done(plan: _Plan, inputs: _Inputs, start: _Carry) -> _Carry:
    def any_is_running(carry: _Carry) -> jax.Array:
        return largest_under_vmap(plan.stages - carry[0].stage) > 0

    return lax.while_loop(any_is_running, functools.partial(_pass, plan, inputs), start)


def _every_pass(plan: _Plan, inputs: _Inputs, start: _Carry) -> _Carry:
    one_pass = jax.checkpoint(functools.partial(_pass, plan, inputs), prevent_cse=False)
    return lax.fori_loop(0, plan.stages + plan.retries, lambda _, carry: one_pass(carry), start)


def _every_pass_packed(plan: _Plan, inputs: _Inputs, start: _Carry) -> _Carry:
    """A GPU's kernel takes under a hundred arrays, so each half of a pass hands on just one."""
    leaves, structure = jax.tree.flatten(start[0])
    word = jnp.dtype(f"uint{8 * leaves[0].itemsize}")

    def recast(value: jax.Array, dtype: Any) -> jax.Array:
        is_as_wide = value.itemsize == dtype.itemsize
        return lax.bitcast_convert_type(value, dtype) if is_as_wide else value.astype(dtype)

    def packed(carry: _Carry) -> Any:
        return jnp.stack([recast(leaf, word) for leaf in jax.tree.leaves(carry[0])]), carry[1]

    def unpacked(words: jax.Array, last: Any) -> _Carry:
        values = [recast(each, leaf.dtype) for each, leaf in zip(words, leaves, strict=True)]
        return jax.tree.unflatten(structure, values), last

    def one_pass(_: Any, carry: Any) -> Any:
        qacc = jnp.stack(_solve(plan, inputs, unpacked(*carry)[0]))
        words, qacc = lax.optimization_barrier((carry[0], qacc))
        return packed(_react(plan, inputs, unpacked(words, carry[1]), list(qacc)))

    return unpacked(*lax.fori_loop(0, plan.stages + plan.retries, one_pass, packed(start)))
