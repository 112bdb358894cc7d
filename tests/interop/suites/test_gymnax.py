import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs

gymnax = pytest.importorskip("gymnax")
wrappers = pytest.importorskip("gymnax.wrappers")
adapter = jaxenv.interop.gymnax


@pytest.mark.parametrize(
    "name", ["CartPole-v1", "Catch-bsuite", "MemoryChain-bsuite", "BernoulliBandit-misc"]
)
def test_passes_the_checker(name):
    assert jaxenv.check_env(jaxenv.make(f"gymnax:{name}"), lanes=4, steps=64) is None


def test_steps_as_gymnax_does(key):
    env = jaxenv.make("gymnax:Pendulum-v1", g=3.0, max_torque=0.5)
    peer, params = gymnax.make("Pendulum-v1")
    params = params.replace(g=3.0, max_torque=0.5)
    state, first = jax.jit(env.reset)(key)
    _, second = jax.jit(env.step)(key, state, np.float32([2]))
    seen, inner = peer.reset(key, params)
    np.testing.assert_allclose(first.observation, seen, rtol=1e-6)
    seen, _, reward, *_ = peer.step(key, inner, np.float32([2]), params)
    np.testing.assert_allclose([*second.observation, second.reward], [*seen, reward], rtol=1e-6)
    assert env.spec.action == specs.Box(-0.5, 0.5, (1,))


def test_parameters_vary_by_lane_and_the_limit_is_a_truncation(played):
    env = jaxenv.make("gymnax:CartPole-v1", max_steps_in_episode=3)
    seen = played(env, 2, 6, per_env={"force_mag": [0.0, 10.0]})
    assert seen.truncated.T.tolist() == [[0, 0, 1, 0, 0, 1]] * 2
    assert not seen.terminated.any()
    push = np.abs(seen.next_observation - seen.observation)[..., 1]
    assert (push[:, 0] < 0.01).all()
    assert (push[:, 1] > 0.1).all()


def test_gradients_equal_finite_differences(key):
    env = jaxenv.make("gymnax:Pendulum-v1")

    @jax.jit
    def total(gravity):
        batch = jaxenv.Batch(env.replace(g=gravity), 1)
        return jaxenv.rollout(key, batch, lambda *_: np.zeros((1, 1)), 5)[1].reward.sum()

    slope = float(total(10.1) - total(9.9)) / 0.2
    assert float(jax.grad(total)(10.0)) == pytest.approx(slope, rel=0.01)
    assert abs(slope) > 0.01


def test_making_it_again_compiles_nothing(key):
    reset = jax.jit(lambda env: env.reset(key))
    first, second = (jaxenv.make("gymnax:DeepSea-bsuite", size=5) for _ in range(2))
    assert reset(first)[1].observation.shape == (5, 5)
    with jax.no_tracing():
        reset(second)


def test_spaces_both_ways_and_bad_names():
    spec = {
        "a": (specs.Discrete(3), specs.Box([0, 1], 9, dtype=np.uint8)),
        "b": specs.Box(0, np.inf),
    }
    assert adapter.from_space(adapter.to_space(spec)) == spec
    with pytest.raises(jaxenv.SpecError, match="no space for MultiDiscrete"):
        adapter.to_space(specs.MultiDiscrete([2, 3]))
    with pytest.raises(ValueError, match="did you mean 'CartPole-v1'"):
        jaxenv.make("gymnax:CartPol-v1")
    with pytest.raises(TypeError, match="did you mean 'gravity'"):
        jaxenv.make("gymnax:CartPole-v1", gravty=1)
    with pytest.raises(TypeError, match="without its wrappers"):
        adapter.from_gymnax(wrappers.LogWrapper(gymnax.make("CartPole-v1")[0]))


def test_trains(trained):
    assert trained("gymnax:CartPole-v1 --steps 20k --lanes 16") > 100
