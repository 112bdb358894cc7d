"""Writing one computation in the way that suits each kind of device."""

from collections.abc import Callable
from typing import Any, TypeVar

from jax import lax

Result = TypeVar("Result")


def by_platform(
    *arguments: Any,
    default: Callable[..., Result],
    cpu: Callable[..., Result] | None = None,
    gpu: Callable[..., Result] | None = None,
    tpu: Callable[..., Result] | None = None,
) -> Result:
    """Return the result of the function for the device that the program is compiled for.

    That need not be JAX's default device, so all the functions are traced. The compiler sees one.
    """
    given = {"cpu": cpu, "cuda": gpu, "rocm": gpu, "tpu": tpu}
    special = {name: each for name, each in given.items() if each not in (None, default)}
    if not special:
        return default(*arguments)
    return lax.platform_dependent(*arguments, default=default, **special)
