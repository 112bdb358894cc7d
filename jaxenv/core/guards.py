"""Raising an error about a value, at once if it is concrete and else when the program runs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def guarded(array: Any, is_bad: Any, error: Callable[[Any], Exception]) -> Any:
    """Return `array`, or raise the `error` of its first bad part. `is_bad` spans its first axes."""

    def inspect(values: Any, bad: Any) -> np.ndarray:
        bad = np.asarray(bad)
        if bad.any():
            raise error(np.asarray(values)[bad][0])
        return ~bad

    if not isinstance(is_bad, jax.core.Tracer):
        inspect(array, is_bad)
        return array
    result, values = jax.ShapeDtypeStruct(is_bad.shape, bool), jax.lax.stop_gradient(array)
    passed = jax.pure_callback(inspect, result, values, is_bad, vmap_method="broadcast_all")
    # The array must depend on the callback, or the compiler would drop the check.
    return jnp.where(passed, array, jnp.zeros_like(array))
