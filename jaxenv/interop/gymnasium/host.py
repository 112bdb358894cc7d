"""A Gymnasium vector env as a `HostBatch`."""

import warnings
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from jaxenv import interop
from jaxenv.batch.host import HostBatch, Simulator
from jaxenv.core.timestep import TimeStep
from jaxenv.interop.gymnasium import autoreset
from jaxenv.interop.gymnasium.reading import from_member, observation_spec, read_masks, to_action
from jaxenv.interop.gymnasium.spaces import from_space
from jaxenv.interop.values import overwrite, rows, to_numpy
from jaxenv.specs import EnvSpec

_CURE = 'make it with gymnasium.make_vec(..., vectorization_mode="sync")'
_VECTOR_OPTIONS = "num_envs", "vectorization_mode", "autoreset_mode"


class VectorSimulator(Simulator):
    """Restarts finished lanes at once, by a partial reset unless the env does it itself."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self.env, self.n = env, env.num_envs
        self._known_mode = autoreset.known_mode(env)
        self._mode = self._known_mode or autoreset.declared_mode(env)
        if self._known_mode is AutoresetMode.SAME_STEP:
            autoreset.require_wrapped_endings(env)
        self._observations, self._actions = env.single_observation_space, env.single_action_space
        self.spec = EnvSpec(
            observation_spec(self._observations), from_space(self._actions, name="the action space")
        )
        # Only a stock env's lanes know the limits that they were really made with.
        recipes = env.unwrapped.get_attr("spec") if self._is_stock() else [None]  # type: ignore[attr-defined]
        limits: list[Any] = [getattr(recipe, "max_episode_steps", None) for recipe in recipes]
        self.max_steps = None if None in limits else max(limits)
        self.masked = "action_mask" in self._gathered(self.env.reset()[1])

    def reset(self, seed: int) -> tuple[Any, Any]:
        return self._read(*self.env.reset(seed=seed))

    def step(self, action: Any) -> TimeStep:
        observation, reward, terminated, truncated, info = self.env.step(
            to_action(self._actions, action)
        )
        reward, terminated, truncated = to_numpy((reward, terminated, truncated))
        info = self._gathered(info)
        now = final = self._read(observation, info)
        if (done := np.logical_or(terminated, truncated)).any():
            copy = to_numpy(now)
            if self._has_restarted(info):
                final = copy
                overwrite(done, final, self._endings(info, done))
            else:
                now = copy
                overwrite(done, now, self._starts(final[0], done))
        return TimeStep(now[0], final[0], reward, terminated, truncated, now[1], final[1], {})

    def close(self) -> None:
        self.env.close()

    def restarts_single_lanes(self) -> bool:
        """Return false if a trial shows that a partial reset would spoil the other episodes."""
        if self._mode is AutoresetMode.SAME_STEP or self.n == 1:
            return True
        first = np.arange(self.n) == 0
        before = from_member(self._observations, self.env.reset()[0])
        try:
            after, _ = self.env.reset(options={"reset_mask": first})
        except (ValueError, AssertionError) as error:
            raise ValueError(
                f"{self.env} refuses to restart one lane, so its dummy steps cannot be hidden; "
                f"wrap each lane's env instead of the vector env. It says: {error!r}"
            ) from error
        return self._is_stock() or _equal_in(~first, before, from_member(self._observations, after))

    def _has_restarted(self, info: dict[str, Any]) -> bool:
        """Return whether the lanes that have just finished already show their next episodes."""
        if self._known_mode is None and ("final_obs" in info or self._is_stock()):
            return "final_obs" in info
        return self._mode is AutoresetMode.SAME_STEP

    def _gathered(self, info: Any) -> dict[str, Any]:
        """Undo `DictInfoToList`."""
        if not isinstance(info, list):
            return info
        gathered: dict[str, Any] = {}
        for lane, own in enumerate(info):
            self.env.unwrapped._add_info(gathered, own, lane)
        return gathered

    def _read(self, observation: Any, info: Any) -> tuple[Any, Any]:
        mask = read_masks(self.spec.action, self._gathered(info), self.n) if self.masked else None
        return from_member(self._observations, observation), mask

    def _endings(self, info: dict[str, Any], done: np.ndarray) -> tuple[Any, Any]:
        """Return the last observation and mask of the finished lanes, which have restarted."""
        if "final_obs" not in info:
            raise ValueError(f'{self.env} declares same-step autoreset, but gave no "final_obs"')
        ends = info["final_obs"]
        if getattr(ends, "dtype", None) == np.dtype(object):
            each = [from_member(self._observations, end) for end in ends[done]]
            observation = jax.tree.map(lambda *parts: np.stack(parts), *each)
        else:
            observation = rows(done, from_member(self._observations, ends))
        if not self.masked:
            return observation, None
        masks = read_masks(self.spec.action, info.get("final_info", {}), self.n)
        return observation, rows(done, masks)

    def _starts(self, before: Any, done: np.ndarray) -> tuple[Any, Any]:
        """Restart the finished lanes, and return their first observation and mask."""
        autoreset.cancel_restarts(self.env, done)
        if done.all():
            return self._read(*self.env.reset())
        seen = self._read(*self.env.reset(options={"reset_mask": done.copy()}))
        if not (self._is_stock() or _equal_in(~done, before, seen[0])):
            raise ValueError(f"{self.env} restarted lanes that had not finished; {_CURE}")
        return rows(done, seen)

    def _is_stock(self) -> bool:
        return isinstance(self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv)


def from_gymnasium(vector_env: VectorEnv[Any, Any, Any]) -> HostBatch:
    """Return a vector env, in any autoreset mode, as a `HostBatch`.

    No dummy step reaches the learner: a finished lane is restarted at once, by `reset_mask` if the
    env does not do it in the same step. Masks come from `info["action_mask"]`, if `reset` gives it.
    Text in an observation is left out, with a warning.
    """
    if not isinstance(vector_env, VectorEnv):
        raise TypeError(
            f"from_gymnasium takes a vector env, got a {type(vector_env).__name__}; "
            "use gymnasium.make_vec, or gymnasium.vector.SyncVectorEnv([lambda: env])"
        )
    if hasattr(vector_env.unwrapped, "all_env_ids"):
        return interop.envpool.from_envpool(vector_env)  # Its partial reset is of another kind.
    simulator = VectorSimulator(vector_env)
    if simulator.restarts_single_lanes():
        return HostBatch(simulator)
    fault, recipe = f"{vector_env} cannot restart one lane while the others wait", vector_env.spec
    if vector_env.unwrapped is not vector_env or recipe is None or recipe.entry_point is None:
        raise ValueError(f"{fault}, so its dummy steps cannot be hidden; {_CURE}")
    warnings.warn(f"{fault}, so a SyncVectorEnv of the same id runs instead; {_CURE}", stacklevel=2)
    vector_env.close()
    own = {name: value for name, value in recipe.kwargs.items() if name not in _VECTOR_OPTIONS}
    return from_gymnasium_id(recipe.id, vector_env.num_envs, **own)


def from_gymnasium_id(id: str, n: int, **params: Any) -> HostBatch:
    """Return `n` lanes of `gymnasium.make(id, **params)` as a `HostBatch`."""
    if n < 1:
        raise ValueError(f"a HostBatch needs at least 1 lane, got {n}")
    options = {"autoreset_mode": AutoresetMode.SAME_STEP}
    try:
        env = gymnasium.make_vec(id, n, "sync", options, [_with_own_metadata], **params)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise ValueError(f"Gymnasium cannot make {id!r}: {error}") from error
    return from_gymnasium(env)


def _with_own_metadata(env: gymnasium.Env[Any, Any]) -> Any:
    """Keep Gymnasium 1.3 from writing our mode where the user's other vector envs read theirs."""
    env.metadata = dict(env.metadata)
    return env


def _equal_in(lanes: np.ndarray, first: Any, second: Any) -> bool:
    pairs = zip(*(jax.tree.leaves(rows(lanes, tree)) for tree in (first, second)), strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)
