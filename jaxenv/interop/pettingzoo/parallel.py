"""Agents that act at once, as a PettingZoo `ParallelEnv`."""

import functools
from typing import Any

import jax
import numpy as np
from pettingzoo import ParallelEnv

from jaxenv.core.env import Env
from jaxenv.core.timestep import TimeStep
from jaxenv.interop.agents import agent_spec
from jaxenv.interop.gymnasium.spaces import to_mask, to_member, to_space
from jaxenv.interop.pettingzoo.common import Common
from jaxenv.interop.values import ActionReader, rows, to_numpy
from jaxenv.specs import SpecError, zeros


class PettingZooEnv(Common, ParallelEnv[str, Any, Any]):
    """An agent joins when it is first alive, and terminates on the step on which it dies."""

    def __init__(self, env: Env, render_mode: str | None) -> None:
        super().__init__(env, render_mode, "agent")
        self._rows = {name: row for row, name in enumerate(self.possible_agents)}
        self._specs = {name: agent_spec(self._spec, row) for name, row in self._rows.items()}
        self._readers = {
            name: ActionReader(own.action, f"actions[{name!r}]")
            for name, own in self._specs.items()
        }
        self._gone: set[str] = set()
        self.observation_spaces = {n: to_space(own.observation) for n, own in self._specs.items()}
        self.action_spaces = {name: to_space(own.action) for name, own in self._specs.items()}

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        timestep = self._start(seed)
        self.agents, self._gone = self._living(timestep), set()
        return self._seen(timestep, self.agents)

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        if self._latest is None or self._latest.done:
            raise RuntimeError("no episode is running; call reset first")
        acting = set(self.agents)
        if not acting <= actions.keys() <= self._rows.keys():
            raise SpecError(f"expected an action for each of {self.agents}, got {list(actions)}")
        each = [
            read(actions[name]) if name in acting else rows(self._rows[name], self._idle)
            for name, read in self._readers.items()
        ]
        timestep = self._advance(jax.tree.map(lambda *parts: np.stack(parts), *each))

        living = self._living(timestep)
        if returned := self._gone.intersection(living):
            raise SpecError(f"{min(returned)} has come back to life, which PettingZoo forbids")
        self._gone |= acting.difference(living)
        self.agents = [] if timestep.done else living
        names = sorted(acting.union(living), key=self._rows.__getitem__)
        (observations, infos), rewards = self._seen(timestep, names), self._rewards(timestep)
        return (
            observations,
            {name: rewards[name] for name in names},
            {name: bool(timestep.terminated) or name in self._gone for name in names},
            dict.fromkeys(names, bool(timestep.truncated)),
            infos,
        )

    @functools.cached_property
    def _idle(self) -> Any:
        return to_numpy(zeros(self._spec.action))

    def _living(self, timestep: TimeStep) -> list[str]:
        alive = timestep.alive
        return [name for name, row in self._rows.items() if alive is None or alive[row]]

    def _seen(self, timestep: TimeStep, names: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, infos = {}, {}
        for name in names:
            own = self._specs[name]
            seen, mask = rows(self._rows[name], (timestep.observation, timestep.action_mask))
            observations[name], infos[name] = to_member(own.observation, seen), self._info(timestep)
            if mask is not None:
                infos[name]["action_mask"] = to_mask(own.action, mask)
        return observations, infos
