import chex
import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.interop.peers import default_settings

with default_settings():
    envs = pytest.importorskip("brax.envs")
pytestmark = pytest.mark.filterwarnings("ignore:Brax System")


def test_passes_the_checker():
    assert jaxenv.check_env(jaxenv.make("brax:inverted_pendulum"), lanes=2, steps=32) is None


def test_steps_as_brax_does(key):
    env, action = jaxenv.make("brax:reacher", backend="spring"), np.float32([0.5, -1])
    ours = jax.jit(lambda: env.step(key, env.reset(key)[0], action)[1])()
    with default_settings():
        peer = envs.get_environment("reacher", backend="spring")
        theirs = jax.jit(lambda: peer.step(peer.reset(key), action))()
    np.testing.assert_allclose(
        [*ours.observation, ours.reward], [*theirs.obs, theirs.reward], atol=1e-5
    )
    chex.assert_trees_all_close(ours.info, theirs.metrics)


def test_every_episode_has_its_own_start_and_is_truncated(played):
    seen = played(jaxenv.make("brax:inverted_pendulum", episode_length=2), 1, 10)
    assert seen.truncated.ravel().tolist() == [False, True] * 5
    assert len(np.unique(seen.observation[::2], axis=0)) == 5


def test_a_limit_below_ones_own_wrapper_is_a_truncation(played):
    class Falling(envs.Wrapper):
        def step(self, state, action):
            after = self.env.step(state, action)
            return after.replace(done=1.0 * (after.info["steps"] == 1))

    fast = envs.get_environment("fast")
    for inner, terminated in (fast, False), (Falling(fast), True):
        limited = envs.Wrapper(envs.training.EpisodeWrapper(inner, 2, 1))
        seen = played(jaxenv.interop.brax.from_brax(limited), 1, 4)
        assert seen.terminated.ravel().tolist() == [False, terminated] * 2
        assert seen.truncated.ravel().tolist() == [False, not terminated] * 2


def test_bad_input():
    with pytest.raises(ValueError, match="did you mean 'halfcheetah'"):
        jaxenv.make("brax:half_cheetah")
    with pytest.raises(TypeError, match="AutoResetWrapper hides"):
        jaxenv.interop.brax.from_brax(envs.create("fast"))
    with pytest.raises(TypeError, match="AutoResetWrapper hides"):
        jaxenv.interop.brax.from_brax(envs.Wrapper(envs.create("fast")))


@pytest.mark.exhaustive
def test_trains(trained):
    assert trained("brax:inverted_pendulum --param max_steps=50 --steps 20k --lanes 16") > 30
