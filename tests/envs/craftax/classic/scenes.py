"""Crowded games in which rare things happen often: edges, shared cells, arrows and ripe plants."""

import jax
import numpy as np

from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.classic import terrain
from jaxenv.envs.craftax.classic.constants import kinds
from jaxenv.envs.craftax.classic.names import ITEMS, SIDE, Kind
from jaxenv.envs.craftax.classic.state import Arrows, Body, Creatures, Game
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.plants import Plants

BLOCKS = [block for block in range(Block.GRASS, Block.RIPE_PLANT) if block != Block.WOOD]
WEIGHTS = np.array(
    [{Block.GRASS: 12, Block.PATH: 12, Block.TABLE: 3, Block.FURNACE: 3}.get(b, 1) for b in BLOCKS]
)


def crowded(env, count, seed=0):
    random = np.random.default_rng(seed)
    games = jax.tree.map(lambda *x: np.stack(x), *(_one(env, random) for _ in range(count)))
    games = jax.tree.map(lambda x: x if x.dtype == bool else x.astype(f"{x.dtype.kind}4"), games)
    return games.replace(
        world=jax.jit(jax.vmap(lambda blocks: Grid.of(blocks, terrain.BITS)))(games.world)
    )


def _one(env, random):
    def near(count, reach):
        offsets = random.integers(-reach, reach + 1, (2, count))
        return Place(*np.clip(offsets + centre[:, None], 0, SIDE - 1))

    blocks = random.choice(BLOCKS, (SIDE, SIDE), p=WEIGHTS / WEIGHTS.sum())
    centre = random.choice([0, 1, 20, 31, 32, 45, 62, 63], 2)
    if random.random() < 0.3:
        blocks[-1], blocks[:, -1] = random.choice([Block.LAVA, Block.TABLE], 2)

    beds = near(env.max_growing_plants, 2)
    cell = beds.row * SIDE + beds.column
    cell = random.permutation(np.unique(cell[cell != centre @ [SIDE, 1]]))[: random.integers(11)]
    blocks.flat[cell] = Block.PLANT
    free = 0, env.max_growing_plants - len(cell)
    ages = np.pad(random.integers(570, 610, len(cell)), free, constant_values=plants.FREE)
    blocks[tuple(centre)] = Block.GRASS

    count = len(kinds(env))
    place, health = near(count, random.choice([1, 2, 4, 9])), random.integers(0, 6, count)
    is_present = (health > 0) & (random.random(count) < 0.7)
    cooldown = random.integers(0, 3, count) * (kinds(env) != Kind.COW)
    heading = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])[random.integers(4, size=env.max_arrows)]
    clocks = [random.integers(2 * low, 2 * high) / 2 for low, high in [(-15, 25), (0, 25), (0, 20)]]
    levels = random.choice([1, 5, 9, 9]), *random.choice([0, 1, 5, 8, 9], 3)
    return Game(
        world=blocks,
        place=Place(*centre),
        facing=random.integers(1, 5),
        body=Body(*levels, *clocks, float(random.integers(-10, 31)), random.random() < 0.1),
        inventory=random.choice([0, 1, 1, 2, 9], len(ITEMS)),
        achievements=0,
        creatures=Creatures(place, health, cooldown, is_present, is_present),
        arrows=Arrows(
            near(env.max_arrows, 1), Place(*heading.T), random.random(env.max_arrows) < 0.6
        ),
        plants=Plants(Place(*np.divmod(np.pad(cell, free), SIDE)), ages),
        time=random.integers(9000),
    )
