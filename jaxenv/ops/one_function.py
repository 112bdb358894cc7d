"""`fused`: a whole function of one lane as a single kernel on a CPU."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax

from jaxenv.compiler import linking
from jaxenv.compiler.fused import primitive

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "_is_fused"


def fused(function: Function) -> Function:
    """Return a function that a CPU runs lane by lane, as one piece of machine code.

    It suits rules on whole numbers and small arrays, which XLA would run as hundreds of kernels.
    Under `vmap`, each lane takes only its own side of a `lax.cond`, and loops at its own pace.
    Its arguments are positional, and are pytrees of arrays, as an env is. Whole numbers come out
    as they would without it, and floats do up to rounding. Other devices run the function as it is.

    Examples:
        >>> @ops.fused
        ... def count_digits(number):
        ...     def drop_one(carry):
        ...         return carry[0] // 10, carry[1] + 1
        ...
        ...     return jax.lax.while_loop(lambda carry: carry[0] > 0, drop_one, (number, 0))[1]
        >>> jax.vmap(count_digits)(jnp.array([7, 2027])).tolist()
        [1, 4]
    """
    plain = jax.jit(function)
    call = jax.custom_jvp(lambda *arguments: primitive.call(plain, *arguments))
    call.defjvp(functools.partial(jax.jvp, plain))
    compiled = jax.jit(call)

    @functools.wraps(function)
    def fused_function(*arguments: Any) -> Any:
        return (function if jax.config.values["jax_disable_jit"] else compiled)(*arguments)

    vars(fused_function)[_MARK] = True
    return cast(Function, fused_function)


def runs_fused(function: Callable[..., Any]) -> bool:
    """Return whether a function or a method is `fused`, and this processor can run it so."""
    return hasattr(function, _MARK) and not linking.find_obstacle()
