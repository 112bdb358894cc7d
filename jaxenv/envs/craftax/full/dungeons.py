"""Making the three floors of rooms and corridors."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take, union
from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.full.landscapes import BLOCK_BITS, ITEM_BITS
from jaxenv.envs.craftax.full.names import SIDE, Item
from jaxenv.envs.craftax.full.state import Land
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once, draws

ROOMS = 8
# Each room begins in one of three by three districts.
_DISTRICT = SIDE // 3
_SMALLEST_ROOM, _LARGEST_ROOM = 5, 9


class Style(NamedTuple):
    """The blocks in the first room, in half of the rooms, and on a tenth of the floor."""

    special: Any = Block.PATH
    fountain: Any = Block.FOUNTAIN
    puddle: Any = Block.PATH


DUNGEON = Style()
SEWERS = Style(Block.ICE_TABLE, Block.WATER, Block.WATER)
VAULT = Style(Block.FIRE_TABLE)


class Plan(NamedTuple):
    """All that is random about a floor. The first six have a row for each room.

    Attributes:
        corner: Its top left cell.
        size: Its rows and columns.
        chest: Where that is, from the corner.
        fountain: Likewise.
        has_fountain: Whether that is there.
        neighbour: The room to which its corridor leads.
        is_rare: For each cell, whether it would have moss or a puddle.
        picks: The rolls for the ladders down and up.
    """

    corner: Place
    size: Place
    chest: Place
    fountain: Place
    has_fountain: jax.Array
    neighbour: jax.Array
    is_rare: jax.Array
    picks: jax.Array

    @classmethod
    def draw(cls, key: jax.Array) -> "Plan":
        few_key, many_key = jax.random.split(key)
        words = computed_once(draws.words(few_key, 12, ROOMS))
        across, down = divmod(draws.distinct(words[0], 9), 3)
        shifts = draws.below(words[1:3], _DISTRICT - _SMALLEST_ROOM)
        sizes = _SMALLEST_ROOM + draws.below(words[3:5], _LARGEST_ROOM - _SMALLEST_ROOM + 1)
        # A corridor leads to an earlier room, or to the last.
        order = np.arange(ROOMS, dtype=np.int32)
        neighbour = draws.below(words[10], order + 1)
        return cls(
            corner=Place(down * _DISTRICT, across * _DISTRICT) + Place(*shifts),
            size=Place(*sizes),
            chest=Place(*1 + draws.below(words[5:7], sizes - 2)),
            fountain=Place(*1 + draws.below(words[7:9], sizes - 2)),
            has_fountain=draws.happens(words[9], 0.5),
            neighbour=jnp.where(neighbour == order, ROOMS - 1, neighbour),
            is_rare=draws.happens(draws.words(many_key, SIDE, SIDE), 0.1),
            picks=draws.fraction(words[11, :2]),
        )


def generate(style: Style, plan: Plan) -> Land:
    """A room may reach past the map's edge, or into an earlier room and over its chest."""
    everywhere = cells.everywhere(SIDE)
    parts = plan.corner, plan.size, plan.chest, plan.fountain, plan.has_fountain
    laid_out = jax.vmap(_lay_out)(*parts, take(plan.corner, plan.neighbour))
    rooms, corridors, torches, chests, fountains = computed_once(laid_out)
    chest = fountain = jnp.zeros_like(everywhere)
    for i in range(ROOMS):
        chest, fountain = chest & ~rooms[i] | chests[i], fountain & ~rooms[i] | fountains[i]
    hollow, torch = (union(each) & everywhere for each in (rooms | corridors, torches))
    rare, wall = cells.where(plan.is_rare), cells.widen(hollow) | cells.heighten(hollow)

    blocks = Grid.empty(SIDE, BLOCK_BITS)
    for where, block in (
        *((everywhere, Block.DARKNESS), (wall, Block.WALL), (wall & rare, Block.WALL_MOSS)),
        *((hollow, Block.PATH), (chest, Block.CHEST), (fountain, style.fountain)),
        (cells.one(SIDE, plan.corner[0] + Place(2, 2)), style.special),
    ):
        blocks = blocks.put(where & everywhere, block)
    blocks = blocks.put(blocks.cells_of(Block.PATH) & rare & ~torch, style.puddle)

    down, up = (cells.draw(blocks.cells_of(Block.PATH), pick)[0] for pick in plan.picks)
    items = Grid.empty(SIDE, ITEM_BITS).put(torch, Item.TORCH)
    items = items.put(cells.one(SIDE, down), Item.LADDER_DOWN).put(
        cells.one(SIDE, up), Item.LADDER_UP
    )
    return Land(blocks, items, Grid(everywhere[None]), down, up)


def _lay_out(
    first: Place,
    size: Place,
    chest: Place,
    fountain: Place,
    has_fountain: jax.Array,
    neighbour: Place,
) -> tuple[cells.Cells, ...]:
    """Return the cells of one room, and of its corridor, torches, chest and fountain."""
    last, bend = first + size - Place(1, 1), Place(first.row, neighbour.column)
    corners = (Place(each.row, other.column) for each in (first, last) for other in (first, last))
    return (
        cells.box(SIDE, first, last),
        cells.box(SIDE, first, bend) | cells.box(SIDE, bend, neighbour),
        union(cells.one(SIDE, each) for each in corners),
        cells.one(SIDE, first + chest),
        cells.one(SIDE, first + fountain, has_fountain),
    )
