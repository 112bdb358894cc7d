"""Whole states, observations and rewards against the original's, step by step with equal draws."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv import ops
from jaxenv.envs import Craftax
from jaxenv.envs.craftax.full import achievements, turn
from jaxenv.envs.craftax.full.env import is_over
from jaxenv.envs.craftax.names import Action
from tests.envs.craftax.full import oracle
from tests.envs.craftax.full.player import Player, healed
from tests.envs.craftax.full.scenes import crowded
from tests.envs.craftax.original import assert_equal_replays

OTHER_RULES = {
    "max_melee_mobs": 2,
    "max_passive_mobs": 4,
    "max_ranged_mobs": 5,
    "max_mob_projectiles": 4,
    "max_player_projectiles": 2,
    "max_growing_plants": 7,
    "day_length": 70,
    "mob_despawn_distance": 40,
    "max_attribute": 7,
}
# Moves, DO, sowing and ladders come more often than other actions, and sleep and rest less often.
HABITS = np.ones(Action.COUNT)
HABITS[Action.LEFT : Action.DO], HABITS[Action.DO], HABITS[Action.PLACE_PLANT] = 2, 12, 5
HABITS[[Action.SLEEP, Action.REST, Action.DESCEND, Action.ASCEND]] = 0.3, 0.3, 2, 2
# The steps with no new achievement after which the scripted player tries another world.
PATIENCE = 2000


@pytest.mark.exhaustive
@pytest.mark.parametrize("rules", [{}, OTHER_RULES], ids=["usual", "other"])
def test_crowded_games_go_as_the_originals_do(rules):
    env, earned = Craftax(**rules), np.zeros(3, np.uint32)
    for seed in range(12):
        games = assert_equal_replays(
            oracle, HABITS, env, crowded(env, 256, seed), steps=10, seed=seed
        )
        earned |= np.bitwise_or.reduce(games.achievements)
    assert achievements.as_flags(earned).all()


def play_until_all_is_earned(env, begin, step):
    """Return the first game in which the scripted player earns everything."""

    @jax.jit
    @ops.fused
    def survey(game):
        land, earned = game.land, env.info(game)["achievements"]
        seen = game.replace(other_floors=None), land.blocks.whole(), land.items.whole()
        return *seen, earned, turn.find_useful(env, game)

    for seed in range(10):
        key = jax.random.key(seed)
        (game, rest), lacks, idle = begin(key), None, 0
        while idle < PATIENCE:
            player = Player(*jax.device_get(survey(game)))
            if not player.lacks:
                return game, rest
            if "defeat_necromancer" not in player.lacks:
                break
            lacks, idle = player.lacks, (idle + 1) * (player.lacks == lacks)
            game, rest = step(key, game, rest, np.int32(player.action()))
        print(f"seed {seed} ends on floor {game.depth} at {game.time}, without {sorted(lacks)}")
    return pytest.fail("no episode had every achievement")


@pytest.mark.exhaustive
def test_a_scripted_player_earns_everything_in_the_original_too_and_ours_keeps_in_step():
    """The original has all its floors from the start, and ours makes each when it gets there."""
    env = Craftax()

    @jax.jit
    def begin(key):
        game = env.initial(key)
        return game, (oracle.as_theirs(env, oracle.with_every_floor(env, game)), jnp.float32(0))

    @jax.jit
    def both(key, game, rest, action):
        before = game.with_body(health=healed(game.body.health))
        state = rest[0].replace(player_health=before.body.health)
        game, state, differs = oracle.both(
            env, jax.random.fold_in(key, game.time), before, state, action
        )
        prize = achievements.total_prize(game.achievements & ~before.achievements)
        return (
            game,
            (state, rest[1] + jnp.float32(prize)),
            differs,
            jnp.stack(list(differs.values())).any(),
        )

    def step(*arguments):
        game, rest, differs, any_differs = both(*arguments)
        assert not any_differs, [part for part, is_other in differs.items() if is_other]
        return game, rest

    game, (state, total) = play_until_all_is_earned(env, begin, step)
    assert state.achievements.all()
    assert (game.deepest, total, is_over(game)) == (8, 226, True)
