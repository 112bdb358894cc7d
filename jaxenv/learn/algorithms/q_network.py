"""PQN's network: each agent's values of its actions, and each team's value from those."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core.types import Observation, PyTree
from jaxenv.learn.algorithms.multi_agent import everyone, teams_of
from jaxenv.learn.embedding import Input, as_vector
from jaxenv.learn.flax_modules import as_user_module
from jaxenv.learn.layers import MLP, dense
from jaxenv.learn.memory import Recurrent, make_cell
from jaxenv.learn.networks import Encoder, StaticSpec
from jaxenv.specs import EnvSpec

_SUMMARY_SIZE, _MIXING_SIZE = 64, 32


class QNetwork(Recurrent):
    """All agents share it, and each is told which one it is."""

    spec: EnvSpec
    hidden: tuple[int, ...]
    convolution: bool
    network: Any
    memory_size: int
    core: Any
    mixes_by_state: bool

    def setup(self) -> None:
        own = everyone(self.spec).member_spec(self.spec)
        inputs, network = StaticSpec(own.observation), as_user_module(self.network)
        # Stored weights go by these names.
        self.encoder = Encoder(inputs, self.convolution, network, layer_norm=True, name="senses")
        self.trunk = MLP(self.hidden, "relu", layer_norm=True, name="hidden")
        self.head = dense(own.action.n, 1e-2, name="Dense_0")
        self.cell = make_cell(self.memory_size, self.core)
        if self.mixes_by_state:
            state = StaticSpec(self.spec.global_state)
            self.state_encoder = Encoder(state, self.convolution, layer_norm=True)
            self.mixers = [_Mixer() for _ in teams_of(self.spec, separate=True)]

    def __call__(self, observation: Observation, global_state: PyTree = None) -> jax.Array:
        """Return the value of each action, as at an episode's start."""
        values = self.decide(self._at_first_step(self.perceive(observation)))
        if self.is_initializing():
            self.mix(values[..., 0], global_state)
        return values

    def perceive(self, observation: Observation) -> jax.Array:
        inputs = self.encoder(observation)
        if agents := self.spec.agents:
            shape = *as_vector(*inputs).shape[:-1], agents
            inputs.append(jnp.broadcast_to(jnp.eye(agents, dtype=jnp.float32), shape))
        return self.trunk(*inputs)

    def decide(self, features: jax.Array) -> jax.Array:
        return self.head(features)

    def mix(self, values: jax.Array, global_state: PyTree) -> jax.Array:
        """Return a value for each team, along the last axis, from one for each agent."""
        if not self.mixes_by_state:
            return sum_by_team(self.spec, values)
        state, teams = self.state_encoder(global_state), teams_of(self.spec, separate=True)
        parts = (team.part(values, values.ndim - 1) for team in teams)
        return jnp.stack([mix(x, *state) for mix, x in zip(self.mixers, parts, strict=True)], -1)


def sum_by_team(spec: EnvSpec, values: jax.Array) -> jax.Array:
    """Return `values` with a last axis of teams for that of agents, if there is one."""
    if spec.agents is None:
        return values
    parts = (team.part(values, values.ndim - 1) for team in teams_of(spec, separate=True))
    return jnp.stack([part.sum(axis=-1) for part in parts], axis=-1)


class _Mixer(nn.Module):
    """QMIX's network (Rashid et al., 2018), whose weights come from the state.

    They are never negative, so a team does best when each member takes its own best action.
    """

    @nn.compact
    def __call__(self, values: jax.Array, *state: Input) -> jax.Array:
        summary = MLP((_SUMMARY_SIZE,), "relu", layer_norm=True)(*state)
        first = jnp.abs(dense(values.shape[-1] * _MIXING_SIZE, 1)(summary))
        hidden = (values[..., None] * first.reshape(*values.shape, _MIXING_SIZE)).sum(axis=-2)
        hidden = nn.elu(hidden + dense(_MIXING_SIZE, 1)(summary))
        second = jnp.abs(dense(_MIXING_SIZE, 1)(summary))
        return (hidden * second).mean(axis=-1) + dense(1, 1e-2)(summary)[..., 0]
