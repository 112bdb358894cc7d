"""`fused`: a whole function of one lane as a single kernel on a CPU."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp

from jaxenv.compiler.fused import primitive

Function = TypeVar("Function", bound=Callable[..., Any])


def fused(function: Function) -> Function:
    """Return a function that a CPU runs lane by lane, as one piece of machine code.

    It suits rules on whole numbers and small arrays, which XLA would run as hundreds of kernels.
    Under `vmap`, each lane takes only its own side of a `lax.cond`, and loops at its own pace.
    Its arguments are positional, and are pytrees of arrays, as an env is. Whole numbers come out
    as they would without it, and floats do up to rounding. Other devices run the function as it is.
    """
    jitted = jax.jit(function)

    @jax.custom_jvp
    def call(*arguments: Any) -> Any:
        return primitive.call(jitted, *arguments)

    call.defjvp(functools.partial(jax.jvp, jitted))

    @functools.wraps(function)
    def fused_function(*arguments: Any) -> Any:
        if jax.config.values["jax_disable_jit"]:
            return function(*arguments)
        return call(*jax.tree.map(jnp.asarray, arguments))

    return cast(Function, fused_function)
