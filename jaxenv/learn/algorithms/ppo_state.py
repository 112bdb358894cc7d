"""What PPO's hooks are given: its state, each team's model, and a minibatch."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import optax

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.struct import Record
from jaxenv.core.timestep import View
from jaxenv.core.types import Observation, PyTree
from jaxenv.learn.algorithms.multi_agent import (
    CentralCritic,
    Team,
    mean_over_active,
    order_by_player,
)
from jaxenv.learn.distributions import ActionDistribution
from jaxenv.learn.memory import remember, unroll
from jaxenv.learn.networks import Network
from jaxenv.learn.normalisation import Normaliser, RewardScaler


class Model(Record):
    """The networks that PPO trains for one team, or for a lone agent.

    Attributes:
        network: Its `ActorCritic`.
        normalise: The normaliser of its observations, which the methods here apply.
        central_critic: The critic on the global state, or `None`.
        extra: What `init_extra` returned, as trained so far.
    """

    network: Network
    normalise: Normaliser
    central_critic: CentralCritic | None
    extra: PyTree

    def __call__(
        self, observation: Observation, action_mask: PyTree = None
    ) -> tuple[ActionDistribution, jax.Array]:
        """Return the policy and the value, with any memory as at an episode's start."""
        return self.network(self.normalise(observation), action_mask)

    def features(self, observation: Observation) -> jax.Array:
        """Return the output of the trunk: the encoder, and then the `shared` layers."""
        return self.network(self.normalise(observation), method="perceive")

    def remember(self, memory: Any, features: jax.Array, player: Any) -> tuple[Any, jax.Array]:
        """Return the next memory, and the features joined with it. Each player has its own."""
        return remember(self.network, memory, features, player)

    def unroll_rnn(self, memory: Any, steps: Trajectory) -> tuple[Any, jax.Array]:
        """Return the memory and the features after each step, from the `memory` before them."""
        features = self.features(steps.observation)
        return unroll(self.network, memory, features, steps.done, steps.player)

    def policy_and_values(
        self, features: jax.Array, seen: View | Trajectory
    ) -> tuple[ActionDistribution, list[jax.Array]]:
        """Return the policy, and each critic's values. The last critic is the best informed."""
        policy, value = self.network(features, seen.action_mask, method="decide")
        values = [value]
        if self.central_critic is not None:
            values.append(self.central_critic(features, seen.global_state).reshape(value.shape))
        return policy, [order_by_player(each, seen.player) for each in values]


class Minibatch(Trajectory):
    """One team's steps: the fields of a `Trajectory`, and what PPO computed from them.

    They have one leading axis or, with memory, the axes of time and lanes. A team's agents come
    next. The `reward` is the one that PPO learns from, and `global_state` is normalised. A field
    that the loss does not read is never gathered.

    Attributes:
        log_prob: The action's log-probability under the policy that played.
        value: That policy's value.
        advantage: Standardised over the rollout.
        target: What the critic is to learn.
        memory: The memory before the first step, with an axis of time of length 1; or `None`.
    """

    log_prob: Any = None
    value: Any = None
    advantage: Any = None
    target: Any = None
    memory: Any = None

    def mean(self, values: jax.Array) -> jax.Array:
        """Return the mean of `values` over every axis, without the inactive agents."""
        return mean_over_active(self.alive, values)


class PPOState(Record):
    """All that PPO has learnt.

    Attributes:
        models: Each team's `Model`, by name. Without named teams there is one, "all".
        custom: Whatever a subclass keeps between updates, and the optimiser is not to train.
        updates: The number of updates so far.
    """

    models: dict[str, Model]
    global_normaliser: Normaliser
    reward_scalers: dict[str, RewardScaler]
    optimiser: optax.OptState
    updates: jax.Array
    teams: tuple[Team, ...] = dataclasses.field(metadata={"static": True})
    custom: PyTree = None

    @property
    def model(self) -> Model:
        """The `Model`, where there is just one team."""
        if len(self.models) > 1:
            raise ValueError(f"there are several teams; pick one of {[*self.models]} from `models`")
        return self.models[self.teams[0].name]

    @property
    def weights(self) -> tuple[dict[str, PyTree], ...]:
        """What the optimiser trains. The order is that of its stored state."""

        def floats(part: jax.Array) -> jax.Array | None:
            return part if jnp.issubdtype(jnp.result_type(part), jnp.inexact) else None

        return (
            {name: model.network for name, model in self.models.items()},
            {name: model.central_critic for name, model in self.models.items()},
            {name: jax.tree.map(floats, model.extra) for name, model in self.models.items()},
        )

    def with_weights(self, weights: tuple[dict[str, PyTree], ...]) -> Self:
        networks, critics, extras = weights
        models = {
            name: Model(
                networks[name], old.normalise, critics[name], _merge(extras[name], old.extra)
            )
            for name, old in self.models.items()
        }
        return self.replace(models=models)


def _merge(trained: PyTree, extra: PyTree) -> PyTree:
    """Return `trained`, with the leaves of `extra` that no gradient can reach put back."""
    return jax.tree.map(
        lambda new, old: old if new is None else new,
        trained,
        extra,
        is_leaf=lambda node: node is None or isinstance(node, Network),
    )
