"""Several timesteps, as one loop in which each lane goes at its own pace.

A pass makes one round of the search. A lane whose guess was right moves on to its integrator's next
stage, and any other tries again. Most guesses are right, so a batch needs far fewer passes than if
every lane waited for the slowest at every stage.
"""

from typing import Any

import numpy as np

from jaxenv.compiler.graph import Flag, Graph, Number, clip, negate, where
from jaxenv.physics.algebra import Array, array, zeros
from jaxenv.physics.blowups import LARGEST, any_is_bad, clip_to_finite
from jaxenv.physics.instant import Instant
from jaxenv.physics.integrators import INTEGRATORS
from jaxenv.physics.model import Model
from jaxenv.physics.readings import Readings
from jaxenv.physics.search import Search
from jaxenv.physics.sensors import read_sensors
from jaxenv.physics.tree import Tree

Outputs = dict[str, Any]


def trace_step(graph: Graph, model: Model, names: tuple[str, ...]) -> tuple[Outputs, Flag]:
    """Return what `simulation.simulate` does, and whether this pass is the last."""
    qpos, qvel, controls = graph.input(model.nq), graph.input(model.nv), graph.input(model.nu)
    timesteps, retries = graph.input(2)
    tree, search = Tree(model), Search(graph)
    left, spare = graph.variable(timesteps), graph.variable(retries)
    was_reset, kept = graph.variable(False), graph.variable(0.0)
    was_doubtful = graph.variable(False)

    # Far from the origin, float32 would round away much of each timestep's progress. So the
    # integrator has only the way that a body has travelled since `origin`.
    start = np.concatenate([qpos, qvel])
    origin = where(any_is_bad(start), 0.0, start * _mark_travelling(tree))
    integrator = INTEGRATORS[model.opt.integrator](graph, tree, start - origin)
    now = integrator.now + where(was_reset, 0.0, origin)
    controls = where(was_reset, 0.0, _clean_controls(model, controls))
    instant = Instant(tree, now[: model.nq], now[model.nq :], controls)
    instant.solve(search)

    # MuJoCo looks for a blow-up as a timestep begins, and begins it again from rest.
    is_sound, may_retry = negate(any_is_bad(now)), spare > 0.5
    is_exact = instant.settle(search, is_sound & negate(any_is_bad(instant.qacc)))
    is_unstable = negate(is_sound) | ((is_exact | negate(may_retry)) & any_is_bad(instant.qacc))
    blows_up = model.enables("autoreset") & integrator.is_first & is_unstable
    misses = blows_up | negate(is_exact)
    moves_on = negate(misses & may_retry)
    rest = np.concatenate([model.qpos0, zeros(model.nv)])
    ended = where(blows_up, rest, integrator.advance(instant, moves_on, blows_up, rest))
    ends_timestep = moves_on & (integrator.is_last | blows_up)

    search.end_checks(moves_on | blows_up)
    spare_after, is_reset = spare - where(misses, 1.0, 0.0), was_reset | blows_up
    graph.update(spare, spare_after)
    graph.update(was_reset, is_reset)
    is_doubtful = was_doubtful | instant.is_doubtful
    graph.update(was_doubtful, is_doubtful)
    graph.update(left, left - where(ends_timestep, 1.0, 0.0))
    kept_after = where(blows_up, 0.0, kept) + where(ends_timestep, 1.0, 0.0)
    graph.update(kept, kept_after)

    origin = where(is_reset, 0.0, origin)
    outputs = _read(instant, names)
    if "qacc" in names:
        outputs["qacc"] = integrator.qacc
    if "sensordata" in names:  # MuJoCo reads its sensors at a timestep's first stage only.
        earlier = graph.variable(zeros(len(outputs["sensordata"])))
        outputs["sensordata"] = where(integrator.is_first, outputs["sensordata"], earlier)
        graph.update(earlier, outputs["sensordata"])
    outputs["qpos"], outputs["qvel"] = np.split(ended + origin, [model.nq])
    outputs["travel"] = (ended - (start - origin))[: model.nq]
    converged = (spare_after > -0.5) & negate(is_reset | is_doubtful | any_is_bad(ended))
    outputs |= {"converged": where(converged, 1.0, 0.0), "was_reset": where(is_reset, 1.0, 0.0)}
    outputs["timesteps"] = kept_after
    # An angle must have digits left for its sine.
    limits = dict.fromkeys(("qpos", "last_qpos"), min(0.1 / graph.epsilon, LARGEST))
    clip_each = np.frompyfunc(clip_to_finite, 2, 1)
    finite = {name: clip_each(each, limits.get(name, LARGEST)) for name, each in outputs.items()}
    return finite, ends_timestep & (left < 1.5)


def trace_start(graph: Graph, model: Model, names: tuple[str, ...]) -> tuple[Outputs, Flag]:
    """Return what `simulation.read` does. Readings that need no forces leave out the search."""
    qpos, qvel, (retries,) = graph.input(model.nq), graph.input(model.nv), graph.input(1)
    instant = Instant(Tree(model), qpos, qvel, _clean_controls(model, zeros(model.nu)))
    done: Flag = True
    if {"qacc", "qfrc_constraint", "sensordata"} & set(names):
        search, spare = Search(graph), graph.variable(retries)
        instant.solve(search)
        done = instant.settle(search, keeps=True) | (spare < 0.5)
        search.end_checks(starts_anew=False)
        graph.update(spare, spare - 1)
    # MuJoCo fills this on request, which Gymnasium makes only after a step.
    blank = {name: zeros(model.nbody, 6) for name in names if name == "cfrc_ext"}
    return _read(instant, tuple(name for name in names if name not in blank)) | blank, done


def _read(instant: Instant, names: tuple[str, ...]) -> Outputs:
    readings = Readings(instant)
    special = {
        "sensordata": lambda: read_sensors(readings),
        "last_qpos": lambda: instant.qpos,
        "ncon": lambda: array(instant.count_contacts()),
    }
    return {name: special[name]() if name in special else readings[name] for name in names}


def _clean_controls(model: Model, controls: Array) -> Array:
    """One bad control makes them all zero, even where that is out of range."""
    clipped: list[Number] = list(controls)
    for index in np.flatnonzero(model.actuator_ctrllimited & model.enables("clampctrl")):
        clipped[index] = clip(controls[index], *model.actuator_ctrlrange[index])
    return where(any_is_bad(clipped), zeros(model.nu), array(clipped))


def _mark_travelling(tree: Tree) -> Array:
    """Return 1 for each number of a phase that moves a whole body along, and else 0."""
    marks = zeros(tree.model.nq + tree.model.nv)
    for index, link in enumerate(tree.links):
        if link.base == index and link.kind in ("slide", "free"):
            marks[link.qpos : link.qpos + len(link.dofs[:3])] = 1.0
    return marks
