"""Crowded games in which rare things happen often: ladders, edges, fights, chests and spells."""

import jax
import numpy as np

from jaxenv import ops
from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.full import achievements, bestiary, ladders
from jaxenv.envs.craftax.full.constants import roles
from jaxenv.envs.craftax.full.landscapes import BLOCK_BITS, ITEM_BITS
from jaxenv.envs.craftax.full.names import (
    ATTRIBUTES,
    FLOORS,
    GRAVES,
    GRAVEYARD,
    INVENTORY,
    SIDE,
    SPELLS,
    Item,
    Projectile,
    Role,
)
from jaxenv.envs.craftax.full.state import Body, Creatures, Floor, Game, Land, Projectiles
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place

NEVER = Block.INVALID, Block.OUT_OF_BOUNDS, Block.WOOD, Block.GRAVEL, Block.NECROMANCER_VULNERABLE
PLACED_APART = Block.PLANT, Block.RIPE_PLANT, Block.NECROMANCER, Block.FIRE_TABLE, Block.ICE_TABLE
WEIGHTS = np.array([block not in (*NEVER, *PLACED_APART) for block in range(Block.COUNT)], float)
WEIGHTS[[Block.GRASS, Block.PATH, Block.WATER, Block.TABLE, Block.FURNACE, Block.CHEST]] = (
    9,
    12,
    4,
    6,
    4,
    3,
)
HEADINGS = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
SHOTS = Projectile.ARROW2, Projectile.FIREBALL, Projectile.ICEBALL


def crowded(env, count, seed=0):
    random = np.random.default_rng(seed)
    games = stacked([_one(env, random) for _ in range(count)])
    games = jax.tree.map(lambda x: x if x.dtype == bool else x.astype(f"{x.dtype.kind}4"), games)
    return jax.jit(jax.vmap(_packed))(games)


def stacked(trees):
    return jax.tree.map(lambda *x: np.stack(x), *trees)


def _packed(game):
    @ops.fused
    def with_grids(floor):
        land = floor.land
        grids = map(Grid.of, (land.blocks, land.items, land.light), (BLOCK_BITS, ITEM_BITS, 1))
        return floor.replace(land=Land(*grids, land.way_down, land.way_up))

    floors = jax.vmap(with_grids)(game.other_floors)
    floor = jax.tree.map(lambda rows: rows[game.depth], floors)
    return game.replace(floor=floor, other_floors=jax.vmap(ladders.pack)(floors))


def _one(env, random):
    centre, facing = random.choice([0, 1, 20, 31, 32, 46, 47], 2), random.integers(1, 5)
    depth, wounds = random.choice([0, 0, GRAVEYARD, *range(FLOORS)]), random.integers(8)
    ahead = tuple(np.clip(centre + HEADINGS[facing - 1], 0, SIDE - 1))
    floors = [_floor(env, random, centre, each, wounds) for each in range(FLOORS)]
    blocks = floors[depth].land.blocks
    if ahead != tuple(centre) and SIDE - 1 not in ahead and random.random() < 0.4:
        blocks[ahead] = Block.NECROMANCER if depth == GRAVEYARD else random.choice(PLACED_APART[3:])
        floors[depth].land.items[ahead] = Item.NONE
        # No creature can get there. The original would wound the necromancer with the same blow.
        creatures = floors[depth].creatures
        creatures.is_present[creatures.place.is_at(Place(*ahead))] = False

    beds = np.flatnonzero(floors[0].land.blocks == Block.PLANT)[: env.max_growing_plants]
    free = 0, env.max_growing_plants - len(beds)
    ages = np.pad(random.integers(585, 610, len(beds)), free, constant_values=plants.FREE)
    counts = {name: random.choice([0, 1, 3, 3, 98, 99]) for name in INVENTORY}
    counts |= {name: random.integers(1, 6) for name in ATTRIBUTES}
    counts |= {name: random.integers(5) for name in ("pickaxe", "sword")}
    counts |= {name: random.integers(3) for name in ("sword_enchantment", "bow_enchantment", "xp")}
    counts |= {name: int(random.random() < 0.6) for name in ("bow", *SPELLS)}
    counts["mana"] = random.choice([0, 2, 9, 9, 6 + 3 * counts["intelligence"]])
    most = 7 + 2 * counts["dexterity"]
    health = float(random.choice([1.23, 5.07, 8 + counts["strength"], 8 + counts["strength"]]))
    limits = (-15, 25), (0, 25), (0, 20), (-10, 30), (0, 30)
    clocks = [random.integers(2 * low, 2 * high + 1) / 2 for low, high in limits]
    return Game(
        floor=None,
        depth=depth,
        other_floors=stacked(floors),
        deepest=FLOORS - 1,
        seed=np.zeros(2, np.uint32),
        place=Place(*centre),
        facing=facing,
        body=Body(
            health, *random.choice([0, 1, 5, most - 1, most], 3), *clocks, *random.random(2) < 0.05
        ),
        inventory=np.array([counts[name] for name in INVENTORY]),
        armour=random.integers(random.integers(3), 3, 4),
        armour_enchantments=random.integers(random.integers(3), 3, 4),
        potion_effects=random.permutation(6),
        plants=plants.Plants(Place(*np.divmod(np.pad(beds, free), SIDE)), ages),
        necromancer_wounds=wounds,
        wave_steps=random.choice([0, 0, 0, 2, 7]),
        achievements=achievements.as_words([list(ladders.STYLES)[depth]]),
        time=random.integers(9000),
    )


def _floor(env, random, centre, depth, wounds):
    def near(count, reach):
        return np.clip(random.integers(-reach, reach + 1, (count, 2)) + centre, 0, SIDE - 1)

    def projectiles(count, role, species):
        heading, is_present = HEADINGS[random.integers(4, size=count)], random.random(count) < 0.4
        kind = role + random.choice(species, count)
        return Projectiles(Place(*near(count, 2).T), Place(*heading.T), kind, is_present)

    weights = WEIGHTS + 3 * np.isin(np.arange(Block.COUNT), GRAVES) * (depth == GRAVEYARD)
    weights[Block.GRASS] *= depth == 0  # So plants grow only there.
    blocks = random.choice(Block.COUNT, (SIDE, SIDE), p=weights / weights.sum())
    if random.random() < 0.3:
        blocks[-1], blocks[:, -1] = random.choice([Block.CHEST, Block.TABLE], 2)
    if depth == 0:
        blocks[tuple(near(random.integers(12), 2).T)] = Block.PLANT
    items = np.where(random.random((SIDE, SIDE)) < 0.1, Item.TORCH, Item.NONE)
    down, up = (centre if random.random() < 0.5 else near(1, 1)[0] for _ in range(2))
    items[tuple(down)] = Item.LADDER_DOWN * (depth < GRAVEYARD)
    items[tuple(up)] = Item.LADDER_UP if depth else items[tuple(up)]
    blocks[tuple(np.array([centre, down, up]).T)] = Block.PATH

    role = roles(env)
    places = near(len(role), random.choice([1, 2, 4, 9]))
    is_alone = np.isin(np.arange(len(role)), np.unique(places, axis=0, return_index=True)[1])
    is_present = is_alone & (random.random(len(role)) < random.choice([0, 0.7, 0.7, 1]))
    is_present &= (role != Role.PASSIVE) | (depth != GRAVEYARD)
    monster = bestiary.MONSTER_SPECIES[wounds if depth == GRAVEYARD else depth]
    species = np.where(role == Role.PASSIVE, bestiary.PASSIVE_SPECIES[depth], monster)
    species = np.where(is_present, species, species * random.integers(2, size=len(role)))
    health = random.choice([0.07, 0.07, 3.0, 6.13], len(role))
    cooldown = random.integers(0, 3, len(role)) * (role != Role.PASSIVE)
    return Floor(
        Land(blocks, items, np.int32(random.random((SIDE, SIDE)) < 0.8), Place(*down), Place(*up)),
        Creatures(Place(*places.T), role + species, health, cooldown, is_present),
        projectiles(env.max_mob_projectiles, Role.MOB_PROJECTILE, Role.SPECIES),
        projectiles(env.max_player_projectiles, Role.PLAYER_PROJECTILE, SHOTS),
        random.choice([0, 7, 8, 8]),
        random.random() < 0.3,
    )
