"""Dense layers, as all the built-in networks make them."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core.types import Key
from jaxenv.learn.fusable import layer_product

_ACTIVATIONS = {"tanh": nn.tanh, "relu": nn.relu}


class MLP(nn.Module):
    widths: tuple[int, ...]
    activation: str
    layer_norm: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths:
            x = layer(width, x, self.activation, self.layer_norm)
        return x


def layer(width: int, x: jax.Array, activation: str, layer_norm: bool) -> jax.Array:
    x = dense(width, 2)(x)
    return _ACTIVATIONS[activation](nn.LayerNorm()(x) if layer_norm else x)


def dense(width: int, variance: float, name: str | None = None) -> nn.Module:
    return nn.Dense(width, kernel_init=uniform_init(variance), dot_general=layer_product, name=name)


def uniform_init(variance: float) -> Any:
    # Uniform weights of an orthogonal matrix's scale learn as well, and compile far sooner.
    def initialise(key: Key, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
        limit = math.sqrt(3 * variance / max(math.prod(shape[:-1]), shape[-1]))
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise
