"""A `jit` that lets old programs go.

`jax.jit` keeps every program for as long as its function lives. On a CPU each holds hundreds of
memory maps, and XLA crashes at Linux's limit of 65,530, which a long sweep would reach.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

# The programs of a run of Walker2d, one of the largest, hold about 2,700 maps in all.
KEPT_PROGRAMS = 8


class BoundedJit:
    """`jax.jit`, with only the programs that were used last. Pass static arguments by keyword."""

    def __init__(self, function: Callable[..., Any], *static_argnames: str) -> None:
        @functools.lru_cache(KEPT_PROGRAMS)
        def jitted(signature: Any) -> Any:
            @functools.wraps(function)
            def copy(*args: Any, **kwargs: Any) -> Any:  # JAX's caches die with this object.
                return function(*args, **kwargs)

            return jax.jit(copy, static_argnames=static_argnames)

        self._jitted, self._static_argnames = jitted, static_argnames

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._jit_for(args, kwargs)(*args, **kwargs)

    def trace(self, *args: Any, **kwargs: Any) -> Any:
        return self._jit_for(args, kwargs).trace(*args, **kwargs)

    def lower(self, *args: Any, **kwargs: Any) -> Any:
        return self.trace(*args, **kwargs).lower()

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        return self._jit_for(args, kwargs).eval_shape(*args, **kwargs)

    def _jit_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        static = tuple(kwargs.get(name) for name in self._static_argnames)
        traced = {name: each for name, each in kwargs.items() if name not in self._static_argnames}
        leaves, structure = jax.tree.flatten((args, traced))
        shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        return self._jitted((static, structure, shapes))


def bounded_jit(*static_argnames: str) -> Callable[[Callable[..., Any]], BoundedJit]:
    return lambda function: BoundedJit(function, *static_argnames)
