"""Adding up rewards, which may be a tree of any dtypes, in floats of at least 32 bits."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def dtype_for(reward: Any) -> np.dtype:
    return np.dtype(np.float64 if reward.dtype == np.float64 else np.float32)


def zeros_like(reward: Any) -> Any:
    return jax.tree.map(lambda part: jnp.zeros_like(part, dtype_for(part)), reward)


def plus(total: Any, reward: Any) -> Any:
    return jax.tree.map(lambda so_far, part: so_far + part.astype(so_far.dtype), total, reward)
