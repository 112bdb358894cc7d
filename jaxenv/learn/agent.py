"""`Agent`: a policy that PPO trains, as a pytree."""

import dataclasses
from collections.abc import Hashable
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core import keys
from jaxenv.core.arrays import select
from jaxenv.core.fields import frozen, thawed
from jaxenv.core.pytree import Record
from jaxenv.core.timestep import TimeStep
from jaxenv.core.views import View
from jaxenv.learn import deaths, normalisers
from jaxenv.learn.distributions import ActionDistribution
from jaxenv.learn.networks import ActorCritic
from jaxenv.learn.settings import Settings
from jaxenv.learn.teams import Team, joined, teams_of
from jaxenv.specs import EnvSpec


@dataclasses.dataclass(frozen=True)
class _Blueprint:
    """What fixes an agent's shapes, in a form that hashes."""

    frozen_spec: Hashable
    separate_teams: bool
    network_options: tuple[tuple[str, Any], ...]


class Agent(Record):
    """A policy for `rollout` and `evaluate`; pass `memory=agent.memory` along with it.

    Acting never changes it, so its normalisers stay frozen. Out of a `vmap` over seeds, pick one
    with `jax.tree.map(lambda x: x[i], agent)`.

    Attributes:
        params: Each team's `ActorCritic` parameters.
        statistics: Each team's observation statistics.
        greedy: Whether it takes its likeliest action, or samples.
    """

    params: dict[str, Any]
    statistics: dict[str, Any]
    greedy: bool = dataclasses.field(metadata={"static": True})
    _blueprint: _Blueprint = dataclasses.field(metadata={"static": True}, repr=False)

    @classmethod
    def untrained(cls, key: jax.Array, spec: EnvSpec, settings: Settings) -> Self:
        """Return an agent with random weights."""
        names = "hidden", "shared", "memory_size", "activation", "convolution"
        options = tuple((name, getattr(settings, name)) for name in names)
        blueprint = _Blueprint(frozen(spec), settings.separate_teams, options)
        agent, params, statistics = cls({}, {}, settings.greedy, blueprint), {}, {}
        for index, team in enumerate(teams_of(spec, settings.separate_teams)):
            network, seen = _network(agent, team), team.spec.observation
            own_key = jax.random.fold_in(keys.additive(key), index)
            params[team.name] = network.init(own_key, specs.zeros(seen))
            if settings.normalise_observations:
                statistics[team.name] = normalisers.observation_statistics(seen)
        return agent.replace(params=params, statistics=statistics)

    @property
    def spec(self) -> EnvSpec:
        """The spec that it was built for."""
        return thawed(self._blueprint.frozen_spec)

    @property
    def memory(self) -> jax.Array | None:
        """One lane's memory at an episode's start; `None` without a recurrent core."""
        size = dict(self._blueprint.network_options)["memory_size"]
        return jnp.zeros((*self.spec.reward.shape, size), jnp.float32) if size else None

    def __call__(self, key: jax.Array, timestep: TimeStep, memory: Any = None) -> Any:
        """Return the action or, if given a memory, the action and the next memory."""
        if (memory is None) != (self.memory is None):
            raise TypeError("pass memory=agent.memory to `rollout` or `evaluate` with this agent")
        all_teams, axis = teams(self), timestep.done.ndim
        key = keys.for_policy(key, timestep.done)
        team_keys = [key] if len(all_teams) == 1 else jax.random.split(key, len(all_teams))
        seen, results = deaths.for_networks(View.of(timestep)), []
        for team, team_key in zip(all_teams, team_keys, strict=True):
            view = TeamView(self, team)
            observation, mask, own = team.part((seen.observation, seen.action_mask, memory), axis)
            own, features = view.remember(own, view.perceive(observation))
            distribution, _ = view.decide(features, mask)
            results.append(
                (distribution.mode() if self.greedy else distribution.sample(team_key), own)
            )
        action, remembered = joined(all_teams, results, axis)
        return action if memory is None else (action, remembered)


def teams(agent: Agent) -> list[Team]:
    return teams_of(agent.spec, agent._blueprint.separate_teams)


def _network(agent: Agent, team: Team) -> ActorCritic:
    return ActorCritic(team.spec, **dict(agent._blueprint.network_options))


class TeamView:
    """One team's network, with its parameters and its normaliser."""

    def __init__(self, agent: Agent, team: Team) -> None:
        self.network, self.params = _network(agent, team), agent.params[team.name]
        self.seen, self.statistics = team.spec.observation, agent.statistics.get(team.name)

    def perceive(self, observation: Any) -> jax.Array:
        if self.statistics is not None:
            observation = normalisers.normalised(self.seen, self.statistics, observation)
        return self._apply("perceive", observation)

    def remember(self, memory: Any, features: jax.Array) -> tuple[Any, jax.Array]:
        return (None, features) if memory is None else self._apply("remember", memory, features)

    def decide(self, features: jax.Array, mask: Any = None) -> tuple[ActionDistribution, jax.Array]:
        return self._apply("decide", features, mask)

    def recall(self, memory: Any, observation: Any, done: jax.Array) -> tuple[Any, jax.Array]:
        """Return the memory and the features after each observation of a stretch of play."""
        features = self.perceive(observation)
        if memory is None:
            return None, features

        def step(memory: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
            memory, features = self.remember(memory, inputs[0])
            return select(inputs[1], jnp.zeros_like(memory), memory), (memory, features)

        return jax.lax.scan(step, memory, (features, done))[1]

    def _apply(self, method: str, *arguments: Any) -> Any:
        return self.network.apply(self.params, *arguments, method=method)
