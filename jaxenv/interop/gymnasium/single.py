"""An env as a `gymnasium.Env`."""

from typing import Any

import gymnasium

from jaxenv.core.env import Env
from jaxenv.core.timestep import TimeStep
from jaxenv.interop import rewards
from jaxenv.interop.episode import Episode, render_modes, whole_info
from jaxenv.interop.frame_rates import USUAL_FPS, render_fps
from jaxenv.interop.gymnasium.spaces import to_mask, to_member, to_space


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": USUAL_FPS}  # noqa: RUF012

    def __init__(self, env: Env, render_mode: str | None = None) -> None:
        self._episode = Episode(env)
        self.metadata = metadata_of(env, render_mode)
        self.render_mode = render_mode
        self.observation_space = to_space(self._episode.spec.observation)
        self.action_space = to_space(self._episode.spec.action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        refuse_options(options)
        super().reset(seed=seed)
        return self._seen(self._episode.reset(self.np_random))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        timestep = self._episode.step(self.np_random, action)
        observation, info = self._seen(timestep)
        reward = float(rewards.total(timestep.reward))
        return observation, reward, bool(timestep.terminated), bool(timestep.truncated), info

    def render(self) -> Any:
        return None if self.render_mode is None else self._episode.render()

    def _seen(self, timestep: TimeStep) -> tuple[Any, dict[str, Any]]:
        spec, info = self._episode.spec, whole_info(timestep)
        if timestep.action_mask is not None:
            info["action_mask"] = to_mask(spec.action, timestep.action_mask)
        if rewards.has_parts(timestep.reward):
            info["rewards"] = timestep.reward
        return to_member(spec.observation, timestep.observation), info


def to_gymnasium(env: Env, *, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """Return `env` under Gymnasium's interface.

    A mask is in `info["action_mask"]`, as `action_space.sample` takes it. A reward of several
    agents or parts is added up, and `info["rewards"]` has it whole. If the spec declares
    them, "player", "alive" and "global_state" are in the info too, and go with the observation.
    """
    return GymnasiumEnv(env, render_mode)


def metadata_of(env: Env, render_mode: str | None) -> dict[str, Any]:
    return {"render_modes": render_modes(env, render_mode), "render_fps": render_fps(env)}


def refuse_options(options: dict[str, Any] | None) -> None:
    if options:
        raise ValueError(
            f"reset has no options such as {list(options)}; set the env's parameters instead"
        )
