import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxenv
from jaxenv import specs
from jaxenv.envs import Courier
from jaxenv.envs.hybrid.courier import DRIVE, LOAD, PARK, SPRINT, UNLOAD, WAIT, CourierState
from jaxenv.render import colours
from tests.envs.original import step_each

BLIND = Courier(camera=False)


@jax.jit
def play(key, steering=np.nan, gear=-1, hands=-1):
    """Return an episode in each of 256 lanes, by an expert save for the parts that are given."""

    def policy(key, timestep):
        cos, sin = timestep.observation["vector"][:, :2].T
        gears, hands_allowed = timestep.action_mask["discrete"]
        best_gear = jnp.where(cos > 0.5, gears.sum(axis=-1) - 1, PARK)
        best_hands = (jnp.int32(hands_allowed) * jnp.arange(3, dtype=jnp.int32)[None]).max(axis=-1)
        best_steering = jnp.arctan2(sin, cos) / BLIND.turn_rate
        pairs = (gear, best_gear), (hands, best_hands)
        return {
            "continuous": jnp.where(jnp.isnan(steering), best_steering, steering)[:, None],
            "discrete": jnp.stack([jnp.where(given < 0, best, given) for given, best in pairs], -1),
        }

    return jaxenv.rollout(key, jaxenv.Batch(BLIND, 256), policy, BLIND.max_steps)[1]


def returns(key, steering=np.nan, gear=-1, hands=-1):
    return np.sum(np.asarray(play(key, steering, gear, hands).reward), axis=0)


def test_an_expert_delivers_in_every_episode(key):
    assert returns(key).min() >= 4


@pytest.mark.parametrize(
    "fixed", [{"gear": PARK}, {"hands": WAIT}, {"hands": LOAD}, {"hands": UNLOAD}], ids=str
)
def test_perfect_steering_scores_nothing_without_either_branch(key, fixed):
    assert not returns(key, **fixed).any()


@pytest.mark.parametrize("steering", [0.0, 0.1, -0.2, 0.5])
def test_perfect_hands_score_only_by_luck_without_steering(key, steering):
    assert returns(key, steering, DRIVE).mean() < 0.02 * returns(key).mean()


def test_masks_and_stops_follow_the_vector(key):
    seen = jax.device_get(play(key, np.nan, -1, -1))
    distance, loaded = np.moveaxis(seen.observation["vector"][..., 2:4], -1, 0)
    gears, hands = seen.action_mask["discrete"]
    near, loaded, always = distance <= BLIND.reach, loaded == 1, np.ones(loaded.shape, bool)
    np.testing.assert_array_equal(gears, np.stack([always, always, ~loaded], -1))
    np.testing.assert_array_equal(hands, np.stack([always, near & ~loaded, near & loaded], -1))
    np.testing.assert_array_equal(seen.reward, near & loaded)
    assert seen.next_observation["vector"][near][:, 2].min() > BLIND.reach
    assert seen.truncated[-1].all()
    assert not seen.terminated.any()


def test_single_steps_by_hand():
    # Position, whether loaded, steering, gear and hands; the stop is at the origin.
    cases = [
        ((0.5, 0.0), False, 0.0, SPRINT, LOAD),
        ((0.5, 0.0), True, 0.0, SPRINT, UNLOAD),
        ((0.1, 0.0), False, 9.0, PARK, LOAD),
        ((0.1, 0.0), True, -0.5, PARK, UNLOAD),
        ((0.1, 0.0), True, 0.0, PARK, LOAD),
        ((0.99, 0.0), False, 1.0, DRIVE, WAIT),
    ]
    position, loaded, steering, gear, hands = map(np.array, zip(*cases, strict=True))
    states = CourierState(position, np.zeros(6), np.zeros((6, 2)), loaded)
    action = {"continuous": steering[:, None], "discrete": np.stack([gear, hands], -1)}
    after, timestep = step_each(BLIND, states, action)
    expected = [(0.62, 0), (0.56, 0), (0.1, 0), (0.1, 0), (0.1, 0), (1, 0.06 * np.sin(0.6))]
    np.testing.assert_allclose(after.inner.position, expected, atol=1e-6)
    np.testing.assert_allclose(after.inner.heading, [0, 0, 0.6, 2 * np.pi - 0.3, 0, 0.6], atol=1e-6)
    assert after.inner.loaded.tolist() == [False, True, True, False, True, False]
    assert timestep.reward.tolist() == [0, 0, 0, 1, 0, 0]


def test_starts_are_uniform_and_away_from_the_parcel(key):
    states = jax.device_get(jax.jit(jax.vmap(BLIND.initial))(jax.random.split(key, 4000)))
    for draws in *states.position.T, *states.stop.T:
        assert stats.kstest(draws, stats.uniform(-0.8, 1.6).cdf).pvalue > 1e-4
    assert np.abs(states.stop - states.position).min() >= 0.4 - 1e-6


def test_the_camera_shows_the_stop_where_the_vector_says(key):
    env = Courier()
    assert env.spec.observation["camera"] == specs.Box(0, 255, (84, 84, 3), np.uint8)
    assert list(BLIND.spec.observation) == ["vector"]
    seen = jax.device_get(jaxenv.Batch(env, 16).reset(key)[1].observation)
    for picture, (cos, sin, distance, *_) in zip(seen["camera"], seen["vector"], strict=True):
        row, column = np.argwhere((picture == colours.YELLOW).all(axis=-1)).mean(axis=0)
        ahead, left = np.array([41.5 - row, 41.5 - column]) * 1.8 * np.sqrt(2) / 42
        np.testing.assert_allclose([ahead, left], [distance * cos, distance * sin], atol=0.05)
