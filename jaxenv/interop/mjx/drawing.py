"""A sketch of a model from the side, by a camera that follows its centre of mass."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenv.render import Canvas, colours

POSING = "mocap_pos", "mocap_quat"
NEEDED = "geom_xpos", "geom_xmat", "subtree_com"
_PIXELS = 128
# How far up the picture a point rises for each metre of its y.
_RISE = 0.3
_LONG = int(mujoco.mjtGeom.mjGEOM_CAPSULE), int(mujoco.mjtGeom.mjGEOM_CYLINDER)
_PALETTE = colours.ORANGE, colours.TEAL, colours.BLUE, colours.GREEN, colours.PURPLE


def picture(
    model: mujoco.MjModel, geom_xpos: jax.Array, geom_xmat: jax.Array, subtree_com: jax.Array
) -> jax.Array:
    """Capsules and cylinders are drawn as thick lines, and other shapes as their bounding balls."""
    x, y, z = subtree_com[0]
    reach = 1.3 * _radius(model)
    canvas = Canvas.blank(_PIXELS, _PIXELS, x=(x - reach, x + reach), y=(z + reach, z - reach))
    if (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).any():
        is_floor, is_marked = canvas.y < _RISE * reach, canvas.x % 1 < 0.5
        canvas = canvas.fill(is_floor & is_marked, colours.LIGHT)

    def seen(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        return point[0], point[2] + _RISE * (point[1] - y)

    for geom in np.flatnonzero(model.geom_rbound):
        is_long = model.geom_type[geom] in _LONG
        radius, half = model.geom_size[geom, :2] if is_long else (model.geom_rbound[geom], 0)
        centre, along = geom_xpos[geom], float(half) * jnp.reshape(geom_xmat[geom], (3, 3))[:, 2]
        colour = _PALETTE[(model.geom_bodyid[geom] - 1) % len(_PALETTE)]
        canvas = canvas.line(seen(centre - along), seen(centre + along), 2 * float(radius), colour)
    return canvas.picture()


def _radius(model: mujoco.MjModel) -> float:
    """Return how far the moving parts reach from their centre of mass at rest."""
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    reaches = np.linalg.norm(data.geom_xpos - data.subtree_com[0], axis=1) + model.geom_rbound
    return float(reaches[model.geom_bodyid > 0].max(initial=0.1))
