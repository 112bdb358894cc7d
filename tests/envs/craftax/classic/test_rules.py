"""Whole states, observations and rewards against the original's, step by step with equal draws."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv.envs import CraftaxClassic
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS
from tests.envs.craftax.classic import oracle
from tests.envs.craftax.classic.player import Player
from tests.envs.craftax.classic.scenes import crowded
from tests.envs.craftax.original import assert_equal_replays, leniently
from tests.envs.original import running

OTHER_RULES = {
    "max_zombies": 2,
    "max_cows": 4,
    "max_skeletons": 5,
    "max_arrows": 6,
    "max_growing_plants": 7,
    "day_length": 70,
    "mob_despawn_distance": 40,
    "zombie_health": 2,
    "cow_health": 7,
    "skeleton_health": 4,
    "spawn_cow_chance": 0.5,
    "spawn_zombie_base_chance": 0.3,
    "spawn_zombie_night_chance": 0.6,
    "spawn_skeleton_chance": 0.7,
}
# Moves and DO come more often than the other actions.
HABITS = np.array([1, 3, 3, 3, 3, 8, 0.3, *[1] * 10])


@pytest.mark.parametrize(
    "rules", [{}, pytest.param(OTHER_RULES, marks=pytest.mark.exhaustive)], ids=["usual", "other"]
)
def test_crowded_games_go_as_the_originals_do(rules):
    env = CraftaxClassic(**rules)
    games = assert_equal_replays(oracle, HABITS, env, crowded(env, 512), steps=24)
    assert np.bitwise_or.reduce(games.achievements) == 2 ** len(ACHIEVEMENTS) - 1


@pytest.mark.exhaustive
def test_whole_episodes_go_as_the_originals_do(key):
    env = CraftaxClassic()
    games = jax.jit(jax.vmap(env.initial))(jax.random.split(key, 64))
    assert (
        np.mean(assert_equal_replays(oracle, HABITS, env, games, steps=400).body.health == 0) > 0.9
    )


def play_until_all_is_earned(env, begin, step):
    """Return the first game in which the scripted player earns everything. Most end sooner."""
    blocks_of = jax.jit(lambda game: game.world.whole())
    for seed in range(100):
        key = jax.random.key(seed)
        game, rest = begin(key)
        while (player := Player(env, *jax.device_get((game, blocks_of(game))))).body.health > 0:
            if not player.lacks:
                return game, rest
            game, rest = step(key, game, rest, np.int32(player.action()))
    return pytest.fail("no episode had every achievement")


@pytest.mark.slow
def test_a_scripted_player_earns_all_achievements_here():
    env = CraftaxClassic()

    @jax.jit
    def step(key, game, total, action):
        state, timestep = env.step(jax.random.fold_in(key, game.time), running(game), action)
        return state.inner, total + timestep.reward

    begin = jax.jit(lambda key: (env.initial(key), jnp.float32(0)))
    game, total = play_until_all_is_earned(env, begin, step)
    assert env.info(game)["achievements"].all()
    assert total == pytest.approx(22 - 0.1 * (9 - int(game.body.health)), abs=1e-4)


@pytest.mark.exhaustive
def test_it_earns_them_in_the_original_too_and_ours_keeps_in_step():
    env = CraftaxClassic()
    task, params = oracle.original(env)

    @jax.jit
    def begin(key):
        state = leniently(task.reset_env)(key, params)[1]
        return oracle.as_ours(state), oracle.as_theirs(env, oracle.as_ours(state))

    @jax.jit
    def both(key, game, state, action):
        return oracle.both(env, jax.random.fold_in(key, game.time), game, state, action)

    def step(*arguments):
        game, state, differs = both(*arguments)
        assert not [part for part, is_other in jax.device_get(differs).items() if is_other]
        return game, state

    assert play_until_all_is_earned(env, begin, step)[1].achievements.all()
