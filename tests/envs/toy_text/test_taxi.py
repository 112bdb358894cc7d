import gymnasium
import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.envs.toy_text import Taxi
from jaxenv.envs.toy_text.taxi import TaxiState
from tests.envs.original import assert_frequencies
from tests.envs.toy_text.tables import assert_same_table, first_states, replay

WILD = {"is_rainy": True, "fickle_passenger": True}


def decode(states):
    return TaxiState(states // 20, states // 4 % 5, states % 4, np.zeros_like(states))


@pytest.mark.parametrize("params", [{}, {"is_rainy": True, "rainy_probability": 0.5}])
def test_has_the_originals_table(params):
    env, wrapped = jaxenv.make("Taxi-v4", **params), gymnasium.make("Taxi-v4", **params)
    assert env.max_steps == wrapped.spec.max_episode_steps
    assert env.spec.observation.n == wrapped.observation_space.n
    assert_same_table(env, wrapped.unwrapped, range(500), decode)


def test_has_the_originals_mask_in_every_state():
    original = gymnasium.make("Taxi-v4").unwrapped
    masks = jax.jit(jax.vmap(Taxi().action_mask))(decode(np.arange(500)))
    np.testing.assert_array_equal(masks, [original.action_mask(state) for state in range(500)])


@pytest.mark.parametrize("params", [{}, WILD])
def test_replays_in_the_original(params):
    wrapped = gymnasium.make("Taxi-v4", **params)

    def share_the_whim(start, dice):
        wrapped.unwrapped.fickle_step = start.whim > 0
        dice.chosen = (start.destination + start.whim) % 4

    ts = replay(Taxi(**params), wrapped, on_start=share_the_whim)
    assert ts.terminated.sum() > 50
    assert (ts.reward == -10).any()
    changes_of_mind = (np.diff(ts.observation % 4) != 0) & ~ts.done[:-1]
    assert changes_of_mind.any() == bool(params)


@pytest.mark.parametrize("params", [{}, WILD, {**WILD, "fickle_probability": 0.9}])
def test_starts_as_the_original_does(params):
    env, original = Taxi(**params), gymnasium.make("Taxi-v4", **params).unwrapped
    starts = jax.device_get(first_states(env))
    fickle = original.fickle_passenger * original.fickle_probability
    joint = np.outer(original.initial_state_distrib, [1 - fickle, *[fickle / 3] * 3])
    assert_frequencies(env.observe(starts) * 4 + starts.whim, joint.ravel())
    assert_frequencies(starts.whim, joint.sum(axis=0))
