"""Generated floors and each step's draws, against the original's.

Its floors are made one by one, since JAX 0.10.2 miscompiles its noise under `vmap`.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from craftax.craftax.craftax_state import EnvParams, StaticEnvParams
from craftax.craftax.world_gen import world_gen, world_gen_configs
from scipy import stats

from jaxenv import ops
from jaxenv.envs import Craftax
from jaxenv.envs.craftax.full import dungeons, ladders, landscapes
from jaxenv.envs.craftax.full.luck import FullLuck
from jaxenv.envs.craftax.full.names import FLOORS, INVENTORY, SIDE, Item
from jaxenv.envs.craftax.names import Block
from tests.envs.craftax.full import oracle
from tests.envs.craftax.original import chain, leniently, roll
from tests.envs.original import assert_frequencies
from tests.toys import assert_trees_equal

ENV = Craftax()
DUNGEONS, LANDSCAPES = (1, 3, 4), (0, 2, 5, 6, 7, 8)
ROOMS = dungeons.ROOMS


def config_of(configs, number):
    return jax.tree.map(lambda rows: rows[number], configs)


@leniently
def plan_of(key):
    """Return the draws with which the original makes a dungeon."""
    key, _, sizes_key = jax.random.split(key, 3)
    size = jax.random.randint(sizes_key, (ROOMS, 2), 5, 10)
    _, (rooms_key, corridors_key, rare_key, *ladder_keys) = chain(key, 5)

    def room(carry, size):
        (key, (district_key, shift_key, chest_key)), is_free = chain(carry[0], 3), carry[1]
        key, fountain_key, coin_key = jax.random.split(key, 3)
        district = jax.random.choice(district_key, 9, p=is_free)
        corner = 16 * jnp.stack([district % 3, district // 3])
        corner += jax.random.randint(shift_key, (2,), 0, 11)
        chest, fountain = (
            jax.random.randint(k, (2,), 1, size - 1) for k in (chest_key, fountain_key)
        )
        places = list(map(oracle.as_place, (corner, size, chest, fountain)))
        return (key, is_free.at[district].set(0)), (*places, roll(coin_key) > 0.5)

    def corridor(key, number):
        is_joined = (jnp.arange(ROOMS) < number) | (jnp.arange(ROOMS) == ROOMS - 1)
        choice_key, key = chain(key, 2)[1]
        return key, jax.random.choice(choice_key, ROOMS, p=is_joined)

    return dungeons.Plan(
        *jax.lax.scan(room, (rooms_key, jnp.ones(9)), size)[1],
        neighbour=jax.lax.scan(corridor, corridors_key, jnp.arange(ROOMS))[1],
        is_rare=jax.random.choice(rare_key, 2, (SIDE, SIDE), p=jnp.array([0.9, 0.1])) == 1,
        picks=1 - jnp.stack(list(map(roll, ladder_keys))),
    )


def share_of_unequal(pairs):
    unequal = [
        (x != y).reshape(len(x), -1).any(axis=1)
        for x, y in zip(*map(jax.tree.leaves, pairs), strict=True)
    ]
    return np.any(unequal, axis=0).mean()


def test_equal_draws_give_the_same_dungeons(key):
    def pair(inputs):
        key, number = inputs
        config = config_of(world_gen_configs.ALL_DUNGEON_CONFIGS, number)
        theirs = leniently(world_gen.generate_dungeon)(key, StaticEnvParams(), config)
        style = ladders.look_up_style(dungeons.DUNGEON, jnp.array(DUNGEONS)[number])
        return ops.fused(dungeons.generate)(style, plan_of(key)), ops.fused(oracle.as_land)(*theirs)

    inputs = jax.random.split(key, 300), np.arange(300) % len(DUNGEONS)
    assert share_of_unequal(jax.device_get(jax.lax.map(pair, inputs))) == 0


def test_equal_noise_gives_the_same_bare_landscapes_with_their_ladders_and_light(key):
    def pair(inputs):
        key, number, has_a_diamond = inputs
        picks = 1 - jax.vmap(roll)(jnp.stack(chain(key, 10)[1][7:]))
        seeds = landscapes.draw_seeds(key)._replace(rolls=jnp.ones((SIDE, SIDE)), picks=picks)
        config = config_of(world_gen_configs.ALL_SMOOTHGEN_CONFIGS, number)
        bare = config.replace(ore_chances=0 * config.ore_chances, tree_threshold_uniform=1.0)
        params = EnvParams(always_diamond=has_a_diamond, fractal_noise_angles=seeds.turns)
        middle = jnp.array([landscapes.MIDDLE] * 2)
        theirs = leniently(world_gen.generate_smoothworld)(
            key, StaticEnvParams(), middle, bare, params
        )
        style = ladders.look_up_style(landscapes.OVERWORLD, jnp.array(LANDSCAPES)[number])
        ours = ops.fused(landscapes.generate)(style, seeds, has_a_diamond & (number == 0))
        return ours, ops.fused(oracle.as_land)(*theirs)

    inputs = jax.random.split(key, 600), np.arange(600) % len(LANDSCAPES), np.arange(600) < 300
    # A height may round across a threshold.
    assert share_of_unequal(jax.device_get(jax.lax.map(pair, inputs))) < 0.01


def features(blocks, items, light, down, up):
    """Return numbers that describe each of some floors."""
    found = {("block", each): (blocks == each).mean(axis=(1, 2)) for each in range(Block.COUNT)}
    found |= {("item", each): (items == each).mean(axis=(1, 2)) for each in range(Item.COUNT)}
    for gap, axis in itertools.product((1, 5, 16), (1, 2)):
        found[gap, axis] = (blocks == np.roll(blocks, gap, axis)).mean(axis=(1, 2))
    for axis in 0, 1:
        found["ladders", axis], found["apart", axis] = down[:, axis], abs(down - up)[:, axis]
    return found | {"light": (light > 0.05).mean(axis=(1, 2))}


@pytest.mark.exhaustive
def test_whole_worlds_agree_in_their_start_and_in_the_share_of_everything_on_every_floor(key):
    task, params = oracle.original(ENV)
    our_keys, their_keys = jax.random.split(key, (2, 600))

    def start(state):
        game = oracle.as_ours(state)
        floors = oracle.all_floors(game).replace(land=None)
        maps = state.map, state.item_map, state.light_map, state.down_ladders, state.up_ladders
        return game.replace(floor=None, other_floors=floors, potion_effects=None), maps

    def make_ours(key):
        return start(oracle.as_theirs(ENV, oracle.with_every_floor(ENV, ENV.initial(key))))

    reset = leniently(lambda key: start(task.reset_env(key, params)[1]))
    ours, theirs = jax.device_get(
        (jax.lax.map(make_ours, our_keys), jax.lax.map(reset, their_keys))
    )
    assert_trees_equal(ours[0], theirs[0])
    for depth in range(FLOORS):
        mine, its = (features(*(x[:, depth] for x in each[1])) for each in (ours, theirs))
        for name in mine:
            error = np.hypot(stats.sem(mine[name]), stats.sem(its[name]))
            assert abs(mine[name].mean() - its[name].mean()) <= 4 * error + 1e-9, (depth, name)


def assert_drawn_alike(ours, theirs):
    """Each column of whole numbers has the same distribution in both."""
    for mine, its in zip(ours.T, theirs.T, strict=True):
        sides = np.repeat([0, 1], [len(mine), len(its)])
        table = stats.contingency.crosstab(sides, np.concatenate([mine, its])).count
        assert stats.chi2_contingency(table).pvalue > 1e-6


@pytest.mark.exhaustive
def test_a_dungeons_plan_is_drawn_as_the_originals_is(key):
    def as_columns(draw, key):
        plan = jax.jit(jax.vmap(draw))(jax.random.split(key, 3000))
        districts = plan.corner.row // 16 * 3 + plan.corner.column // 16
        assert (np.diff(np.sort(districts)) > 0).all()
        plan = plan._replace(
            is_rare=plan.is_rare[:, 0].sum(axis=1), picks=jnp.int32(10 * plan.picks)
        )
        return np.column_stack([*jax.tree.leaves(plan), plan.size.row - plan.chest.row])

    assert_drawn_alike(*map(as_columns, (dungeons.Plan.draw, plan_of), jax.random.split(key)))


@pytest.mark.exhaustive
def test_a_chests_loot_is_drawn_as_the_originals_is(key):
    def as_columns(draw, key):
        loot = np.array(jax.jit(jax.vmap(draw))(jax.random.split(key, 100_000)))
        potions = loot[:, INVENTORY.index("red_potion") :].sum(axis=1)
        return np.column_stack([loot, potions, np.count_nonzero(loot, axis=1)])

    draws = lambda key: FullLuck.draw(key, 8).loot, oracle.loot_of
    assert_drawn_alike(*map(as_columns, draws, jax.random.split(key)))


@pytest.mark.exhaustive
def test_potions_are_shuffled_and_no_two_floors_share_their_draws(key):
    games = jax.jit(jax.vmap(ENV.initial))(jax.random.split(key, 600))
    assert (np.sort(games.potion_effects) == np.arange(6)).all()
    for effects in games.potion_effects.T:
        assert_frequencies(np.array(effects), np.ones(6))
    make = jax.vmap(jax.vmap(ops.fused(ladders.make_land), (None, 0)), (0, None))
    lands = jax.jit(make)(games.seed[:20], np.arange(1, FLOORS))
    assert len(np.unique(np.reshape(lands.blocks.planes[:, :, 0], (160, -1)), axis=0)) == 160
