"""Traced functions that hide no input, not even a value that they closed over."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Jaxpr, Var


@dataclasses.dataclass(frozen=True, eq=False)
class Code:
    """What is settled once a function is traced.

    The jaxpr takes the constants and then the arguments. A `None` stands for a captured constant.
    """

    jaxpr: Jaxpr
    constants: tuple[Any, ...]
    results: Any

    @property
    def arguments(self) -> list[Var]:
        return self.jaxpr.invars[len(self.constants) :]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Program:
    """A callable pytree, whose leaves are the traced arrays that its function closed over."""

    captured: list[jax.Array]
    code: Code = dataclasses.field(metadata={"static": True})

    def __call__(self, *arguments: Any) -> Any:
        return self.code.results.unflatten(self.flat_results(jax.tree.leaves(arguments)))

    def flat_results(self, leaves: list[Any]) -> list[Any]:
        captured = iter(self.captured)
        constants = [next(captured) if each is None else each for each in self.code.constants]
        return jax.core.eval_jaxpr(self.code.jaxpr, [], *constants, *leaves)


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer) and isinstance(value, jax.Array)


def traced(
    function: Callable[..., Any], *arguments: Any, captures: Callable[[Any], bool] = _is_traced
) -> Program:
    """Run `function` once, and return what does the same for arguments of these types.

    Of the values that it closes over, those for which `captures` is true become the leaves.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    constants = tuple(None if captures(each) else each for each in closed.consts)
    # The constants become inputs. A newer JAX keeps them in the jaxpr, and traced ones would leak
    # from there into its caches.
    jaxpr = closed.jaxpr.replace(constvars=[], invars=closed.jaxpr.constvars + closed.jaxpr.invars)
    code = Code(jaxpr, constants, jax.tree.structure(shapes))
    return Program(list(filter(captures, closed.consts)), code)
