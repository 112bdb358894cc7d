"""Raising an error about a value, at once if it is concrete and else when the program runs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.loops import largest_under_vmap


def guarded(array: Any, is_bad: Any, error: Callable[[Any], Exception]) -> Any:
    """Return `array`, or raise the `error` of a part of it that `is_bad`.

    A program calls the host only when it raises. The call is an effect, so the compiler keeps it
    even if nothing uses `array`; an exception in a pure callback has no defined result.
    """
    if not isinstance(is_bad, jax.core.Tracer):
        if np.any(is_bad):
            raise error(np.asarray(array)[np.asarray(is_bad)][0])
        return array

    def fail(value: Any) -> None:
        raise error(np.asarray(value)[()])

    values = jax.lax.stop_gradient(array)
    values = values.astype(jnp.int32) if values.dtype == bool else values
    lowest = -np.inf if jnp.issubdtype(values.dtype, jnp.floating) else jnp.iinfo(values.dtype).min
    # One value stands for all the lanes, so that under `vmap` the branch stays a branch.
    culprit = largest_under_vmap(jnp.max(values, initial=lowest, where=is_bad))
    has_failed = largest_under_vmap(is_bad.any())
    jax.lax.cond(has_failed, lambda: jax.debug.callback(fail, culprit), lambda: None)
    return array
