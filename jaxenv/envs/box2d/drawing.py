"""The lander's picture."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.envs.box2d.bodies import SHAPES
from jaxenv.envs.box2d.world import EDGE_WIDTH, VERTICES, World
from jaxenv.ops import sin_cos
from jaxenv.render import Canvas, colours

_ROWS, _COLUMNS = 128, 192
_FLAGS = 4, 6  # The vertices at the ends of the pad.


def draw(world: World, throttles: jax.Array, width: float, height: float) -> jax.Array:
    canvas = Canvas.blank(_ROWS, _COLUMNS, x=(0, width), y=(height, 0), colour=colours.BLACK)
    places = jnp.arange(VERTICES, dtype=jnp.float32) * EDGE_WIDTH
    surface = jnp.interp(canvas.x[0], places, jnp.float32(world.heights))
    canvas = canvas.shape(canvas.y - surface[None], colours.LIGHT)
    for vertex in _FLAGS:
        x, y = places[vertex], world.heights[vertex]
        canvas = canvas.line((x, y), (x, y + 1.6), 0.1, colours.WHITE)
        canvas = canvas.rectangle((x + 0.35, y + 1.45), (0.7, 0.35), colours.YELLOW)

    def place(body: int, right: Any, up: Any) -> tuple[jax.Array, jax.Array]:
        (x, y, _), (sin, cos) = world.poses[body], sin_cos(world.poses[body, 2])
        return x + right * cos - up * sin, y + right * sin + up * cos

    main, side = throttles
    canvas = canvas.line(
        place(0, 0, -0.5), place(0, 0, -0.5 - main), 0.35, colours.ORANGE, main > 0
    )
    canvas = canvas.line(place(0, 0, 0.35), place(0, -1.1 * side, 0.35), 0.2, colours.ORANGE)
    for body, shape in enumerate(SHAPES):
        x, y, angle = jnp.float32(world.poses[body])
        sin, cos = sin_cos(angle)
        right, up = (
            (canvas.x - x) * cos + (canvas.y - y) * sin,
            (canvas.y - y) * cos - (canvas.x - x) * sin,
        )
        sides = zip(shape.corners, shape.normals, strict=True)
        beyond = [right * normal[0] + up * normal[1] - corner @ normal for corner, normal in sides]
        canvas = canvas.shape(jnp.stack(beyond).max(axis=0), colours.PURPLE)
    return canvas.picture()
