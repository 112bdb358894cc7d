"""An actor and a critic whose every shape comes from an `EnvSpec`."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.learn.distributions import ActionDistribution, continuous_size
from jaxenv.specs import Box, EnvSpec
from jaxenv.specs.leaves import Leaf
from jaxenv.specs.trees import paired

ACTIVATIONS = {"tanh": nn.tanh, "relu": nn.relu}


def is_image(leaf: Leaf) -> bool:
    """Return whether a leaf is `(..., height, width, channels)` or a large `(height, width)`."""
    if not isinstance(leaf, Box) or len(leaf.shape) < 2:
        return False
    return min(leaf.shape) >= 16 if len(leaf.shape) == 2 else min(leaf.shape[-3:-1]) >= 5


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
    """

    spec: EnvSpec
    hidden: tuple[int, ...] = (64, 64)
    shared: tuple[int, ...] = ()
    memory_size: int = 0
    activation: str = "tanh"
    convolution: bool = True

    def setup(self) -> None:
        self.senses = _Senses(self.spec, self.convolution)
        self.trunk = _Layers(self.shared, self.activation)
        self.actor = _Layers(self.hidden, self.activation)
        self.critic = _Layers(self.hidden, self.activation)
        # Small first outputs make the first policy nearly uniform.
        self.outputs = nn.Dense(specs.encoded_size(self.spec.action), kernel_init=_scaled(1e-4))
        self.value = nn.Dense(1, kernel_init=_scaled(1))
        size = continuous_size(self.spec.action)
        self.log_std = (
            self.param("log_std", nn.initializers.zeros, size, jnp.float32) if size else 0
        )
        if self.memory_size:
            self.core = nn.GRUCell(
                self.memory_size, kernel_init=_scaled(1), recurrent_kernel_init=_scaled(1)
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
        """Return the distribution over actions and the value."""
        outputs, value = self.outputs(self.actor(features)), self.value(self.critic(features))
        return ActionDistribution(self.spec.action, outputs, self.log_std, mask), value[..., 0]


class _Senses(nn.Module):
    spec: EnvSpec
    convolution: bool

    @nn.compact
    def __call__(self, observation: Any) -> jax.Array:
        vectors = [
            _Convolution()(part, len(leaf.shape))
            if self.convolution and is_image(leaf)
            else specs.encode(_any_numbers(leaf), part)
            for _, leaf, part in paired(self.spec.observation, observation, "observation")
        ]
        return jnp.concatenate(vectors, axis=-1)


class _Convolution(nn.Module):
    """Dense layers over patches, since XLA's own convolution has a very slow gradient on a CPU."""

    @nn.compact
    def __call__(self, image: jax.Array, rank: int) -> jax.Array:
        def layer(width: int, x: jax.Array) -> jax.Array:
            return nn.relu(nn.Dense(width, kernel_init=_scaled(2))(x))

        leading = image.shape[:-rank]
        image = image.astype(jnp.float32) if rank > 2 else image.astype(jnp.float32)[..., None]
        # A stack of frames becomes more channels.
        x = jnp.moveaxis(image.reshape(math.prod(leading), -1, *image.shape[-3:]), 1, -2)
        x = x.reshape(*x.shape[:3], -1)
        while (side := min(x.shape[1:3])) > 12:
            x = layer(16, _tiles(x, 4 if side >= 20 else 2))
        return layer(64, layer(16, _windows(x, 3)).reshape(*leading, -1))


def _tiles(images: jax.Array, side: int) -> jax.Array:
    """Return squares that do not overlap, each as one vector."""
    n, height, width, channels = images.shape
    images = jnp.pad(images, ((0, 0), (0, -height % side), (0, -width % side), (0, 0)))
    rows, columns = images.shape[1] // side, images.shape[2] // side
    squares = images.reshape(n, rows, side, columns, side * channels).swapaxes(2, 3)
    return squares.reshape(n, rows, columns, -1)


def _windows(images: jax.Array, side: int) -> jax.Array:
    """Return the square at every offset, each as one vector."""
    rows, columns = (size - side + 1 for size in images.shape[1:3])
    shifted = [images[:, i : i + rows, j : j + columns] for i in range(side) for j in range(side)]
    return jnp.concatenate(shifted, axis=-1)


class _Layers(nn.Module):
    widths: tuple[int, ...]
    activation: str

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths:
            x = ACTIVATIONS[self.activation](nn.Dense(width, kernel_init=_scaled(2))(x))
        return x


def _any_numbers(leaf: Leaf) -> Leaf:
    """Let a box of integers arrive as floats, as it does from a normaliser."""
    return Box(-math.inf, math.inf, leaf.shape) if isinstance(leaf, Box) else leaf


def _scaled(variance: float) -> Any:
    # Uniform weights of an orthogonal matrix's scale learn as well, and compile far sooner.
    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
        limit = math.sqrt(3 * variance / max(math.prod(shape[:-1]), shape[-1]))
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise
