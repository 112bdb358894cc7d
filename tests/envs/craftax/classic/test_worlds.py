"""Generated worlds and each step's draws, against the original's.

Its worlds are made one by one, since JAX 0.10.2 miscompiles its noise under `vmap`.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage, stats

import jaxenv
from jaxenv.envs import CraftaxClassic
from jaxenv.envs.craftax.classic import terrain
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Block
from tests.envs.craftax.classic import oracle
from tests.envs.craftax.original import leniently
from tests.envs.original import assert_frequencies
from tests.toys import assert_trees_equal

ENV = CraftaxClassic()
WORLDS = 384
NATURAL = [
    *(Block.GRASS, Block.WATER, Block.STONE, Block.TREE, Block.PATH),
    *(Block.COAL, Block.IRON, Block.DIAMOND, Block.SAND, Block.LAVA),
]


@jax.jit
def pairs(keys):
    """Return our starts and blocks, and the original's state on our noise."""
    task, params = oracle.original(ENV)

    def pair(key):
        shared = params.replace(fractal_noise_angles=terrain.draw_seeds(key).turns)
        ours, theirs = ENV.initial(key), leniently(task.reset_env)(key, shared)[1]
        return ours, ours.world.whole(), oracle.as_ours(theirs), theirs.map

    return jax.lax.map(pair, keys)


def features(maps):
    """Return for each world and block its share, and its clustering down, across and far apart."""
    found = {}
    for block in NATURAL:
        is_it = np.asarray(maps) == block
        found[block, "share"] = is_it.mean(axis=(1, 2))
        found[block, "near the start"] = is_it[:, 28:37, 28:37].mean(axis=(1, 2))
        found[block, "clumps"] = np.array([ndimage.label(each)[1] for each in is_it])
        for gap, axis in itertools.product((1, 4, 12), (1, 2)):
            found[block, gap, axis] = (is_it & np.roll(is_it, gap, axis)).mean(axis=(1, 2))
    return found


def assert_alike(ours, theirs):
    mine, its = features(ours), features(theirs)
    for name in mine:
        error = np.hypot(stats.sem(mine[name]), stats.sem(its[name]))
        assert abs(mine[name].mean() - its[name].mean()) <= 4 * error, name


def test_equal_noise_gives_the_same_land_and_the_same_start(key):
    ours, blocks, theirs, maps = jax.device_get(pairs(jax.random.split(key, WORLDS)))
    assert_trees_equal(ours.replace(world=None), theirs.replace(world=None))

    def bare(blocks):
        is_ore = np.isin(blocks, [Block.COAL, Block.IRON, Block.DIAMOND])
        return np.where(is_ore, Block.STONE, np.where(blocks == Block.TREE, Block.GRASS, blocks))

    assert np.mean(bare(blocks) != bare(maps)) < 2e-5  # A height may round across a threshold.
    assert np.unique(blocks).tolist() == sorted(NATURAL)
    assert (blocks == Block.DIAMOND).any(axis=(1, 2)).all()
    assert_alike(blocks, maps)


@pytest.mark.slow
def test_worlds_agree_in_the_share_and_clustering_of_every_block(key):
    task, params = oracle.original(ENV)
    our_keys, their_keys = jax.random.split(key, (2, 2 * WORLDS))
    ours = jax.jit(jax.vmap(lambda key: ENV.initial(key).world.whole()))(our_keys)
    reset = leniently(lambda key: task.reset_env(key, params)[1].map)
    assert_alike(ours, jax.lax.map(reset, their_keys))


@pytest.mark.parametrize(
    "count", [16, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in (3, 64, 1024))]
)
def test_worlds_made_together_are_those_made_alone(key, count):
    keys, blocks = jax.random.split(key, count), lambda key: ENV.initial(key).world.whole()
    assert np.mean(jax.jit(jax.vmap(blocks))(keys) != jax.lax.map(blocks, keys)) < 1e-4


@pytest.mark.parametrize("is_ours", [True, False], ids=["ours", "the original's"])
def test_the_draws_of_a_step_are_uniform_and_independent(key, is_ours):
    draw = (lambda key: Luck.draw(key, 8)) if is_ours else (lambda key: oracle.luck_of(ENV, key))
    luck = jax.device_get(jax.jit(jax.vmap(draw))(jax.random.split(key, 20_000)))
    cows, hunters = [3, 4, 5], [0, 1, 2, 6, 7]
    rolls = np.column_stack([luck.sapling, luck.whim[:, hunters], luck.spawn, luck.spawn_place])
    draws = [
        *((np.int32(20 * roll).clip(max=19), 20) for roll in rolls.T),
        *((luck.wander[:, slot], 8) for slot in cows),
        *((luck.wander[:, slot] & 3, 4) for slot in hunters),
        *((np.int32(luck.goes_sideways[:, slot]), 2) for slot in hunters),
    ]
    for each, outcomes in draws:
        assert_frequencies(each, np.ones(outcomes))
    for (one, _), (other, _) in itertools.combinations(draws, 2):
        assert stats.chi2_contingency(stats.contingency.crosstab(one, other).count).pvalue > 1e-6


@pytest.mark.slow
def test_each_episode_has_a_fresh_world_unless_levels_hold_it(key):
    class Mapped(jaxenv.Wrapper):
        def info(self, state):
            return {"map": self.env.unwrap(state)[1].world.planes}

    levels = jaxenv.wrappers.Levels(ENV.replace(max_steps=1), first=7)
    batch = jaxenv.Batch(Mapped(levels), 40, per_env={"count": np.repeat([1, 2**30], 20)})
    play = jax.jit(lambda: jaxenv.rollout(key, batch, lambda *_: jnp.zeros(40, int), 4)[1].info)
    held, fresh = np.split(np.array(play()["map"]), 2, axis=1)
    assert (held == np.array(jax.jit(ENV.initial)(jax.random.key(7)).world.planes)).all()
    assert len(np.unique(fresh.reshape(80, -1), axis=0)) == 80
