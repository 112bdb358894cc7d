"""Making a world: lakes with beaches, mountains with caves and ores, and woods."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.classic.constants import Constants
from jaxenv.envs.craftax.classic.names import SIDE
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.land import Seeds, first_that_holds
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.noise import perlin
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once, fused

START, BITS = SIDE // 2, 4
# The lattices of the noise for water, mountains, tunnels and woods.
_LATTICES = (5, 5), (5, 5), (9, 33), (17, 17)
_CLEARING = 5


def draw_seeds(key: jax.Array) -> Seeds:
    return Seeds.draw(key, _LATTICES, SIDE, picks=1)


@fused
def generate(rules: Constants, key: jax.Array) -> Grid:
    seeds = draw_seeds(key)
    water, mountain, tunnels, woods = (perlin(turns, SIDE) for turns in seeds.turns)
    rows, columns = jnp.indices((SIDE, SIDE), jnp.float32)
    from_start = Place(rows, columns).distance(Place(START, START))
    # Lakes and mountains fade out around the start.
    sunk = 1 - jnp.minimum(from_start / _CLEARING, 1)
    water, mountain = water - sunk, mountain + 0.05 - sunk

    is_deep = mountain > 0.85
    is_hollow = (tunnels > 0.8) | (tunnels.T > 0.8) | (is_deep & (water > 0.4))
    coal = jnp.float32(rules.coal_chance)
    iron = coal + (1 - coal) * jnp.float32(rules.iron_chance)
    diamond = iron + (1 - iron) * jnp.float32(rules.diamond_chance)
    highland = first_that_holds(
        (is_deep & (woods > 0.7), Block.LAVA),
        (is_hollow, Block.PATH),
        (seeds.rolls < coal, Block.COAL),
        (seeds.rolls < iron, Block.IRON),
        ((seeds.rolls < diamond) & (mountain > 0.8), Block.DIAMOND),
        otherwise=Block.STONE,
    )
    blocks = first_that_holds(
        (from_start == 0, Block.GRASS),
        (mountain > 0.7, highland),
        (water > 0.7, Block.WATER),
        (water > 0.6, Block.SAND),
        ((woods > 0.5) & (seeds.rolls < jnp.float32(rules.tree_chance)), Block.TREE),
        otherwise=Block.GRASS,
    )
    world = computed_once(Grid.of(computed_once(blocks), BITS))
    place, has_stone = cells.draw(world.cells_of(Block.STONE), seeds.picks[0])
    return world.put(cells.one(SIDE, place, has_stone & rules.always_diamond), Block.DIAMOND)
