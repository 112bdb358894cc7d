"""Parameters of several numbers: a pair of bounds, or a factor for each part of a body."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.fields import is_traced


def check_range(owner: Any, *names: str) -> None:
    """Raise `ValueError` unless each named parameter is a low bound and then a high one."""
    for name in names:
        pair = getattr(owner, name)
        is_pair = len(jax.tree.leaves(pair)) == 2 if type(pair) is tuple else np.shape(pair) == (2,)
        if not is_pair or not (is_traced(pair) or np.all(pair[0] <= pair[1])):
            raise ValueError(f"{type(owner).__name__}.{name} must be (low, high), got {pair}")


def bounds(pair: Any, like: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.asarray(pair[0], like.dtype), jnp.asarray(pair[1], like.dtype)


def inside(pair: Any, value: jax.Array) -> jax.Array:
    """Return whether `value` lies strictly between the bounds."""
    low, high = bounds(pair, value)
    return (low < value) & (value < high)


def check_scale(owner: Any, name: str, count: int, parts: str) -> None:
    if (shape := jnp.shape(getattr(owner, name))) not in ((), (count,)):
        raise ValueError(
            f"{type(owner).__name__}.{name} must be one number, or one for each of its "
            f"{count} {parts}, got shape {shape}"
        )
