"""The features of a model that the engine lacks, by the names that MJCF has for them.

A solver's kind, iterations and tolerance are not among them, since we give the converged answer.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxenv.core.errors import require
from jaxenv.physics import contact_sensors, sensors
from jaxenv.physics.collisions import COLLIDERS, list_pairs
from jaxenv.physics.integrators import IMPLICIT_FLUID, INTEGRATORS
from jaxenv.physics.model import Model
from jaxenv.physics.tree import WORLD, Tree

# The program grows with each of these, and past them it would take many minutes to compile.
MOST_DOFS, MOST_BODIES, MOST_COLLIDING_GEOMS, MOST_PAIRS = 64, 256, 256, 512
_POINTS_OF_TWO_BOXES = 8
# A power is a chain of products.
_HIGHEST_POWER = 10

# Fields of MuJoCo's model that must be zero. An older MuJoCo lacks some.
_ASSUMED_ZERO = {
    "nflex": "a flex",
    "nmocap": "a mocap body",
    "nplugin": "a plugin",
    "body_gravcomp": "a body's gravcomp",
    "jnt_springyield": "a joint's springyield",
    "jnt_stiffnesspoly": "a joint's polynomial stiffness",
    "dof_dampingpoly": "a joint's polynomial damping",
    "geom_adhesion": "a geom's adhesion",
    "geom_surfacevel": "a geom's surfacevel",
    "pair_adhesion": "a pair's adhesion",
    "tendon_actfrclimited": "a tendon's actuatorfrcrange",
    "tendon_armature": "a tendon's armature",
    "tendon_dampingpoly": "a tendon's polynomial damping",
    "tendon_frictionloss": "a tendon's frictionloss",
    "tendon_springyield": "a tendon's springyield",
    "tendon_stiffnesspoly": "a tendon's polynomial stiffness",
    "actuator_armature": "an actuator's armature",
    "actuator_damping": "an actuator's damping",
    "actuator_dampingpoly": "an actuator's damping",
    "actuator_delay": "an actuator's delay",
}
_OPTIONS_ASSUMED_ZERO = {
    "cone": 'the option cone="elliptic"',
    "disableactuator": "the option actuatorgroupdisable",
    "fricmix": 'a fricmix other than "max"',
    "noslip_iterations": "the option noslip_iterations",
    "solmix": 'the option solmix="series"',
}
# These change nothing in the motion, or only with a feature that is refused by its own name.
_HARMLESS_FLAGS = "energy", "fwdinv", "invdiscrete", "ipc", "primalnoslip"

# Each feature's name, with values of which any that is not zero shows that the model has it.
_Findings = Iterator[tuple[str, Any]]


def find_missing(original: Any, model: Model) -> list[str]:
    """Return each feature without which the motion would be wrong."""
    missing = _select(_of_fields(original), _of_kinds(original, model), _of_joints(model))
    if too_large := _select(_of_size(model)):
        return missing + too_large
    return missing + _select(_of_pairs(original, Tree(model)))


def find_missing_readings(original: Any, model: Model, names: Iterable[str]) -> list[str]:
    """Return each feature without which one of these readings would be wrong."""
    findings = [("a spatial tendon's part in cfrc_ext", "cfrc_ext" in names and _is_strung(model))]
    if "sensordata" in names and model.enables("sensor"):
        findings += _of_sensors(original, Tree(model))
    return _select(iter(findings))


def refuse(name: str, missing: list[str]) -> None:
    if missing:
        raise ValueError(
            f"jaxenv's engine cannot run {name}, which needs: {', '.join(missing)}. "
            "Try jaxenv.interop.mjx.MjxEnv"
        )


def name_kind(enumeration: str, value: int) -> str:
    """Return "hinge" for `mjJNT_HINGE`, and so on."""
    return getattr(require("mujoco", "mujoco"), enumeration)(value).name.partition("_")[2].lower()


def name_flags(enumeration: str, bits: int) -> list[str]:
    return [name_kind(enumeration, 1 << place) for place in range(32) if bits >> place & 1]


def _select(*findings: _Findings) -> list[str]:
    return sorted({name for name, values in itertools.chain(*findings) if np.any(values)})


def _others(template: str, kinds: Iterable[str], known: Iterable[str] = ()) -> _Findings:
    return ((template.format(kind), True) for kind in set(kinds) - set(known))


def _is_strung(model: Model) -> bool:
    """Return whether it has a spatial tendon."""
    return "site" in model.wrap_type


def _of_size(model: Model) -> _Findings:
    colliding = np.count_nonzero(model.geom_contype | model.geom_conaffinity)
    yield f"more than {MOST_DOFS} degrees of freedom", model.nv > MOST_DOFS
    yield f"more than {MOST_BODIES} bodies", model.nbody - 1 > MOST_BODIES
    yield f"more than {MOST_COLLIDING_GEOMS} geoms that collide", colliding > MOST_COLLIDING_GEOMS
    yield "a world with no joint", model.nv == 0


def _of_fields(original: Any) -> _Findings:
    for holder, names in (original, _ASSUMED_ZERO), (original.opt, _OPTIONS_ASSUMED_ZERO):
        for field, name in names.items():
            yield name, getattr(holder, field, 0)
    yield 'a geom\'s fluidshape="ellipsoid"', original.geom_fluid[:, 0]


def _of_kinds(original: Any, model: Model) -> _Findings:
    def name_all(enumeration: str, values: Iterable[int]) -> list[str]:
        return [name_kind(enumeration, each) for each in set(values)]

    option = model.opt
    yield from _others('the option integrator="{}"', [option.integrator], INTEGRATORS)
    is_in_a_fluid = option.density > 0 or option.viscosity > 0
    yield IMPLICIT_FLUID, is_in_a_fluid and option.integrator == "implicitfast"
    flags = name_flags("mjtEnableBit", original.opt.enableflags)
    yield from _others("the flag {}", flags, _HARMLESS_FLAGS)
    yield from _others("a {} joint", model.jnt_type, ["free", "hinge", "slide"])
    if model.enables("constraint", "equality"):
        active = original.eq_type[original.eq_active0.astype(bool)]
        yield from _others("a {} equality", name_all("mjtEq", active))
    yield from _others("a spatial tendon with a {}", model.wrap_type, ["joint", "site"])
    is_implicit = option.integrator == "implicitfast"
    yield 'a spatial tendon with integrator="implicitfast"', is_implicit and _is_strung(model)

    dynamics = name_all("mjtDyn", original.actuator_dyntype)
    yield from _others('an actuator\'s dyntype="{}"', dynamics, ["none"])
    yield from _others('an actuator\'s gaintype="{}"', model.actuator_gaintype, ["fixed", "affine"])
    yield from _others('an actuator\'s biastype="{}"', model.actuator_biastype, ["none", "affine"])
    on_joints = "joint", "jointinparent"
    yield from _others(
        "an actuator's {} transmission", model.actuator_trntype, [*on_joints, "tendon"]
    )
    driven = model.actuator_trnid[np.isin(model.actuator_trntype, on_joints), 0]
    yield "an actuator on a free joint", model.jnt_type[driven] == "free"


def _of_joints(model: Model) -> _Findings:
    yield "a joint's negative damping", model.dof_damping < 0
    yield from _of_softness(model.dof_solref, model.dof_solimp, "friction")
    for kind, suffix in ("jnt", ""), ("tendon", "_lim"):
        names = "range", "margin", f"solref{suffix}", f"solimp{suffix}"
        limited = model.fields[f"{kind}_limited"].astype(bool)
        ranges, margins, solrefs, solimps = (model.fields[f"{kind}_{x}"][limited] for x in names)
        yield "a limit's margin of over half its range", 2 * margins > ranges[:, 1] - ranges[:, 0]
        yield from _of_softness(solrefs, solimps, "limit")


def _of_softness(solref: np.ndarray, solimp: np.ndarray, suffix: str = "") -> _Findings:
    power = np.maximum(solimp[..., 4], 1)
    yield f"a solref{suffix} that is negative or zero", solref <= 0
    yield f"a fractional power in solimp{suffix}", power % 1
    yield f"a power above {_HIGHEST_POWER} in solimp{suffix}", power > _HIGHEST_POWER


def _of_pairs(original: Any, tree: Tree) -> _Findings:
    """A geom that meets no other may be of any kind."""
    model, pairs = tree.model, list(itertools.islice(list_pairs(tree), MOST_PAIRS + 1))
    boxes = sum(all(model.geom_type[list(pair.geoms)] == "box") for pair in pairs)
    yield (
        f"more than {MOST_PAIRS} pairs of geoms that may meet "
        f"(two boxes count as {_POINTS_OF_TWO_BOXES} pairs)",
        len(pairs) + boxes * (_POINTS_OF_TWO_BOXES - 1) > MOST_PAIRS,
    )
    for pair in pairs:
        geoms = list(pair.geoms)
        first, second = model.geom_type[geoms]
        yield f"{first}-{second} collisions", (first, second) not in COLLIDERS
        yield f'condim="{pair.dimension}"', pair.dimension > 3
        yield "a pair of geoms that are welded together", pair.links[0] == pair.links[1]
        yield from _of_softness(pair.solref, pair.solimp)
        if hasattr(original, "geom_solmix") and not np.ptp(model.geom_priority[geoms]):  # MuJoCo 3
            yield "geoms that differ in solmix", np.ptp(original.geom_solmix[geoms])


def _of_sensors(original: Any, tree: Tree) -> _Findings:
    model = tree.model
    yield from _others("the sensor {}", model.sensor_type, sensors.KINDS)
    yield "a sensor's delay", original.sensor_delay
    yield "a sensor's interval", original.sensor_interval
    for sensor, kind in enumerate(model.sensor_type):
        things = model.sensor_objtype[sensor], model.sensor_reftype[sensor]
        index = model.sensor_objid[sensor]
        if kind.startswith("frame"):
            yield from _others("a frame sensor on a {}", things, [*sensors.FRAMES, "unknown"])
        elif kind in ("force", "torque"):
            yield f"a {kind} sensor on the world", model.site_bodyid[index] == WORLD
            yield f"a spatial tendon's part in a {kind} sensor", _is_strung(model)
        elif kind in ("touch", "contact") and things[0] == "site":
            template = f"a {kind} sensor in a {{}} site"
            yield from _others(template, [model.site_type[index]], contact_sensors.SITES)
        if kind == "contact":
            yield from _of_contact_sensor(tree, sensor)


def _of_contact_sensor(tree: Tree, sensor: int) -> _Findings:
    fields, reduction, slots = contact_sensors.describe(tree, sensor)
    template = f'a contact sensor\'s data="{{}}" with reduce="{reduction}"'
    yield from _others(template, fields, contact_sensors.MATCHED[reduction])
    yield "a contact sensor's num above 1", slots > 1
    gaps = [pair.gap for pair in list_pairs(tree) if contact_sensors.match(tree, sensor, pair)]
    yield "a contact sensor on geoms with a gap", gaps
