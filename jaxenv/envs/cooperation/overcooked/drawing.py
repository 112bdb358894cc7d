"""A kitchen's picture."""

import jax
import jax.numpy as jnp

from jaxenv.envs.cooperation.overcooked.cells import has, read
from jaxenv.render import Canvas, colours

_SOUP = 196, 132, 28


def draw(cells: jax.Array, facing: jax.Array, cook_time: int) -> jax.Array:
    """Draw the first cook's view, by x and y, and the cooks' directions as rows of x and y."""
    width, height = cells.shape
    scale = max(160 // max(width, height), 24)
    canvas = Canvas.blank(height * scale, width * scale, x=(0, width), y=(0, height))
    word = canvas.per_cell(cells.T)
    # All cells are drawn at once, each around its own centre.
    canvas = canvas.replace(x=canvas.x % 1 - 0.5, y=canvas.y % 1 - 0.5)
    centre = 0.0, 0.0

    is_furniture = has(word, "pot", "counter", "onions", "dishes", "serving")
    canvas = canvas.rectangle(centre, (0.96, 0.96), colours.BROWN, is_furniture)
    canvas = canvas.rectangle(centre, (0.7, 0.7), colours.GREEN, has(word, "serving"))
    canvas = canvas.disc(centre, 0.42, colours.DARK, has(word, "pot"))
    for (dx, dy), whose, colour in zip(
        facing, ("own_place", "other_place"), (colours.BLUE, colours.TEAL), strict=True
    ):
        canvas = canvas.disc(centre, 0.36, colour, has(word, whose))
        nose = 0.36 * jnp.float32(dx), 0.36 * jnp.float32(dy)
        canvas = canvas.disc(nose, 0.13, colours.BLACK, has(word, whose))

    is_plated = has(word, "done") & ~has(word, "pot")
    canvas = canvas.disc(centre, 0.26, colours.WHITE, has(word, "dish") | is_plated)
    canvas = canvas.disc(centre, 0.17, colours.YELLOW, has(word, "onion"))
    canvas = canvas.disc(centre, 0.19, _SOUP, is_plated)
    canvas = canvas.disc(centre, 0.34, _SOUP, has(word, "pot") & has(word, "onions_in_soup"))
    onions = read(word, "onions_in_pot") + read(word, "onions_in_soup")
    for number, (x, y) in enumerate([(0.0, -0.18), (-0.18, 0.13), (0.18, 0.13)]):
        canvas = canvas.disc((x, y), 0.17, colours.WHITE, has(word, "dishes"))
        is_there = has(word, "onions") | (has(word, "pot") & (onions > number))
        canvas = canvas.disc((x, y), 0.14, colours.YELLOW, is_there)
        canvas = canvas.disc((x / 2, y / 2), 0.06, colours.YELLOW, is_plated & (onions > number))
    left = jnp.float32(read(word, "time_left")) / cook_time
    is_cooking = has(word, "time_left")
    return canvas.rectangle((0.0, 0.4), (0.9 * left, 0.14), colours.RED, is_cooking).picture()
