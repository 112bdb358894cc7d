"""A program as one operation of JAX's, whose back end is chosen only once the device is known.

So a CPU never traces the many thousands of operations that JAX's back end would have.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr, JaxprEqn, Primitive, jaxprs_in_params
from jax.interpreters import ad, batching, mlir

from jaxenv.compiler import derivatives, jax_backend, lanes, linking, llvm_backend, mosaic_backend
from jaxenv.compiler.program import Program
from jaxenv.compiler.values import find_widest
from jaxenv.core.transforms import by_platform, largest_under_vmap, vary_alike

BACKENDS = "jax", "llvm", "mosaic"

# An argument's last axis holds its numbers. Before that it has all the axes of lanes, or none.
_program = Primitive("jaxenv_program")


def run(
    program: Program, arguments: Sequence[Any], passes: int = 0, backend: str | None = None
) -> jax.Array:
    """Return one lane's outputs, given an array for each of the program's arguments.

    Args:
        program: What to compute.
        arguments: In the order in which its graph made its inputs.
        passes: The most that any lane can need.
        backend: One of `BACKENDS`, or `None` for the device's default.
    """
    flat = [jnp.asarray(each, program.dtype).ravel() for each in arguments]
    return _bind(program, flat, backend, passes)


def appears_in(jaxpr: Jaxpr) -> bool:
    """Return whether a traced function runs any program."""
    return any(
        is_run_by(each) or any(map(appears_in, jaxprs_in_params(each.params)))
        for each in jaxpr.eqns
    )


def is_run_by(equation: JaxprEqn) -> bool:
    return equation.primitive is _program


def split(outputs: jax.Array, shapes: Iterable[tuple[int, ...]]) -> list[jax.Array]:
    """Return what `run` gave as arrays of these shapes."""
    shapes = list(shapes)
    ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=int)
    return list(map(jnp.reshape, jnp.split(outputs, ends), shapes))


def count_operations(equation: JaxprEqn) -> int:
    """Return the most that one lane makes in an equation that runs a program."""
    program, passes = equation.params["program"], equation.params["passes"]
    return len(program.before) + passes * len(program.during) + len(program.after)


def _bind(
    program: Program, arguments: Sequence[Any], backend: str | None, passes: int = 0
) -> jax.Array:
    return _program.bind(*vary_alike(arguments), program=program, passes=passes, backend=backend)


@_program.def_abstract_eval
def _describe(*arguments: Any, program: Program, **_: Any) -> Any:
    widest = find_widest(arguments)
    return widest.update(shape=(*widest.shape[:-1], len(program.outputs)), weak_type=False)


@functools.partial(jax.jit, static_argnames=("program", "passes", "backend"))
def _bind_compiled(*arguments: jax.Array, **options: Any) -> jax.Array:
    return _program.bind(*arguments, **options)


@_program.def_impl
def _call(*arguments: jax.Array, **options: Any) -> jax.Array:
    with jax.disable_jit(False):
        return _bind_compiled(*arguments, **options)


def _batch(arguments: Sequence[Any], axes: Sequence[Any], **options: Any) -> tuple[Any, int]:
    spread, _ = lanes.add_axis(arguments, axes, [1] * len(arguments))
    return _program.bind(*spread, **options), 0


def _differentiate(
    primals: Sequence[Any], tangents: Sequence[Any], program: Program, passes: int, backend: Any
) -> tuple[Any, Any]:
    moved = {i: each for i, each in enumerate(tangents) if type(each) is not ad.Zero}
    if not program.starts:
        forward = derivatives.push_forward(program, tuple(moved))
        tangent = _bind(forward, [*primals, *moved.values()], backend)
        return _bind(program, primals, backend), tangent

    def of_moved(given: dict[int, jax.Array]) -> jax.Array:
        arguments = [given.get(*each) for each in enumerate(primals)]
        # Reverse mode then keeps only the arguments until it comes to this step.
        whole = jax.checkpoint(functools.partial(_run_pass_by_pass, program, backend, passes))
        return whole(arguments)

    return jax.jvp(of_moved, ({i: primals[i] for i in moved},), (moved,))


def _run_pass_by_pass(
    program: Program, backend: str | None, passes: int, arguments: list[Any]
) -> jax.Array:
    """With the loop in JAX, reverse mode can keep each pass's state, and go back through them."""
    start, advance = derivatives.open_loop(program)

    def one_pass(state: jax.Array) -> jax.Array:
        return _bind(advance, [*arguments, state], backend)

    def unless_done(state: jax.Array) -> jax.Array:
        running = largest_under_vmap((state[..., -1] == 0).sum())
        return lax.cond(running > 0, one_pass, lambda same: same, state)

    @jax.checkpoint
    def step(state: jax.Array, _: None) -> tuple[jax.Array, None]:
        is_tested = passes > jax_backend.MOST_UNTESTED_PASSES
        return by_platform(
            state, cpu=unless_done, default=unless_done if is_tested else one_pass
        ), None

    end, _ = lax.scan(step, _bind(start, arguments, backend), length=passes)
    return end[..., len(program.starts) : -1]


def _transpose(cotangent: Any, *arguments: Any, program: Program, backend: Any, **_: Any) -> Any:
    """The program is linear in the unknown arguments, so its slopes at zero will do."""
    unknown = {i: each.aval for i, each in enumerate(arguments) if ad.is_undefined_primal(each)}
    cotangents: list[Any] = [None] * len(arguments)
    if type(cotangent) is ad.Zero:
        return cotangents
    zeros = {i: jnp.zeros(each.shape[-1], each.dtype) for i, each in unknown.items()}
    given = [*(zeros.get(*each) for each in enumerate(arguments)), cotangent]
    found = _bind(derivatives.pull_back(program, tuple(unknown)), given, backend)
    for index, like in unknown.items():
        part, found = jnp.split(found, [like.shape[-1]], axis=-1)
        cotangents[index] = part.sum(tuple(range(part.ndim - like.ndim)))
    return cotangents


def _lower(
    platform: str, context: Any, *arguments: Any, program: Program, passes: int, backend: str | None
) -> Any:
    if context.module_context.lowering_parameters.for_export:
        backend = "jax"  # An export must run with JAX alone.
    elif backend is None:
        backend = "llvm" if platform == "cpu" and not linking.find_obstacle() else "jax"

    obstacle = None
    if backend == "jax":
        function = functools.partial(jax_backend.run, program, passes, platform)
    elif backend == "llvm":
        obstacle = linking.find_obstacle() if platform == "cpu" else "it needs a CPU"
        function = functools.partial(llvm_backend.run, program)
    else:
        if platform != "cpu":
            client = context.module_context.backend or jax
            obstacle = mosaic_backend.find_obstacle(client.devices())
        function = functools.partial(mosaic_backend.run, program, platform == "cpu")
        context = lanes.without_varying_types(context)  # Pallas trips over them.
    if obstacle:
        raise ValueError(f"the back end {backend!r} cannot run here: {obstacle}")
    return mlir.lower_fun(function, multiple_results=False)(context, *arguments)


batching.primitive_batchers[_program] = _batch
ad.primitive_jvps[_program] = _differentiate
ad.primitive_transposes[_program] = _transpose
mlir.register_lowering(_program, functools.partial(_lower, "other"))
mlir.register_lowering(_program, functools.partial(_lower, "cpu"), platform="cpu")
