import jax
import numpy as np
import pytest
from bsuite.environments import bandit

import jaxenv
from jaxenv.envs.bsuite import Bandit
from tests.envs.bsuite.replay import assert_replays, play, random_actions


def test_replays_in_the_original():
    env = jaxenv.make("bsuite/Bandit-v0")
    assert_replays(env, bandit.SimpleBandit(mapping_seed=0), play(env, random_actions(env, 1)))


@pytest.mark.parametrize(("seed", "arms"), [(1, 11), (19, 4), (2**32 - 1, 100), (3, 1)])
def test_a_seed_gives_the_originals_arms(seed, arms):
    expected = bandit.SimpleBandit(seed, arms)._rewards
    np.testing.assert_allclose(Bandit(seed, arms).payouts, expected, rtol=1e-6)


def test_the_arms_are_the_same_in_every_episode_and_lane(key):
    env = Bandit(mapping_seed=5, num_actions=7)
    run = jax.jit(
        lambda key: jaxenv.rollout(key, jaxenv.Batch(env, 3), jaxenv.random_policy(env), 20)
    )
    _, trajectory = jax.device_get(run(key))
    expected = bandit.SimpleBandit(5, 7)._rewards[trajectory.action]
    np.testing.assert_allclose(trajectory.reward, expected, rtol=1e-6)
