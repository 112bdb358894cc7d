"""Playing one episode in each lane, to its end: for scores, for films and for datasets."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.policies import Policy, act
from jaxenv.batch.rollout import RolloutState


def step_at(
    time: Any, key: jax.Array, batch: Batch | HostBatch, policy: Policy, now: RolloutState
) -> RolloutState:
    """Let the policy take the step of this number, in episodes that all draw from `key`."""
    policy_key, step_key = jax.random.split(jax.random.fold_in(key, time))
    action, memory = act(policy, policy_key, now.timestep, now.memory)
    state, timestep = batch.step(step_key, now.state, action)
    return RolloutState(state, timestep, memory)


def until_all_end(
    go_on: Callable[[int, RolloutState], tuple[RolloutState, Any]], now: RolloutState, times: range
) -> Iterator[Any]:
    """Call `go_on(time, now) -> (now, kept)` until every lane has frozen, and yield what it keeps.

    The loop runs on the host, so that memory follows the episodes' length and not their limit.
    """
    for time in times:
        now, kept = go_on(time, now)
        yield jax.device_get(kept)
        if np.asarray(now.state.done).all():
            return
