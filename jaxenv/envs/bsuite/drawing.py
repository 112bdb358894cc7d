"""What the pictures of these tasks share."""

from typing import Any

import jax.numpy as jnp

from jaxenv.render import Canvas, colours
from jaxenv.render.grids import grid_canvas


def board(rows: int, columns: int, colour: Any) -> Canvas:
    """Return a canvas of unit squares, in one colour or in one for each."""
    scale = max(4, 180 // max(rows, columns))
    canvas = grid_canvas(rows, columns, scale)
    return canvas.cells(jnp.broadcast_to(jnp.asarray(colour), (rows, columns, 3)), gap=0.06)


def track(progress: Any) -> Canvas:
    """Return a canvas of 96 by 192 pixels, with a marker at `progress`, from 0 to 1."""
    start, marker, end = ((16 + 160 * fraction, 80) for fraction in (0, progress, 1))
    return (
        Canvas.blank(96, 192)
        .line(start, end, 4, colours.LIGHT)
        .line(start, marker, 4, colours.GREY)
        .disc(marker, 7, colours.RED)
    )
