"""An actor and a critic whose every shape comes from an `EnvSpec`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.learn.parts.distributions import ActionDistribution, continuous_size
from jaxenv.learn.parts.layers import HashableSpec, Layers, Senses, dense, scaled
from jaxenv.learn.parts.modules import adopted
from jaxenv.specs import EnvSpec


class ActorCritic(nn.Module):
    """A Flax module from one agent's observations, with any leading axes, to actions and values.

    Images go through a small convolution, choices become one-hot, and all are joined. The `shared`
    layers and the recurrent core come next, and then the actor's and the critic's own layers.

    Attributes:
        spec: The spec of one agent in one lane.
        hidden: The widths of the layers that the actor and the critic each have.
        shared: The widths of the layers that they share.
        memory_size: The width of a GRU, or 0 for none. With one, call the three stages yourself.
        activation: "tanh" or "relu".
        convolution: Whether to convolve images; otherwise they are flattened.
        network: A Flax module of your own, to take the place of the convolution and the one-hots.
        players: If set, the value has a last axis: the mover's, and then each later player's.
    """

    spec: EnvSpec
    hidden: tuple[int, ...] = (64, 64)
    shared: tuple[int, ...] = ()
    memory_size: int = 0
    activation: str = "tanh"
    convolution: bool = True
    network: Any = None
    players: int | None = None

    def setup(self) -> None:
        self.senses = Senses(
            HashableSpec(self.spec.observation), self.convolution, adopted(self.network)
        )
        self.trunk = Layers(self.shared, self.activation)
        self.actor = Layers(self.hidden, self.activation)
        self.critic = Layers(self.hidden, self.activation)
        # Small first outputs make the first policy nearly uniform.
        self.outputs = dense(specs.encoded_size(self.spec.action), 1e-4)
        self.value = dense(self.players or 1, 1)
        size = continuous_size(self.spec.action)
        self.log_std = (
            self.param("log_std", nn.initializers.zeros, size, jnp.float32) if size else 0
        )
        if self.memory_size:
            self.core = nn.GRUCell(
                self.memory_size, kernel_init=scaled(1), recurrent_kernel_init=scaled(1)
            )

    def __call__(self, observation: Any, mask: Any = None) -> tuple[ActionDistribution, jax.Array]:
        """Return the distribution over actions and the value, as at an episode's start."""
        features = self.perceive(observation)
        if self.memory_size:
            blank = jnp.zeros((*features.shape[:-1], self.memory_size), features.dtype)
            _, features = self.remember(blank, features)
        return self.decide(features, mask)

    def perceive(self, observation: Any) -> jax.Array:
        """Return the features of an observation."""
        return self.trunk(self.senses(observation))

    def remember(self, memory: jax.Array, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the next memory, and the features joined with it."""
        memory, _ = self.core(memory, features)
        return memory, jnp.concatenate([features, memory], axis=-1)

    def decide(self, features: jax.Array, mask: Any = None) -> tuple[ActionDistribution, jax.Array]:
        """Return, for `features`, the distribution over what `mask` allows, and the value."""
        outputs, value = self.outputs(self.actor(features)), self.value(self.critic(features))
        distribution = ActionDistribution(self.spec.action, outputs, self.log_std, mask)
        return distribution, value if self.players else value[..., 0]
