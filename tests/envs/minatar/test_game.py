import jax
import minatar
import numpy as np
import pytest

import jaxenv
from jaxenv.envs.minatar import Breakout, Seaquest
from jaxenv.envs.minatar.game import dice
from tests.envs.original import assert_frequencies

ORIGINALS = {
    "Asterix": "asterix",
    "Breakout": "breakout",
    "Freeway": "freeway",
    "Seaquest": "seaquest",
    "SpaceInvaders": "space_invaders",
}


@pytest.mark.parametrize("game", ORIGINALS)
def test_the_defaults_are_the_originals(game):
    env, original = jaxenv.make(f"MinAtar/{game}-v1"), minatar.Environment(ORIGINALS[game])
    assert list(env.actions) == original.minimal_action_set()
    assert list(env.spec.observation.shape) == original.state_shape()
    assert env.spec.observation.dtype == original.state().dtype
    assert env.sticky_action_prob == pytest.approx(original.sticky_action_prob)
    assert env.max_steps is None
    assert env.replace(minimal_actions=False).spec.action.n == original.num_actions()


def test_actions_stick_as_often_as_asked_whatever_else_is_drawn(key):
    chances = jax.jit(jax.vmap(Seaquest.chance, (None, 0)))
    for p in 0, 0.1, 0.75, 1:
        repeats, luck = chances(Seaquest(sticky_action_prob=p), jax.random.split(key, 20_000))
        assert_frequencies(2 * np.array(luck.enemy.rightward) + np.array(repeats), [1 - p, p] * 2)


def test_a_new_episode_forgets_the_last_action(key):
    batch = jaxenv.Batch(Breakout(sticky_action_prob=0, max_steps=2), 3)
    state, _ = batch.reset(key)
    remembered = []
    for _ in range(2):
        state, _ = batch.step(key, state, np.array([0, 1, 2]))
        remembered.append(state.inner.last_action.tolist())
    assert remembered == [[0, 1, 3], [0, 0, 0]]


def test_dice_are_the_digits_of_the_word_as_a_fraction():
    words = np.random.default_rng(0).integers(2**32, size=10_000, dtype=np.uint32)
    words[:2] = 0, 2**32 - 1
    expected = np.unravel_index(words.astype(np.int64) * 2 * 3 * 840 >> 32, (2, 3, 840))
    np.testing.assert_array_equal(dice(words, 2, 3, 840), expected)


@pytest.mark.parametrize("probability", [-0.1, 1.1])
def test_an_impossible_probability_is_refused(probability):
    with pytest.raises(ValueError, match="sticky_action_prob"):
        Breakout(sticky_action_prob=probability)
