"""A kitchen's picture."""

import jax
import jax.numpy as jnp

from jaxenv.envs.cooperation.overcooked import cells
from jaxenv.render import colours
from jaxenv.render.grids import grid_canvas, within_cells

_SOUP = 196, 132, 28


def draw(view: jax.Array, headings: jax.Array, cook_time: int) -> jax.Array:
    """Draw the first cook's view, by x and y, and the cooks' headings as rows of x and y."""
    width, height = view.shape
    scale = max(160 // max(width, height), 24)
    canvas = grid_canvas(height, width, scale)
    code = canvas.per_cell(view.T)
    canvas, centre = within_cells(canvas), (0.0, 0.0)
    kind, onions = code & cells.KIND, (code & cells.ONIONS) // cells.ONION
    is_pot, is_soup = kind == cells.POT, code & cells.SOUP != 0

    is_furniture = (kind > cells.FLOOR) & (kind < cells.OWN_COOK)
    canvas = canvas.rectangle(centre, (0.96, 0.96), colours.BROWN, is_furniture)
    canvas = canvas.rectangle(centre, (0.7, 0.7), colours.GREEN, kind == cells.HATCH)
    canvas = canvas.disc(centre, 0.42, colours.DARK, is_pot)
    for cook, colour in enumerate([colours.BLUE, colours.TEAL]):
        is_here = kind == cells.OWN_COOK + cook
        canvas = canvas.disc(centre, 0.36, colour, is_here)
        canvas = canvas.disc(0.36 * jnp.float32(headings[cook]), 0.13, colours.BLACK, is_here)

    is_plated = is_soup & ~is_pot
    canvas = canvas.disc(centre, 0.26, colours.WHITE, (code & cells.DISH != 0) | is_plated)
    canvas = canvas.disc(centre, 0.17, colours.YELLOW, (onions > 0) & ~is_pot)
    canvas = canvas.disc(centre, jnp.where(is_pot, 0.34, 0.19), _SOUP, is_soup)
    for number, (x, y) in enumerate([(0.0, -0.18), (-0.18, 0.13), (0.18, 0.13)]):
        canvas = canvas.disc((x, y), 0.17, colours.WHITE, kind == cells.DISH_PILE)
        is_there = (kind == cells.ONION_PILE) | (is_pot & (onions > number))
        canvas = canvas.disc((x, y), 0.14, colours.YELLOW, is_there)
        canvas = canvas.disc((x / 2, y / 2), 0.06, colours.YELLOW, is_plated & (onions > number))
    time_left = jnp.float32(code // cells.TICK) / cook_time
    is_cooking = is_pot & (time_left > 0)
    return canvas.rectangle((0.0, 0.4), (0.9 * time_left, 0.14), colours.RED, is_cooking).picture()
