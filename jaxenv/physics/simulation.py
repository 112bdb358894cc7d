"""The engine's two entries, `simulate` and `read`, which take and give JAX's arrays."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler import primitive
from jaxenv.compiler.graph import Flag, Graph
from jaxenv.compiler.program import Program
from jaxenv.physics import stepping
from jaxenv.physics.algebra import snap
from jaxenv.physics.integrators import INTEGRATORS
from jaxenv.physics.model import ADJUSTABLE, Model

_KEPT_PROGRAMS = 64

_Trace = Callable[[Graph, Model, tuple[str, ...]], tuple[stepping.Outputs, Flag]]


class Physics(NamedTuple):
    """A model as it was compiled, and as it is with a task's parameters, which may be traced.

    The program is specialised to every field that is the same object in `original` and `adjusted`.

    Attributes:
        scaled: The model with factors alone. They keep its zeros, and so does the program.
        retries: The wrong guesses that one call may make. Past those, any guess stands.
    """

    original: Model
    scaled: Model
    adjusted: Model
    retries: int
    backend: str | None = None


class Outcome(NamedTuple):
    """The end of a step.

    Attributes:
        travel: The change in `qpos`, which is precise even far from the origin.
        converged: Whether every contact and every solve was exact, and the motion did not blow up.
        was_reset: Whether it blew up, and so went on from the pose of rest.
        timesteps: Those that were made since the step began, or else since that reset.
        readings: By name, from where the last acceleration was found. "last_qpos" is that place.
    """

    qpos: jax.Array
    qvel: jax.Array
    travel: jax.Array
    converged: jax.Array
    was_reset: jax.Array
    timesteps: jax.Array
    readings: dict[str, jax.Array]


def simulate(
    physics: Physics,
    qpos: jax.Array,
    qvel: jax.Array,
    controls: jax.Array,
    timesteps: int,
    readings: tuple[str, ...] = (),
) -> Outcome:
    """Hold `controls` for some timesteps."""
    passes = timesteps * INTEGRATORS[physics.original.opt.integrator].STAGES + physics.retries
    arguments = qpos, qvel, controls, np.array([timesteps, physics.retries])
    found = _run(stepping.trace_step, physics, readings, arguments, passes)
    found |= {name: found[name] > 0.5 for name in ("converged", "was_reset")}
    own = {name: found.pop(name) for name in readings}
    return Outcome(**found, readings=own)


def read(
    physics: Physics, qpos: jax.Array, qvel: jax.Array, readings: tuple[str, ...]
) -> dict[str, jax.Array]:
    """Return readings as they are after `mj_forward`, with no controls."""
    arguments = qpos, qvel, np.array([physics.retries])
    return _run(stepping.trace_start, physics, readings, arguments, 1 + physics.retries)


def _run(
    trace: _Trace, physics: Physics, names: tuple[str, ...], arguments: tuple[Any, ...], passes: int
) -> dict[str, jax.Array]:
    original, scaled, adjusted = (each.fields for each in physics[:3])
    changes = {name: adjusted[name] for name in ADJUSTABLE if adjusted[name] is not original[name]}
    varying = tuple((name, adjusted[name] is scaled[name]) for name in changes)
    dtype = jnp.result_type(arguments[0])
    program, shapes, used = _specialise(trace, physics.original, varying, names, dtype)
    flat = jnp.zeros(0, dtype)
    if program.outputs:
        given = [*changes.values(), *arguments]
        parts = [_pick(jnp.asarray(given[index], dtype), places) for index, places in used.items()]
        flat = primitive.run(program, parts, passes, physics.backend)
    return dict(zip(shapes, primitive.split(flat, shapes.values()), strict=True))


def _pick(values: jax.Array, places: list[int]) -> jax.Array:
    return values if len(places) == values.size else values.ravel()[np.array(places, np.int32)]


@functools.lru_cache(_KEPT_PROGRAMS)
def _specialise(
    trace: _Trace,
    model: Model,
    varying: tuple[tuple[str, bool], ...],
    names: tuple[str, ...],
    dtype: np.dtype,
) -> tuple[Program, dict[str, tuple[int, ...]], dict[int, list[int]]]:
    """Return a program, the shapes of its outputs, and which numbers of each argument it takes."""
    graph, fields = Graph(dtype), dict(model.fields)
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            is_a_pose = name.endswith(("pos", "quat"))
            fields[name] = snap(value.astype(object)) if is_a_pose else value.astype(object)
    for name, keeps_zeros in varying:
        numbers = graph.input(*np.shape(fields[name]))
        # An option is set, and not scaled. Gravity keeps its direction, if it has one.
        keeps_zeros &= not name.startswith("opt.") or bool(np.any(model.fields[name]))
        fields[name] = np.where(keeps_zeros & (model.fields[name] == 0), 0.0, numbers)[()]
    outputs, done = trace(graph, Model(fields), names)
    flat = [number for each in outputs.values() for number in np.ravel(each).tolist()]
    program = Program(graph, flat, done)
    shapes = {name: np.shape(each) for name, each in outputs.items()}
    return program, shapes, program.drop_unused_inputs()
