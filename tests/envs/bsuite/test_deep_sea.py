import jax
import numpy as np
import pytest
from bsuite.environments import deep_sea
from bsuite.experiments.deep_sea import sweep
from scipy import stats

import jaxenv
from jaxenv.envs.bsuite import DeepSea
from tests.envs.bsuite.replay import REPLAYED, Script, assert_replays, play, random_actions
from tests.envs.original import assert_frequencies

STORMY = {"size": 5, "deterministic": False, "unscaled_move_cost": 0.3, "mapping_seed": 7}


def dive(env):
    """Play at random in the even lanes, and head for the treasure in the odd ones."""
    actions = random_actions(env, env.size)
    actions[:, 1::2] = np.diag(env.action_mapping)[:, None]
    return play(env, actions)


@pytest.mark.filterwarnings("ignore:Environment is in debug mode")
@pytest.mark.parametrize("params", [{}, {"size": 3, "randomize_actions": False}])
def test_replays_in_the_original(params):
    env = jaxenv.make("bsuite/DeepSea-v0", **params)
    defaults = {"size": 8, "mapping_seed": sweep.SETTINGS[0]["mapping_seed"]}
    episodes = dive(env)
    assert_replays(env, deep_sea.DeepSea(**defaults | params), episodes)
    np.testing.assert_allclose(episodes.timesteps.reward[:, 1::2].sum(axis=0), 0.99, rtol=1e-6)


def test_the_stochastic_task_replays_in_the_original():
    @jax.jit
    @jax.vmap
    def draws(key):
        current_key, noise_key = jax.random.split(key)
        return jax.random.uniform(current_key), jax.random.normal(noise_key)

    env = DeepSea(**STORMY)
    episodes = dive(env)
    currents, noise = (np.reshape(x, episodes.keys.shape) for x in draws(episodes.keys.ravel()))
    rows, columns = (part[:-1] for part in episodes.states)
    goes_right = episodes.actions == env.action_mapping[rows, columns]

    def script(lane):
        return Script(rand=currents[goes_right[:, lane], lane], randn=noise[-1:, lane])

    assert_replays(env, deep_sea.DeepSea(**STORMY), episodes, script)
    assert set(columns[-1, :REPLAYED]) == set(range(5))

    moved = np.diff(episodes.states.column, axis=0)[goes_right & (columns < 4)]
    assert_frequencies(moved, [1 / 5, 4 / 5])
    pure_noise = episodes.timesteps.reward[-1, (columns[-1] == 0) & ~goes_right[-1]]
    assert stats.kstest(pure_noise, "norm").pvalue > 1e-4


@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1])
def test_a_seed_gives_the_originals_mapping(seed):
    expected = deep_sea.DeepSea(size=13, mapping_seed=seed)._action_mapping
    np.testing.assert_array_equal(DeepSea(size=13, mapping_seed=seed).action_mapping, expected)


@pytest.mark.parametrize("seed", [None, -1, 2**32])
def test_refuses_an_impossible_seed(seed):
    with pytest.raises(ValueError, match="mapping_seed must be"):
        DeepSea(mapping_seed=seed)
