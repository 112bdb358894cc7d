"""Scaling a model's masses, friction, damping and strength, and setting its gravity."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

# What each factor has one of, by its name here and by that of its count in MuJoCo's model.
PARTS = {
    "mass_scale": ("bodies", "nbody"),
    "friction_scale": ("geoms", "ngeom"),
    "damping_scale": ("degrees of freedom", "nv"),
    "gear_scale": ("actuators", "nu"),
}
# The parameters of an actuator's gain or bias that its force is proportional to. A muscle's are
# its peak force, and the scale from which that follows if it is not given.
_OF_A_MUSCLE, _OF_OTHERS = (2, 3), (0, 1, 2)


def scaled(
    model: mjx.Model,
    mass_scale: jax.Array,
    friction_scale: jax.Array,
    damping_scale: jax.Array,
    gear_scale: jax.Array,
) -> mjx.Model:
    """Return the model with these factors, each of which has one number for each part."""
    of_pairs = jnp.maximum(friction_scale[model.pair_geom1], friction_scale[model.pair_geom2])
    gain_is_muscle, bias_is_muscle = muscles(model)
    return model.replace(
        body_mass=mass_scale * model.body_mass,
        body_inertia=mass_scale[:, None] * model.body_inertia,
        geom_friction=_friction(friction_scale[:, None] * model.geom_friction),
        pair_friction=_friction(of_pairs[:, None] * model.pair_friction),
        dof_damping=damping_scale * model.dof_damping,
        # The gear also scales the length that an actuator measures, and so a servo's target.
        actuator_gainprm=_stronger(model.actuator_gainprm, gain_is_muscle, gear_scale),
        actuator_biasprm=_stronger(model.actuator_biasprm, bias_is_muscle, gear_scale),
        actuator_forcerange=jnp.sort(gear_scale[:, None] * model.actuator_forcerange),
    )


def with_gravity(model: mjx.Model, strength: Any) -> mjx.Model:
    """Return the model with gravity of this strength, in the direction of its own or else down."""
    own = model.opt.gravity
    down = own / np.linalg.norm(own) if own.any() else np.array([0, 0, -1], own.dtype)
    return model.tree_replace({"opt.gravity": jnp.asarray(strength, own.dtype) * down})


def muscles(model: mujoco.MjModel | mjx.Model) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each actuator's gain, and whether its bias, is a muscle's."""
    return (
        model.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_MUSCLE),
        model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_MUSCLE),
    )


def _friction(coefficients: jax.Array) -> jax.Array:
    """MuJoCo gives every contact a little friction, without which its stiffness is infinite."""
    return jnp.maximum(coefficients, mujoco.mjMINMU)


def _stronger(parameters: np.ndarray, is_muscle: np.ndarray, factors: jax.Array) -> jax.Array:
    places = np.arange(parameters.shape[1])
    scales = np.where(
        is_muscle[:, None], np.isin(places, _OF_A_MUSCLE), np.isin(places, _OF_OTHERS)
    )
    return jnp.where(scales, factors[:, None] * parameters, parameters)
