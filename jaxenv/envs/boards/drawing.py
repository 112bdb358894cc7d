"""Pictures of boards. All cells are drawn at once, each around its own centre."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.render import Canvas, colours
from jaxenv.render.grids import grid_canvas, within_cells

WOOD = 222, 184, 122
CENTRE = 0.0, 0.0


def by_cell(stones: jax.Array, colour: Any) -> tuple[Canvas, jax.Array]:
    """Return a canvas with (0, 0) at each cell's centre, and for each pixel its cell's stones."""
    rows, columns = stones.shape[:2]
    scale = max(160 // max(rows, columns), 12)
    canvas = grid_canvas(rows, columns, scale, colour)
    return within_cells(canvas), canvas.per_cell(stones)


def ruled(canvas: Canvas, offset: float, colour: Any) -> Canvas:
    """Draw lines across and down, at an offset from the centres."""
    distance = jnp.minimum(abs(abs(canvas.x) - offset), abs(abs(canvas.y) - offset))
    return canvas.shape(distance - 0.025, colour)


def with_stones(
    canvas: Canvas, stones: jax.Array, first: Any = colours.BLACK, second: Any = colours.WHITE
) -> jax.Array:
    canvas = canvas.disc(CENTRE, 0.43, first, stones[..., 0])
    return canvas.disc(CENTRE, 0.43, second, stones[..., 1]).picture()
