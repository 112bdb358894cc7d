"""Running a loop outside `jit` without compiling it at each call, or keeping it for ever.

A bare `lax.scan` compiles anew for each new closure, and JAX keeps thousands of those programs.
On a CPU each holds memory maps, and XLA crashes when Linux has none left. `jax.jit` would know a
policy by its identity, and so miss a change of the weights that it closes over. So the function is
traced at each call, and known by what was traced.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.fields import is_traced
from jaxenv.core.fingerprints import Fingerprint, fingerprint
from jaxenv.core.programs import Code, Program, traced

Result = TypeVar("Result")

_MOST_PROGRAMS_KEPT = 16


@dataclasses.dataclass(frozen=True)
class _Known:
    """Code that equals any other with its fingerprint."""

    fingerprint: Fingerprint
    code: Code = dataclasses.field(compare=False)


def call_compiled(function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)` from a compiled program, an earlier one if that does the same.

    The arrays among `arguments` may change between calls for free. The rest may be anything.
    """
    return compile_for(function, *arguments)(*arguments)


def compile_for(function: Callable[..., Result], *examples: Any) -> Callable[..., Result]:
    """Return `function` for arguments that differ from `examples` in their arrays' values alone."""
    if jax.config.jax_disable_jit or _is_within_jit():  # type: ignore[attr-defined]
        return function
    structure: Any
    leaves, structure = jax.tree.flatten(examples)
    arrays = {number: leaf for number, leaf in enumerate(leaves) if _is_array(leaf)}

    def of_arrays(arrays: dict[int, Any]) -> Result:
        return function(*structure.unflatten(arrays.get(*each) for each in enumerate(leaves)))

    program = traced(of_arrays, arrays, captures=_is_array)
    known = _Known(fingerprint(program.code), program.code)
    # A fingerprint leaves out the rules for derivatives and for `vmap`.
    is_shared = not is_traced((program.captured, arrays))
    jitted = _jitted(known) if is_shared else _jitted.__wrapped__(known)

    def call(*arguments: Any) -> Result:
        given = structure.flatten_up_to(arguments)
        results = jitted(known, program.captured, [given[number] for number in arrays])
        return program.code.results.unflatten(results)

    return call


@functools.lru_cache(_MOST_PROGRAMS_KEPT)
def _jitted(known: _Known) -> Callable[..., list[Any]]:
    """Return a function of its own for each program, since JAX frees one with its function."""

    def run(known: _Known, captured: list[Any], arrays: list[Any]) -> list[Any]:
        return Program(captured, known.code).flat_results(arrays)

    return jax.jit(run, static_argnums=0)


def _is_array(leaf: Any) -> bool:
    is_numpy = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biufc"
    return is_numpy or isinstance(leaf, jax.Array)


def _is_within_jit() -> bool:
    """There, even an operation on constants is traced."""
    return isinstance(jnp.negative(0), jax.core.Tracer)
