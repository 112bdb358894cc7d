"""Sketches of bodies. The camera follows those that travel, over marks that stay put."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.physics.model import Model
from jaxenv.render import Canvas, colours

NEEDED = "geom_xpos", "geom_xmat", "xpos", "subtree_com"
Placed = dict[str, jax.Array]
"""The `NEEDED` readings."""

_PIXELS = 128
# How far up the picture a point in space rises for each metre of its y.
_RISE = 0.3
_LIMBS = colours.ORANGE, colours.TEAL, colours.TEAL, colours.TEAL, *[colours.BLUE] * 3
_BODIES = colours.ORANGE, colours.TEAL, colours.BLUE, colours.GREEN, colours.PURPLE


def in_space(model: Model, placed: Placed, at_rest: Placed) -> jax.Array:
    """A model from the side and a little above, around its centre of mass."""
    x, y, z = placed["subtree_com"][0]
    distances = jnp.linalg.norm(at_rest["geom_xpos"] - at_rest["subtree_com"][:1], axis=1)
    reach = 1.3 * jnp.max(distances + model.geom_rbound, where=model.geom_bodyid > 0, initial=0.1)
    canvas = view(x, z, reach)
    if (model.geom_type == "plane").any():
        horizon = (_RISE * reach).astype(canvas.y.dtype)
        canvas = canvas.fill((canvas.y < horizon) & (canvas.x % 1 < 0.5), colours.LIGHT)

    def project(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        return point[0], point[2] + _RISE * (point[1] - y)

    geoms = np.flatnonzero(model.geom_rbound)
    return _with_geoms(canvas, model, placed, geoms, project, _BODIES)


def on_the_floor(model: Model, placed: Placed) -> jax.Array:
    x, _, height = placed["xpos"][1]
    canvas = view(x, jnp.maximum(0.9, height - 0.6), 1.15)
    is_floor, is_marked = canvas.y < 0, canvas.x % 1 < 0.5
    canvas = canvas.fill(is_floor, colours.LIGHT).fill(is_floor & is_marked, colours.GREY)
    return with_links(canvas, model, placed, up=2)


def in_water(model: Model, placed: Placed) -> jax.Array:
    x, y, _ = placed["xpos"][1]
    canvas = view(x, y, 2.2)
    is_marked = (canvas.x % 2 < 1) ^ (canvas.y % 2 < 1)
    return with_links(canvas.fill(is_marked, colours.SKY), model, placed, up=1)


def on_a_rail(model: Model, placed: Placed, height: float) -> jax.Array:
    canvas = view(placed["xpos"][1, 0], height / 3, height + 0.1)
    canvas = canvas.line((-1, 0), (1, 0), 0.04, colours.GREY)
    for mark in -1, -0.5, 0, 0.5, 1:
        canvas = canvas.line((mark, -0.15), (mark, 0), 0.03, colours.GREY)
    return with_links(canvas, model, placed, up=2)


def on_a_table(model: Model, placed: Placed) -> jax.Array:
    canvas = view(0, 0, 0.25).disc((0, 0), 0.21, colours.LIGHT)
    return with_links(canvas, model, placed, 1, (colours.TEAL, colours.BLUE, colours.RED))


def view(x: Any, y: Any, reach: Any) -> Canvas:
    return Canvas.blank(_PIXELS, _PIXELS, x=(x - reach, x + reach), y=(y + reach, y - reach))


def with_target(canvas: Canvas, place: Any, radius: Any) -> Canvas:
    return canvas.disc(place, radius, colours.RED)


def with_links(
    canvas: Canvas, model: Model, placed: Placed, up: int, palette: Sequence[Any] = _LIMBS
) -> jax.Array:
    """Draw what moves, with the world's x to the right and its axis `up` upward."""
    geoms = np.flatnonzero(model.body_links[model.geom_bodyid])
    return _with_geoms(canvas, model, placed, geoms, lambda point: (point[0], point[up]), palette)


def _with_geoms(
    canvas: Canvas,
    model: Model,
    placed: Placed,
    geoms: np.ndarray,
    project: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    palette: Sequence[Any],
) -> jax.Array:
    for geom in geoms:
        axis, half, radius = _as_capsule(model, geom)
        centre, along = placed["geom_xpos"][geom], half * placed["geom_xmat"][geom][:, axis]
        colour = palette[(model.body_links[model.geom_bodyid[geom]] - 1) % len(palette)]
        canvas = canvas.line(project(centre - along), project(centre + along), 2 * radius, colour)
    return canvas.picture()


def _as_capsule(model: Model, geom: int) -> tuple[int, float, float]:
    """Return the axis, half length and radius of a thick line that is much like a geom."""
    kind, size = model.geom_type[geom], model.geom_size[geom].tolist()
    if kind in ("capsule", "cylinder"):
        return 2, size[1] if kind == "capsule" else max(size[1] - size[0], 0), size[0]
    if kind in ("box", "ellipsoid", "mesh"):
        radius = (sum(size) - max(size)) / 2
        return size.index(max(size)), max(size) - radius, radius
    return 2, 0.0, float(model.geom_rbound[geom])
