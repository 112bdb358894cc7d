import jax
import numpy as np
import pytest

from jaxenv import learn
from jaxenv.learn.contract import loop
from jaxenv.learn.parts import deaths
from tests.toys import Siege, assert_trees_equal

SETTINGS = learn.Settings(
    steps=4_000, lanes=16, rollout_steps=8, minibatches=2, hidden=(8,), learning_rate=0.03
)


def test_a_mean_is_over_the_living():
    values = np.array([[1.0, np.nan], [2.0, 6.0]], np.float32)
    assert deaths.mean(np.array([[True, False], [True, True]]), values) == 3
    assert deaths.mean(np.zeros((2, 2), bool), values) == 0


@pytest.mark.slow
def test_what_the_dead_see_and_earn_teaches_nothing(key):
    settings = SETTINGS.replace(memory_size=4, normalise_observations=True, normalise_rewards=True)
    agent, metrics = learn.train(key, Siege(), settings)
    for remains in 1e6, np.inf:
        assert_trees_equal(learn.train(key, Siege(remains=remains), settings)[0], agent)
    assert metrics["mean_return"][-1] > 5.5  # The most is 6, and random play earns 3.
    (seen,) = agent.statistics.values()
    assert seen.mean == pytest.approx(13 / 9, abs=0.02)


def test_a_global_state_is_computed_only_for_an_algorithm_that_reads_it(key):
    def stored(settings):
        return jax.eval_shape(lambda: loop.begin(key, Siege(), settings)).play.timestep.global_state

    assert stored(SETTINGS.replace(central_critic=False)) is None
    assert stored(SETTINGS)["acts"].shape == (16, 3)
