"""A `Batch` as a `gymnasium.vector.VectorEnv`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxenv import specs
from jaxenv.batch.batch import Batch
from jaxenv.core.env import Env
from jaxenv.interop import forks, rewards
from jaxenv.interop.episode import first_timestep, key_words, on_device, whole_info
from jaxenv.interop.gymnasium import programs
from jaxenv.interop.gymnasium.restarting import Restarting
from jaxenv.interop.gymnasium.single import metadata_of, refuse_options
from jaxenv.interop.gymnasium.spaces import to_mask, to_member, to_space
from jaxenv.interop.packing import Packed, pack
from jaxenv.interop.values import ActionReader, to_numpy


class GymnasiumVectorEnv(VectorEnv[Any, Any, np.ndarray]):
    def __init__(
        self, env: Env, n: int, autoreset_mode: AutoresetMode | str, render_mode: str | None
    ) -> None:
        env = on_device(env)
        self._spec, mode = env.spec, AutoresetMode(autoreset_mode)
        self._batch = pack(Batch(Restarting(env, mode, whole_info(first_timestep(env))), n))
        self._read = ActionReader(specs.batched(self._spec.action, n))
        self._everyone = np.ones(n, bool)
        self._state: Packed | None = None
        self._alive: Any = None
        self.num_envs, self.render_mode = n, render_mode
        self.metadata = metadata_of(env, render_mode) | {"autoreset_mode": mode}
        self.single_observation_space = to_space(self._spec.observation)
        self.single_action_space = to_space(self._spec.action)
        self.observation_space = batch_space(self.single_observation_space, n)
        self.action_space = batch_space(self.single_action_space, n)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        forks.require_working_jax()
        options = dict(options or {})
        chosen = options.pop("reset_mask", None)
        refuse_options(options)
        if np.iterable(seed):
            raise ValueError(f"the seed is one whole number, which sets every lane's; got {seed}")
        if chosen is not None:
            chosen = np.asarray(chosen)
            if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
                raise ValueError(f"reset_mask must be {self.num_envs} bools, got {chosen!r}")
        if chosen is None or (chosen.all() and (seed is not None or self._state is None)):
            super().reset(seed=seed)
            self._state, seen = programs.reset(self._batch, key_words(self.np_random))
            self._step = programs.step_for(self._state)
        elif seed is None:
            self._state, seen = programs.restart(self._batch, self._started(), chosen)
        else:
            raise ValueError("the seed sets every lane's starts, so a partial reset takes none")
        self._note_the_living(seen)
        seen = to_numpy(seen)
        return to_member(self._spec.observation, seen.observation), self._info(seen, chosen)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        state, actions = self._started(), self._read(actions, self._alive)
        self._state, outcome = self._step(self._batch, state, actions)
        self._note_the_living(outcome.now)
        now, final, reward, terminated, truncated = to_numpy(outcome)
        info = self._info(now)
        if rewards.has_parts(reward, lane_axes=1):
            info |= _flagged({"rewards": reward}, self._everyone)
            reward = rewards.total(reward, (self.num_envs,))
        if final is not None and (done := terminated | truncated).any():
            ends = _each_lane(to_member, self._spec.observation, final.observation, done)
            info |= {"final_obs": ends, "_final_obs": done.copy()}
            info |= {"final_info": self._info(final, done), "_final_info": done.copy()}
        observation = to_member(self._spec.observation, now.observation)
        return observation, reward, terminated, truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        if self.render_mode is None:
            return None
        return tuple(np.array(programs.render(self._batch, self._started())))

    def _note_the_living(self, seen: programs.Seen) -> None:
        self._alive = seen.info["alive"] if self._spec.mortal else None

    def _started(self) -> Packed:
        if self._state is None:
            raise RuntimeError("there are no episodes yet; call reset first")
        return self._state

    def _info(self, seen: programs.Seen, present: np.ndarray | None = None) -> dict[str, Any]:
        """Return the info and the mask as `SyncVectorEnv` would gather them."""
        present = self._everyone if present is None else present
        info, action = _flagged(seen.info, present), self._spec.action
        if seen.mask is None:
            return info
        if isinstance(action, specs.Discrete) and not action.shape:
            return info | _flagged({"action_mask": seen.mask.astype(np.int8)}, present)
        masks = _each_lane(to_mask, action, seen.mask, present)
        for lane in np.flatnonzero(present):
            self._add_info(info, {"action_mask": masks[lane]}, int(lane))
        return info


def to_gymnasium_vector(
    env: Env,
    n: int,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
) -> VectorEnv[Any, Any, np.ndarray]:
    """Return `n` lanes of `env` under Gymnasium's vector interface, in any autoreset mode.

    The default is Gymnasium's own, which all of its wrappers support. The info, and rewards of
    several agents or parts, are as in `to_gymnasium`.
    """
    return GymnasiumVectorEnv(env, n, autoreset_mode, render_mode)


def _flagged(info: dict[str, Any], present: np.ndarray) -> dict[str, Any]:
    """Add to each entry a `_name` that says which lanes have it."""
    result = {}
    for name, value in info.items():
        result[name] = _flagged(value, present) if isinstance(value, dict) else value
        result[f"_{name}"] = present.copy()
    return result


def _each_lane(
    convert: Callable[[Any, Any], Any], spec: Any, value: Any, chosen: np.ndarray
) -> np.ndarray:
    """Return an object array with the converted value of each chosen lane, and `None` elsewhere."""
    arrays, structure = jax.tree.flatten(value)
    result = np.full(len(chosen), None, object)
    for lane in np.flatnonzero(chosen):
        result[lane] = convert(spec, jax.tree.unflatten(structure, [a[lane] for a in arrays]))
    return result
