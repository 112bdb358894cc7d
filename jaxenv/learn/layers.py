"""Dense layers, as all the built-in networks make them."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core.types import Key
from jaxenv.learn.embedding import Input, as_vector, multiply
from jaxenv.learn.fusable import layer_product

_ACTIVATIONS = {"tanh": nn.tanh, "relu": nn.relu}


class MLP(nn.Module):
    """Layers over some inputs, which are joined."""

    widths: tuple[int, ...]
    activation: str
    layer_norm: bool = False

    @nn.compact
    def __call__(self, *inputs: Input) -> jax.Array:
        for width in self.widths:
            product = functools.partial(multiply, inputs)
            inputs = (layer(width, as_vector(*inputs), self.activation, self.layer_norm, product),)
        return as_vector(*inputs)


def layer(
    width: int, x: jax.Array, activation: str, layer_norm: bool, product: Any = layer_product
) -> jax.Array:
    x = dense(width, 2, product=product)(x)
    return _ACTIVATIONS[activation](nn.LayerNorm()(x) if layer_norm else x)


def dense(
    width: int, variance: float, name: str | None = None, product: Any = layer_product
) -> nn.Module:
    return nn.Dense(width, kernel_init=uniform_init(variance), dot_general=product, name=name)


def uniform_init(variance: float) -> Any:
    # Uniform weights of an orthogonal matrix's scale learn as well, and compile far sooner.
    def initialise(key: Key, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
        limit = math.sqrt(3 * variance / max(math.prod(shape[:-1]), shape[-1]))
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise
