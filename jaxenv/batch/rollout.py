"""Running a policy on a `Batch` for a fixed number of steps."""

from typing import Any

import jax

from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.policies import Policy, act, for_each_lane
from jaxenv.core import actions
from jaxenv.core.arrays import select, typed_key
from jaxenv.core.env import Env
from jaxenv.core.pytree import Record
from jaxenv.core.timestep import TimeStep


class Trajectory(Record):
    """Consecutive steps of every lane. Each array has the leading axes `(steps, n)`.

    `next_observation` and `next_action_mask` belong to the true successor, even where the lane
    then restarted. `action` is as the env took it, in the spec's dtype.
    """

    observation: Any
    action_mask: Any
    action: Any
    reward: jax.Array
    next_observation: Any
    next_action_mask: Any
    terminated: jax.Array
    truncated: jax.Array
    info: dict[str, Any]

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


class RolloutState(Record):
    """Where a rollout stopped: the batch's state, the last timestep and the policy's memory."""

    state: Any
    timestep: TimeStep
    memory: Any = None


def first_state(key: jax.Array, batch: Batch | HostBatch, memory: Any) -> RolloutState:
    state, timestep = batch.reset(key)
    return RolloutState(state, timestep, for_each_lane(memory, timestep))


def rollout(
    key: jax.Array,
    batch: Batch | HostBatch,
    policy: Policy,
    steps: int,
    *,
    start: RolloutState | None = None,
    memory: Any = None,
) -> tuple[RolloutState, Trajectory]:
    """Take `steps` steps in every lane, and return where they ended and what happened.

    Call it inside `jax.jit`: it then compiles once, and the fields that you drop cost nothing.

    Args:
        key: The source of all randomness. Without `start`, the batch is reset with this very key.
        batch: The lanes.
        policy: `policy(key, timestep) -> action` over the whole batch or, with `memory`,
            `policy(key, timestep, memory) -> (action, memory)`.
        steps: A static number of steps.
        start: An earlier rollout's end, from which to go on.
        memory: One lane's starting memory, restored whenever that lane starts an episode.
    """
    if isinstance(batch, Env):
        raise TypeError("rollout takes a Batch; pass jaxenv.Batch(env, n)")
    if steps < 0:
        raise ValueError(f"steps must be at least 0, got {steps}")
    key = typed_key(key)
    if start is None:
        start = RolloutState(*batch.reset(key))
    blank = for_each_lane(memory, start.timestep)
    if start.memory is None:
        start = start.replace(memory=blank)
    elif memory is None:
        raise ValueError("`start` holds a policy's memory, so pass the starting `memory` too")

    def step(now: RolloutState, step_keys: jax.Array) -> tuple[RolloutState, Trajectory]:
        action, remembered = act(policy, step_keys[0], now.timestep, now.memory)
        state, timestep = batch.step(step_keys[1], now.state, action)
        record = Trajectory(
            observation=now.timestep.observation,
            action_mask=now.timestep.action_mask,
            action=actions.accept(batch.spec.action, action, checked=False),
            reward=timestep.reward,
            next_observation=timestep.final_observation,
            next_action_mask=timestep.final_action_mask,
            terminated=timestep.terminated,
            truncated=timestep.truncated,
            info=timestep.info,
        )
        return RolloutState(state, timestep, select(timestep.done, blank, remembered)), record

    return jax.lax.scan(
        step, start, jax.random.split(key, (steps, 2)), unroll=getattr(batch, "unroll", None) or 1
    )
