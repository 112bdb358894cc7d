"""Which agents share a network."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.specs import Box, EnvSpec, SpecError
from jaxenv.specs.leaves import Leaf, with_shape
from jaxenv.specs.trees import leaves

EVERYONE = "all"


@dataclasses.dataclass(frozen=True)
class Team:
    """A slice of the agent axis, or `None` in an env without one, and one member's spec."""

    name: str
    members: slice | None
    spec: EnvSpec

    def part(self, tree: Any, axis: int) -> Any:
        """Return this team's share of a tree whose agent axis is `axis`."""
        if self.members is None:
            return tree
        return jax.tree.map(lambda x: x[(slice(None),) * axis + (self.members,)], tree)


def teams_of(spec: EnvSpec, separate: bool) -> list[Team]:
    """Return the spec's named teams if `separate` and it has any, and else one of everyone."""
    if spec.agents is None:
        return [Team(EVERYONE, None, spec)]
    if any(leaf.shape[:1] != (spec.agents,) for leaf in leaves((spec.observation, spec.action))):
        raise SpecError(
            f"every observation and action needs a leading axis of {spec.agents} agents"
        )
    teams, start = [], 0
    for name, size in spec.teams if separate and spec.teams else [(EVERYONE, spec.agents)]:
        members = slice(start, start + size)
        teams.append(Team(name, members, _member_spec(spec, name, members)))
        start += size
    return teams


def joined(teams: list[Team], parts: list[Any], axis: int) -> Any:
    """Undo `Team.part`."""
    if len(teams) == 1:
        return parts[0]
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis), *parts)


def _member_spec(spec: EnvSpec, name: str, members: slice) -> EnvSpec:
    def widest(leaf: Leaf) -> Leaf:
        if not isinstance(leaf, Box):
            return with_shape(leaf, leaf.shape[1:])
        low, high = leaf.low[members].min(axis=0), leaf.high[members].max(axis=0)
        return Box(low, high, leaf.shape[1:], leaf.dtype)

    for leaf in leaves(spec.action):
        if isinstance(leaf, Box):
            low, high = leaf.low[members], leaf.high[members]
            if (low != low[0]).any() or (high != high[0]).any():
                raise SpecError(
                    f"the agents of team {name!r} share a network but not their action bounds; "
                    "put them in separate teams of the EnvSpec"
                )
    return EnvSpec(*jax.tree.map(widest, (spec.observation, spec.action)))
