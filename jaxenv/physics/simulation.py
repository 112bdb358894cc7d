"""Several timesteps, as one loop in which each lane goes at its own pace.

A pass makes one round of the solver. A lane whose guess was right moves on to its integrator's next
stage, and any other tries again. Most guesses are right, so a batch needs far fewer passes than if
every lane waited for the slowest at every stage.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.arrays import varying_like
from jaxenv.core.platforms import by_platform
from jaxenv.ops import clipped
from jaxenv.physics import solver
from jaxenv.physics.algebra import kept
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
    retries: jax.Array


class _Plan(NamedTuple):
    model: Model
    stages: int
    retries: int


class _Inputs(NamedTuple):
    given: Parameters
    weights: Weights
    controls: list[jax.Array]


class _Progress(NamedTuple):
    integrator: Any
    guess: solver.Guess
    stage: jax.Array
    misses: jax.Array
    retries: jax.Array
    last: tuple[list[jax.Array], list[jax.Array]]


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
    inputs = _numbers(_Inputs(given, weights(model, given.masses), controls))
    integrator, zero = INTEGRATORS[model.integrator], jnp.int32(0)
    begun, guess = integrator.start(_numbers(Phase(qpos, qvel))), solver.first_guess(model)
    start = _Progress(begun, guess, zero, zero, zero, last=tuple(begun.now))
    plan = _Plan(model, timesteps * integrator.STAGES, retries)
    end = _finish(plan, inputs, varying_like(start, (inputs, qpos, qvel)))
    qpos, qvel, *last = map(jnp.stack, (*end.integrator.now, *end.last))
    converged = (end.retries <= retries) & jnp.isfinite(qpos + qvel).all()
    return Outcome(qpos, qvel, converged, *last, end.retries)


def _numbers(tree: Any) -> Any:
    return jax.tree.map(lambda array: list(array) if array.ndim else array, tree)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _finish(plan: _Plan, inputs: _Inputs, start: _Progress) -> _Progress:
    def until_done(inputs: _Inputs, start: _Progress) -> _Progress:
        one_pass = functools.partial(_pass, plan, inputs)
        return lax.while_loop(lambda progress: progress.stage < plan.stages, one_pass, start)

    # An accelerator would wait for its host after each test of an open loop.
    return by_platform(inputs, start, cpu=until_done, default=functools.partial(_every_pass, plan))


@_finish.defjvp
def _(plan: _Plan, primals: Any, tangents: Any) -> Any:
    return jax.jvp(functools.partial(_every_pass, plan), primals, tangents)


def _every_pass(plan: _Plan, inputs: _Inputs, start: _Progress) -> _Progress:
    one_pass = jax.checkpoint(functools.partial(_pass, plan, inputs), prevent_cse=False)
    return lax.fori_loop(0, plan.stages + plan.retries, lambda _, now: one_pass(now), start)


@functools.partial(jax.jit, static_argnums=0)
def _pass(plan: _Plan, inputs: _Inputs, progress: _Progress) -> _Progress:
    (given, weights, controls), integrator = inputs, progress.integrator
    solved = solver.solve(plan.model, given, weights, *integrator.now, controls, progress.guess)
    is_running = progress.stage < plan.stages
    missed = is_running & ~solved.is_right
    retries = progress.retries + missed.astype(jnp.int32)
    moves_on = kept(is_running & (~missed | (retries > plan.retries)))
    misses = jnp.where(moves_on, 0, progress.misses + 1)

    stage = progress.stage % integrator.STAGES
    onward = integrator.after(plan.model, given, stage, solved)
    integrator, last = jax.tree.map(
        lambda new, old: jnp.where(moves_on, new, old),
        (onward, (integrator.now.qpos, solved.limit_forces)),
        (integrator, progress.last),
    )
    guess = solved.next_guess(progress.guess, misses)
    stage = progress.stage + moves_on.astype(jnp.int32)
    return _Progress(integrator, guess, stage, misses, retries, last)
