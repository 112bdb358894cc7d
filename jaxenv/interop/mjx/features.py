"""The features of a model that MJX accepts, and then leaves out without a word."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

# Fields of MuJoCo's model that MJX takes to be zero, with the names that MJCF has for them.
_ASSUMED_ZERO = {
    "actuator_actearly": "an actuator's actearly",
    "actuator_armature": "an actuator's armature",
    "actuator_damping": "an actuator's damping",
    "actuator_dampingpoly": "an actuator's damping",
    "actuator_delay": "an actuator's delay",
    "dof_dampingpoly": "a joint's polynomial damping",
    "geom_adhesion": "a geom's adhesion",
    "geom_surfacevel": "a geom's surfacevel",
    "jnt_stiffnesspoly": "a joint's polynomial stiffness",
    "nplugin": "a plugin",
    "pair_adhesion": "a pair's adhesion",
    "tendon_dampingpoly": "a tendon's polynomial damping",
    "tendon_stiffnesspoly": "a tendon's polynomial stiffness",
}
_UNSEEN_BY_RAYS = (
    mujoco.mjtGeom.mjGEOM_CYLINDER,
    mujoco.mjtGeom.mjGEOM_HFIELD,
    mujoco.mjtGeom.mjGEOM_SDF,
)


def ignored(model: mujoco.MjModel, readings: tuple[str, ...]) -> list[str]:
    """Return the name of each feature without which the motion or these readings would be wrong."""
    found = list(_of_motion(model))
    if "sensordata" in readings:
        found += _of_sensors(model)
    for name in {"cfrc_ext", "cfrc_int"} & set(readings):
        found.append(
            (f"a spatial tendon's part in the reading {name}", _has_spatial_tendons(model))
        )
    if "qfrc_fluid" in readings:
        found.append(("the reading qfrc_fluid", True))
    return sorted({name for name, values in found if np.any(values)})


def _of_motion(model: mujoco.MjModel) -> Iterator[tuple[str, Any]]:
    option = model.opt
    for field, name in _ASSUMED_ZERO.items():
        yield name, getattr(model, field, 0)  # An older MuJoCo lacks some.
    is_in_a_fluid = option.density or option.viscosity
    yield 'a geom\'s fluidshape="ellipsoid"', is_in_a_fluid and model.geom_fluid[:, 0]
    yield "the option actuatorgroupdisable", option.disableactuator
    yield "the option noslip_iterations", option.noslip_iterations
    yield "the flag sleep", option.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP)


def _of_sensors(model: mujoco.MjModel) -> Iterator[tuple[str, Any]]:
    def kind(name: str) -> np.ndarray:
        return model.sensor_type == int(getattr(mujoco.mjtSensor, f"mjSENS_{name}"))

    yield "a sensor's delay", model.sensor_delay
    yield "a sensor's interval", model.sensor_interval
    yield "a tactile sensor", kind("TACTILE")
    yield (
        "a spatial tendon's part in a force or torque sensor",
        _has_spatial_tendons(model) and kind("FORCE") | kind("TORQUE"),
    )

    rays = kind("RANGEFINDER")
    is_from_a_camera = model.sensor_objtype == int(mujoco.mjtObj.mjOBJ_CAMERA)
    yield "a rangefinder on a camera", rays & is_from_a_camera
    yield "a rangefinder's data other than dist", model.sensor_intprm[rays, 0] != 1
    for shape in _UNSEEN_BY_RAYS:
        name = shape.name.removeprefix("mjGEOM_").lower()
        yield f"a rangefinder that sees a {name}", rays.any() and model.geom_type == int(shape)

    cameras = model.sensor_refid[kind("CAMPROJECTION")]
    yield "a camprojection by an orthographic camera", model.cam_projection[cameras]
    if hasattr(model, "cam_distortion"):
        yield "a camprojection by a camera with distortion", model.cam_distortion[cameras]


def _has_spatial_tendons(model: mujoco.MjModel) -> bool:
    return bool(np.any(model.wrap_type != int(mujoco.mjtWrap.mjWRAP_JOINT)))
