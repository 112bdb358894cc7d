"""Making a world: lakes with beaches, mountains with caves and ores, and woods."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.constants import Constants
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.noise import perlin
from jaxenv.envs.craftax.places import SIDE, Place
from jaxenv.envs.craftax.world import World
from jaxenv.ops import computed_once

START = SIDE // 2
# The lattices of the noise for water, mountains, tunnels and woods.
_LATTICES = (5, 5), (5, 5), (9, 33), (17, 17)
_CLEARING = 5


class Seeds(NamedTuple):
    """Uniform numbers: for each lattice point, for each cell, and for the promised diamond."""

    turns: tuple[jax.Array, ...]
    rolls: jax.Array
    diamond: jax.Array

    @classmethod
    def draw(cls, key: jax.Array) -> "Seeds":
        ends = np.cumsum([math.prod(shape) for shape in _LATTICES])
        few_key, many_key = jax.random.split(key)
        *turns, diamond = jnp.split(computed_once(_uniform(few_key, ends[-1] + 1)), ends)
        rolls = computed_once(_uniform(many_key, SIDE, SIDE))
        return cls(tuple(map(jnp.reshape, turns, _LATTICES)), rolls, diamond[0])


@jax.jit
def generate(rules: Constants, seeds: Seeds) -> World:
    water, mountain, tunnels, woods = map(perlin, seeds.turns)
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
    highland = _first_that_holds(
        (is_deep & (woods > 0.7), Block.LAVA),
        (is_hollow, Block.PATH),
        (seeds.rolls < coal, Block.COAL),
        (seeds.rolls < iron, Block.IRON),
        ((seeds.rolls < diamond) & (mountain > 0.8), Block.DIAMOND),
        otherwise=Block.STONE,
    )
    blocks = _first_that_holds(
        (from_start == 0, Block.GRASS),
        (mountain > 0.7, highland),
        (water > 0.7, Block.WATER),
        (water > 0.6, Block.SAND),
        ((woods > 0.5) & (seeds.rolls < jnp.float32(rules.tree_chance)), Block.TREE),
        otherwise=Block.GRASS,
    )
    world = computed_once(World.of(computed_once(blocks)))
    place, has_stone = cells.draw(world.cells_of(Block.STONE), seeds.diamond)
    return world.put(cells.one(place, has_stone & rules.always_diamond), Block.DIAMOND)


def _first_that_holds(*cases: tuple[jax.Array, jax.Array | int], otherwise: int) -> jax.Array:
    blocks = jnp.int32(otherwise)
    for holds, block in reversed(cases):
        blocks = jnp.where(holds, block, blocks)
    return blocks


def _uniform(key: jax.Array, *shape: int) -> jax.Array:
    return jax.random.uniform(key, shape, jnp.float32)
