"""A pool as a `Simulator`."""

from typing import Any

import jax
import numpy as np

from jaxenv.batch.host import HostBatch, Simulator
from jaxenv.core.timestep import TimeStep
from jaxenv.interop.envpool.endings import keep_last_terminations
from jaxenv.interop.gymnasium.reading import from_member, observation_spec, to_action
from jaxenv.interop.gymnasium.spaces import from_space
from jaxenv.interop.values import overwrite, rows
from jaxenv.specs import EnvSpec


class PoolSimulator(Simulator):
    """Resets finished lanes by their ids at once, before the pool can spend a step on it."""

    def __init__(self, pool: Any) -> None:
        self.pool, self.n = pool, pool.num_envs
        self._observations, self._actions = pool.single_observation_space, pool.single_action_space
        self.spec = EnvSpec(
            observation_spec(self._observations), from_space(self._actions, name="the action space")
        )
        limit = pool.unwrapped.config["max_episode_steps"]
        self.max_steps = limit if limit < 2**31 - 1 else None
        self._restore = keep_last_terminations(pool.unwrapped, self.max_steps)

    def reset(self, seed: int) -> tuple[Any, None]:
        return self._starts(np.arange(self.n)), None

    def step(self, action: Any) -> TimeStep:
        observation, *outcome, info = self.pool.step(to_action(self._actions, action))
        final, (reward, terminated, truncated) = _by_id(
            info, (from_member(self._observations, observation), outcome)
        )
        now, finished = final, np.flatnonzero(terminated | truncated)
        if len(finished):
            now = jax.tree.map(np.copy, final)
            overwrite(finished, now, self._starts(finished))
        return TimeStep(now, final, reward, terminated, truncated, None, None, {})

    def close(self) -> None:
        self.pool.close()
        self._restore()

    def _starts(self, lanes: np.ndarray) -> Any:
        if self.pool is self.pool.unwrapped:
            observation, info = self.pool.reset(lanes.astype(np.int32))
        elif len(lanes) == self.n:
            observation, info = self.pool.reset()
        else:
            chosen = np.isin(np.arange(self.n), lanes)
            observation, info = self.pool.reset(options={"reset_mask": chosen})
        return _by_id(info, from_member(self._observations, observation))


def from_envpool(pool: Any) -> HostBatch:
    """Return the result of `envpool.make_gymnasium`, under any vector wrappers, as a `HostBatch`.

    EnvPool takes its seed when it is made, so the key of `reset` has no effect.
    """
    bare: Any = getattr(pool, "unwrapped", None)
    if not (hasattr(bare, "all_env_ids") and hasattr(bare, "observation_space")):
        raise TypeError(f"expected a pool from envpool.make_gymnasium, got a {type(pool).__name__}")
    if bare.is_async:
        raise ValueError("a HostBatch steps all lanes together; make the pool without batch_size")
    if bare.config["max_num_players"] != 1:
        raise ValueError("a pool with several players in each env has no fixed batch of rows")
    return HostBatch(PoolSimulator(pool))


def _by_id(info: dict[str, Any], tree: Any) -> Any:
    return rows(np.argsort(info["env_id"]), tree)
