"""Small products and maxima, in a form that a GPU fuses with the kernels around them.

Each matrix product and each `argmax` is otherwise a kernel of its own, and a small network then
launches more of them in a step than its task does.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.transforms import by_platform

_FEW = 8


def layer_product(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """Return `x @ kernel`. It serves as the `dot_general` of a Flax `Dense`."""
    return x @ kernel if min(kernel.shape) > _FEW else _thin_product(x, kernel)


@jax.custom_jvp
@jax.jit
def _thin_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    def by_elements(x: jax.Array, kernel: jax.Array) -> jax.Array:
        rows = jnp.expand_dims(kernel, range(x.ndim - 1))
        if len(kernel) > _FEW:
            return (x[..., None] * rows).sum(axis=-2)
        first, *rest = (x[..., i, None] * rows[..., i, :] for i in range(len(kernel)))
        return sum(rest, first)

    return by_platform(x, kernel, default=jnp.matmul, gpu=by_elements)


# A gradient sums over the whole batch, which one matrix product does best.
_thin_product.defjvps(lambda dx, _, x, kernel: dx @ kernel, lambda dk, _, x, kernel: x @ dk)


def argmax(values: jax.Array) -> jax.Array:
    """Return the first place of the largest value along the last axis."""
    if values.shape[-1] > _FEW:
        return values.argmax(axis=-1).astype(jnp.int32)
    best, place = values[..., 0], jnp.zeros_like(values[..., 0], jnp.int32)
    for i in range(1, values.shape[-1]):
        place, best = jnp.where(values[..., i] > best, i, place), jnp.maximum(values[..., i], best)
    return place
