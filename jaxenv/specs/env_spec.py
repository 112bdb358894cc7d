"""`EnvSpec`: the specs of everything that passes between an agent and an environment."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

import jax
import numpy as np

from jaxenv.specs.leaves import Box, Discrete, Spec, SpecError

PARTS = ("observation", "action", "reward", "done")


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True, init=False)
class EnvSpec:
    """A pytree of four specs.

    Attributes:
        observation: Any tree of leaves.
        action: Any tree of leaves.
        reward: By default an unbounded float32, one for each agent.
        done: One bool for each episode.
        agents: The length of the leading axis along which agents act at once; `None` for one agent.
        teams: Pairs of a name and a head count, in the order of that axis. A dict is accepted.
    """

    observation: Spec
    action: Spec
    reward: Spec
    done: Spec
    agents: int | None
    teams: tuple[tuple[str, int], ...]

    def __init__(
        self,
        observation: Spec,
        action: Spec,
        reward: Spec = None,
        done: Spec = None,
        agents: int | None = None,
        teams: Mapping[str, int] | Iterable[tuple[str, int]] = (),
    ) -> None:
        if agents is not None:
            agents = Discrete(agents).n
        teams = tuple((str(name), Discrete(size).n) for name, size in dict(teams).items())
        if teams and sum(size for _, size in teams) != agents:
            raise SpecError(f"the teams {dict(teams)} do not add up to agents={agents}")
        if reward is None:
            reward = Box(-np.inf, np.inf, () if agents is None else (agents,))
        if done is None:
            done = Box(0, 1, (), bool)
        vars(self).update(
            observation=observation,
            action=action,
            reward=reward,
            done=done,
            agents=agents,
            teams=teams,
        )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some parts changed."""
        return dataclasses.replace(self, **changes)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Spec]], tuple[Any, ...]]:
        parts = [(jax.tree_util.GetAttrKey(part), getattr(self, part)) for part in PARTS]
        return parts, (self.agents, self.teams)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], parts: Iterable[Spec]) -> Self:
        spec = object.__new__(cls)
        vars(spec).update(zip(PARTS, parts, strict=True), agents=static[0], teams=static[1])
        return spec
