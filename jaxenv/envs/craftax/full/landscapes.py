"""Making the six floors that noise shapes: lakes, mountains with caves and ores, and woods."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.full.names import SIDE, Item
from jaxenv.envs.craftax.full.state import Land
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.land import Seeds, first_that_holds
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.noise import perlin
from jaxenv.ops import computed_once

MIDDLE = SIDE // 2
BLOCK_BITS, ITEM_BITS = 6, 2
# A torch lights the cells that are up to this square of a distance away.
TORCH_REACH = 20
# The lattices of the noise for water, mountains, tunnels and woods.
_LATTICES = (4, 4), (4, 4), (7, 25), (13, 13)
_ORES = Block.COAL, Block.IRON, Block.DIAMOND, Block.SAPPHIRE, Block.RUBY
_FROM_THE_MIDDLE = np.hypot(*(np.indices((SIDE, SIDE)) - MIDDLE)).astype(np.float32)


class Style(NamedTuple):
    """How one floor differs from the others.

    Attributes:
        ground: What the lowland is made of. The next five are likewise blocks.
        trees: What grows on the ground.
        tree_chances: That a cell of a wood has one of the first so many of those.
        ores: What the rock may hold, each of which is tried in turn.
        ore_chances: The chance of each.
        sea_level: The height of the water's noise above which there is sea.
        wood_level: Likewise for woods.
        clearing: The distance from the middle up to which mountains are lowered.
        rise: One more than how far they are raised beyond it, at most.
        is_lit: Whether it has light everywhere.
        has_ladders: Whether it has one down, and whether it has one up.
        middle: The block in the middle.
        landing: The block on which ladders end.
    """

    ground: Any
    sea: Any = Block.WATER
    coast: Any = Block.SAND
    rock: Any = Block.STONE
    cave: Any = Block.STONE
    pool: Any = Block.LAVA
    trees: Any = (Block.TREE,) * 3
    tree_chances: Any = (0.2,) * 3
    ores: Any = _ORES
    ore_chances: Any = (0.0,) * 5
    sea_level: Any = 0.7
    wood_level: Any = 0.5
    clearing: Any = 5.0
    rise: Any = 1.0
    is_lit: Any = False
    has_ladders: Any = (True, True)
    middle: Any = Block.PATH
    landing: Any = Block.PATH


OVERWORLD = Style(
    ground=Block.GRASS,
    cave=Block.PATH,
    ore_chances=(0.03, 0.02, 0.001, 0.0, 0.0),
    is_lit=True,
    has_ladders=(True, False),
    middle=Block.GRASS,
)
GNOMISH_MINES = Style(
    ground=Block.PATH,
    coast=Block.PATH,
    trees=(Block.STALAGMITE,) * 3,
    ore_chances=(0.04, 0.02, 0.005, 0.0025, 0.0025),
    clearing=17.0,
    rise=1.5,
)
TROLL_MINES = GNOMISH_MINES._replace(ore_chances=(0.04, 0.03, 0.01, 0.01, 0.01))
FIRE_REALM = Style(
    ground=Block.FIRE_GRASS,
    sea=Block.LAVA,
    trees=(Block.FIRE_TREE,) * 3,
    ore_chances=(0.05, 0.0, 0.0, 0.0, 0.025),
    sea_level=0.5,
    is_lit=True,
    middle=Block.FIRE_GRASS,
    landing=Block.FIRE_GRASS,
)
ICE_REALM = Style(
    ground=Block.ICE_GRASS,
    pool=Block.WATER,
    trees=(Block.ICE_SHRUB,) * 3,
    tree_chances=(0.6,) * 3,
    ore_chances=(0.0, 0.0, 0.005, 0.02, 0.0),
    sea_level=0.5,
    clearing=17.0,
    rise=1.5,
    middle=Block.ICE_GRASS,
    landing=Block.ICE_GRASS,
)
GRAVEYARD = Style(
    *(Block.PATH, Block.PATH, Block.PATH, Block.WALL, Block.WALL, Block.WALL),
    trees=(Block.GRAVE2, Block.GRAVE3, Block.GRAVE),
    tree_chances=(0.05 * 0.333, 0.05 * 0.6665, 0.05),
    ores=(Block.WALL_MOSS,) * 5,
    ore_chances=(0.1, 0.0, 0.0, 0.0, 0.0),
    wood_level=-1.0,
    clearing=10.0,
    rise=10.0,
    has_ladders=(False, False),
    middle=Block.NECROMANCER,
)


def draw_seeds(key: jax.Array) -> Seeds:
    """Its three picks are for a stone that may become a diamond, and for the two ladders."""
    return Seeds.draw(key, _LATTICES, SIDE, picks=3)


def generate(style: Style, seeds: Seeds, has_a_diamond: Any = False) -> Land:
    blocks, is_pool = _shape(style, seeds)
    grid = computed_once(Grid.of(computed_once(blocks), BLOCK_BITS))
    # As in the original, a floor that has no stone gets one in its top left corner.
    stone, _ = cells.draw(grid.cells_of(Block.STONE), seeds.picks[0])
    grid = grid.put(cells.one(SIDE, stone), jnp.where(has_a_diamond, Block.DIAMOND, Block.STONE))
    down, up = (cells.draw(grid.cells_of(style.landing), pick)[0] for pick in seeds.picks[1:])
    items = Grid.empty(SIDE, ITEM_BITS)
    for place, item, exists in zip(
        (down, up), (Item.LADDER_DOWN, Item.LADDER_UP), style.has_ladders, strict=True
    ):
        items = items.put(cells.one(SIDE, place, exists), item)

    glow = cells.widen(cells.heighten(cells.where(is_pool & (style.pool == Block.LAVA))))
    light = glow | cells.disc(SIDE, jax.tree.map(_centre_the_light, up), TORCH_REACH)
    return Land(
        grid, items, Grid(jnp.where(style.is_lit, cells.everywhere(SIDE), light)[None]), down, up
    )


def _shape(style: Style, seeds: Seeds) -> tuple[jax.Array, jax.Array]:
    """Return the blocks, and which of them are pools within mountains."""
    water, mountain, tunnels, woods = (perlin(turns, SIDE) for turns in seeds.turns)
    water += np.minimum(_FROM_THE_MIDDLE / 5, 1) - 1
    mountain += 0.05 + jnp.minimum(_FROM_THE_MIDDLE / jnp.float32(style.clearing), style.rise) - 1

    ores, below = [], jnp.float32(0)
    for ore, chance in zip(style.ores, style.ore_chances, strict=True):
        below += (1 - below) * chance
        ores.append((seeds.rolls < below, ore))
    is_deep = mountain > 0.85
    is_hollow = (tunnels > 0.8) | (tunnels.T > 0.8) | (is_deep & (water > 0.4))
    highland = first_that_holds(
        (is_hollow & (style.cave != style.rock), style.cave), *ores, otherwise=style.rock
    )

    lowland = first_that_holds(
        (water > style.sea_level, style.sea), (water > 0.6, style.coast), otherwise=style.ground
    )
    is_wood = (lowland == style.ground) & (woods > style.wood_level)
    trees = zip(style.tree_chances, style.trees, strict=True)
    is_pool = is_deep & (woods > 0.7)
    return first_that_holds(
        (_FROM_THE_MIDDLE == 0, style.middle),
        (is_pool, style.pool),
        (mountain > 0.7, highland),
        *((is_wood & (seeds.rolls < chance), tree) for chance, tree in trees),
        otherwise=lowland,
    ), is_pool


def _centre_the_light(ladder: jax.Array) -> jax.Array:
    """The original keeps a ladder's light on the map, but moves it across from the top or left."""
    return jnp.where(ladder < 4, SIDE - 5, jnp.minimum(ladder, SIDE - 5))
