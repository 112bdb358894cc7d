"""Canvases for pictures that are made of square cells."""

from typing import Any

from jaxenv.render import colours
from jaxenv.render.canvas import Canvas


def grid_canvas(rows: int, columns: int, scale: int, colour: Any = colours.WHITE) -> Canvas:
    """Return a canvas whose unit is one cell, of `scale` pixels a side."""
    return Canvas.blank(rows * scale, columns * scale, x=(0, columns), y=(0, rows), colour=colour)


def within_cells(canvas: Canvas) -> Canvas:
    """Put (0, 0) at the middle of each pixel's own cell, so that one shape is drawn in all."""
    return canvas.replace(x=canvas.x % 1 - 0.5, y=canvas.y % 1 - 0.5)
