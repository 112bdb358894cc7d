"""The programs that are counted, each with the shapes of its arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.counts.compilers import compile_for_h100
from benchmarks.counts.hlo import Counts
from jaxenv import learn, specs
from jaxenv.batch.timing import Workload, contender, rollout_workload
from jaxenv.learn.contract import loop

LANES, STEPS = 4096, 64


class Program(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    steps: int

    def count(self) -> tuple[Counts, float]:
        """Return what one step costs, and the processor's seconds to trace and compile it all."""
        compiled = compile_for_h100(self.function, *self.arguments)
        return compiled.counts(self.steps), compiled.seconds


def playing(workload: Workload) -> Program:
    key = jax.random.key(0, impl=workload.key_impl)
    return Program(workload.play, (key, jax.eval_shape(workload.begin, key)), STEPS)


def rollout(env: jaxenv.Env, policy: Any = None) -> Program:
    return playing(rollout_workload(jaxenv.Batch(env, LANES), STEPS, policy))


def own_scan(env: jaxenv.Env) -> Program:
    """Return a user's own `lax.scan` of `Batch.step`, over actions drawn beforehand."""
    entry = contender(jaxenv.Batch(env, LANES))
    step_keys = jax.random.split(jax.random.key(0), STEPS)
    actions = specs.struct(specs.batched(specs.batched(env.spec.action, LANES), STEPS))
    state = jax.eval_shape(entry.reset, step_keys[0])
    return Program(entry.scan, ((step_keys, actions), state), STEPS)


def evaluation(env: jaxenv.Env) -> Program:
    """Return `evaluate`. Its loop is open, so the counts are of one pass."""
    policy = jaxenv.random_policy(env)
    return Program(lambda key: jaxenv.evaluate(key, env, policy, LANES), (jax.random.key(0),), 1)


def update(env_id: str, algorithm: str = "ppo") -> Program:
    """Return one whole update with the task's preset."""
    env, settings = jaxenv.make(env_id), learn.preset(env_id, algorithm)
    learner = jax.eval_shape(lambda key: loop.begin(key, env, settings), jax.random.key(0))
    return Program(lambda learner: loop.update(learner, env, settings), (learner,), 1)


def linear_policy(env: jaxenv.Env) -> Callable[..., jax.Array]:
    """Return about the cheapest policy that looks before it samples a discrete action."""
    inputs, choices = specs.size(env.spec.observation), specs.size(env.spec.action)
    weights = jax.random.normal(jax.random.key(0), (inputs, choices))

    def policy(key: jax.Array, timestep: jaxenv.TimeStep) -> jax.Array:
        seen = timestep.observation.reshape(-1, inputs).astype(jnp.float32)
        return jax.random.categorical(key, seen @ weights)

    return policy
