"""An env of several agents as a PettingZoo `ParallelEnv`."""

from typing import Any

import jax
import numpy as np

from jaxenv.core.extras import require

require("pettingzoo", "pettingzoo")

from pettingzoo import ParallelEnv

from jaxenv.core.env import Env
from jaxenv.core.timestep import TimeStep
from jaxenv.interop import rewards
from jaxenv.interop.agents import agent_spec, teams
from jaxenv.interop.episode import Episode, render_modes
from jaxenv.interop.gymnasium.single import METADATA
from jaxenv.interop.gymnasium.spaces import to_mask, to_member, to_space
from jaxenv.interop.values import ActionReader, rows
from jaxenv.specs import SpecError


class PettingZooEnv(ParallelEnv[str, Any, Any]):
    def __init__(self, env: Env, render_mode: str | None) -> None:
        self._episode, self._generator = Episode(env), np.random.default_rng()
        spec, name = self._episode.spec, type(env).__name__
        if spec.agents is None:
            raise SpecError(f"{name} has no agents that act at once; use to_gymnasium")
        # An array with a row for each agent goes out as it is, even with several objectives a row.
        self._adds_up = getattr(spec.reward, "shape", ())[:1] != (spec.agents,)
        if self._adds_up:
            rewards.require_one_each(spec, "PettingZoo")
        self.metadata = METADATA | {"name": name, "render_modes": render_modes(env, render_mode)}
        self.render_mode = render_mode
        self.agents: list[str] = []
        self.possible_agents = [
            f"{team}_{rank}"
            for team, members in teams(spec, "agent").items()
            for rank in range(len(members))
        ]
        self._specs = {name: agent_spec(spec, row) for row, name in enumerate(self.possible_agents)}
        self._readers = {
            name: ActionReader(own.action, f"actions[{name!r}]")
            for name, own in self._specs.items()
        }
        self.observation_spaces = {n: to_space(own.observation) for n, own in self._specs.items()}
        self.action_spaces = {name: to_space(own.action) for name, own in self._specs.items()}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._seen(self._episode.reset(self._generator))

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        if not self.agents:
            raise RuntimeError("no episode is running; call reset first")
        if set(actions) != set(self.agents):
            raise SpecError(f"expected an action for each of {self.agents}, got {list(actions)}")
        each = [read(actions[name]) for name, read in self._readers.items()]
        joint = jax.tree.map(lambda *parts: np.stack(parts), *each)
        timestep = self._episode.step(self._generator, joint)
        names, (observations, infos) = self.possible_agents, self._seen(timestep)
        if timestep.done:
            self.agents = []
        reward: Any = timestep.reward
        if self._adds_up:
            reward = rewards.for_each_agent(reward, len(names))
        return (
            observations,
            dict(zip(names, reward.tolist(), strict=True)),
            dict.fromkeys(names, bool(timestep.terminated)),
            dict.fromkeys(names, bool(timestep.truncated)),
            infos,
        )

    def render(self) -> np.ndarray | None:
        return None if self.render_mode is None else self._episode.render()

    def _seen(self, timestep: TimeStep) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, infos = {}, {}
        for row, (name, own) in enumerate(self._specs.items()):
            seen, mask = rows(row, (timestep.observation, timestep.action_mask))
            observations[name], infos[name] = to_member(own.observation, seen), dict(timestep.info)
            if not isinstance(timestep.reward, np.ndarray):
                infos[name]["rewards"] = timestep.reward
            if mask is not None:
                infos[name]["action_mask"] = to_mask(own.action, mask)
        return observations, infos


def to_pettingzoo(env: Env, *, render_mode: str | None = None) -> ParallelEnv[str, Any, Any]:
    """Return an env whose spec has `agents` under PettingZoo's parallel interface.

    Agents are named after their teams, as "prey_0", or else "agent_0" and so on. Each one's info
    has the env's whole info and its own "action_mask". A reward in parts is added up, and is
    whole in "rewards".
    """
    return PettingZooEnv(env, render_mode)
