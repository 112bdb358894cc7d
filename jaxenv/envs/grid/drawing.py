"""A grid world from above."""

import jax
import jax.numpy as jnp

from jaxenv.envs.grid.world import DOOR, GOAL, KEY, LAVA, LOCKED, OPEN, WALL, Cell, Pose
from jaxenv.render import Canvas, colours
from jaxenv.render.grids import within_cells

_PIXELS = 160
_SMALLEST_CELL = 4


def picture(cells: Cell, pose: Pose, held: Cell, seen: jax.Array) -> jax.Array:
    """Draw `cells[y, x]`, with those that are `seen[column, row]` in the agent's view lit up."""
    size = len(cells.kind)
    pixels = size * max(_SMALLEST_CELL, _PIXELS // size)
    canvas = Canvas.blank(pixels, pixels, x=(0, size), y=(0, size), colour=colours.BLACK)
    y, x = jnp.indices((size, size), jnp.int32)
    cell = Cell(*map(canvas.per_cell, cells))
    tiles = within_cells(canvas)
    is_lit = canvas.per_cell(_lit(pose, seen, x, y))
    tiles = _draw_cells(tiles, cell).fill(jnp.where(is_lit, 0.22, 0), colours.SKY)

    right, ahead = pose.relative(canvas.x - 0.5, canvas.y - 0.5)
    arrow = jnp.maximum(-0.32 - ahead, 0.9 * jnp.abs(right) + 0.44 * (ahead - 0.42))
    return (
        canvas.replace(rgb=tiles.rgb)
        .shape(arrow, colours.RED)
        .disc(
            (jnp.float32(pose.x) + 0.5, jnp.float32(pose.y) + 0.5),
            0.14,
            colours.YELLOW,
            held.is_a(KEY),
        )
        .picture()
    )


def _lit(pose: Pose, seen: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    right, ahead = pose.relative(x, y)
    column, row = right + len(seen) // 2, len(seen) - 1 - ahead
    inside = jnp.clip(column, 0, len(seen) - 1), jnp.clip(row, 0, len(seen) - 1)
    return seen[inside] & (column == inside[0]) & (row == inside[1])


def _draw_cells(tiles: Canvas, cell: Cell) -> Canvas:
    middle, whole, inset = (0, 0), (2, 2), (0.92, 0.92)
    lava, door, key = cell.is_a(LAVA), cell.is_a(DOOR), cell.is_a(KEY)
    ripples = jnp.abs((tiles.y + 0.06 * jnp.sin(4 * jnp.pi * tiles.x)) % (1 / 3) - 1 / 6) - 0.04
    return (
        tiles.rectangle(middle, inset, colours.DARK)
        .rectangle(middle, whole, colours.GREY, cell.is_a(WALL))
        .rectangle(middle, inset, colours.GREEN, cell.is_a(GOAL))
        .rectangle(middle, whole, colours.ORANGE, lava)
        .shape(ripples, colours.RED, lava)
        .rectangle(middle, whole, colours.YELLOW, door)
        .rectangle(middle, (2, 0.76), colours.DARK, door & (cell.status == OPEN))
        .disc(middle, 0.14, colours.BLACK, cell.status == LOCKED)
        .disc((0, -0.2), 0.2, colours.YELLOW, key)
        .disc((0, -0.2), 0.08, colours.DARK, key)
        .rectangle((0, 0.18), (0.12, 0.44), colours.YELLOW, key)
        .rectangle((0.12, 0.28), (0.2, 0.14), colours.YELLOW, key)
    )
