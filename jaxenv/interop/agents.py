"""Taking apart the agent axis, for the interfaces that treat each agent separately."""

import itertools

import jax

from jaxenv.specs import Box, EnvSpec
from jaxenv.specs.leaves import Leaf, with_shape


def head_count(spec: EnvSpec) -> int:
    return spec.agents or spec.players or 1


def teams(spec: EnvSpec, everyone: str) -> dict[str, range]:
    """Return each team's agents or players. A spec without teams has one, `everyone`."""
    sizes = dict(spec.teams) or {everyone: head_count(spec)}
    ends = itertools.accumulate(sizes.values())
    return {name: range(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def names_by_team(spec: EnvSpec) -> dict[str, list[str]]:
    """Return each team's agents, named as "prey_0", or as "agent_0" where there are no teams."""
    return {
        team: [f"{team}_{rank}" for rank in range(len(members))]
        for team, members in teams(spec, "agent").items()
    }


def agent_spec(spec: EnvSpec, row: int) -> EnvSpec:
    """Return one agent's observation and action specs."""

    def own(leaf: Leaf) -> Leaf:
        if isinstance(leaf, Box):
            return Box(leaf.low[row], leaf.high[row], leaf.shape[1:], leaf.dtype)
        return with_shape(leaf, leaf.shape[1:])

    if spec.agents is None:
        return spec
    return EnvSpec(*jax.tree.map(own, (spec.observation, spec.action)))
