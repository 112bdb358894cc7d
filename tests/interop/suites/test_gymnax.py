from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings

with default_settings():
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
    with default_settings():
        start, inner = peer.reset(key, params)
        seen, _, reward, *_ = peer.step(key, inner, np.float32([2]), params)
    np.testing.assert_allclose(first.observation, start, rtol=1e-6)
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


class Discrete:
    n = 2


class Box:
    shape, dtype = (1,), np.float32

    def __init__(self, low, high):
        self.low, self.high = low, high


class Rules(NamedTuple):
    max_timesteps: int = 3
    top: np.ndarray = np.float32([1])
    angles: tuple = (None, None)
    label: str = "fuse"
    pay: float = 1.0


class Fuse:
    """It has gymnax's methods and no more. Action 1 ends it, and it edits its state in place."""

    default_params = Rules()

    def limit(self, params):
        return params.max_timesteps

    def reset_env(self, key, params):
        return jnp.zeros(1), {"clock": 0}

    def step_env(self, key, state, action, params):
        state["clock"] += 1
        done = (action == 1) | (state["clock"] >= self.limit(params))
        seen = jnp.minimum(state["clock"] / self.limit(params), 1)[None]
        return seen, state, params.pay * (1 + done), done, {}

    def action_space(self, params):
        return Discrete()

    def observation_space(self, params):
        return Box(0, params.top)


@struct.dataclass
class OldRules(gymnax.EnvParams):
    max_steps_in_episode: int = 3
    top: float = 1.0
    pay: float = struct.field(default=1.0, pytree_node=False)


class OldFuse(Fuse, gymnax.environments.environment.Environment):
    default_params = OldRules()

    def limit(self, params):
        return params.max_steps_in_episode


def episode(key, env, actions):
    @jax.jit
    def play():
        return jax.lax.scan(lambda s, a: env.step(key, s, a), env.reset(key)[0], np.array(actions))

    return jax.device_get(play()[1])


@pytest.mark.parametrize("peer", [Fuse, OldFuse])
def test_a_limit_that_done_counts_is_a_truncation(key, peer):
    env = adapter.from_gymnax(peer())
    cut, ended = episode(key, env, [0, 0, 0]), episode(key, env, [0, 0, 1])
    assert (cut.terminated.tolist(), cut.truncated.tolist()) == ([0, 0, 0], [0, 0, 1])
    assert ended.terminated.tolist() == [0, 0, 1]
    assert cut.reward.tolist() == [1, 1, 2]
    np.testing.assert_allclose(cut.observation.ravel(), [1 / 3, 2 / 3, 1], rtol=1e-6)
    longer, endless = (episode(key, env.replace(max_steps=n), [0] * 5) for n in (5, None))
    assert (longer.terminated.any(), longer.truncated.tolist()) == (False, [0, 0, 0, 0, 1])
    assert not endless.done.any()


def test_a_limit_that_sets_a_shape_is_a_truncation_too(key):
    class Logged(Fuse):
        def reset_env(self, key, params):
            return jnp.zeros(1), {"clock": 0, "log": jnp.zeros(params.max_timesteps)}

        def step_env(self, key, state, action, params):
            state["log"] += jnp.arange(params.max_timesteps) == state["clock"]
            return super().step_env(key, state, action, params)

        def is_terminal(self, state, params):
            return state["clock"] >= params.max_timesteps

    seen = episode(key, adapter.from_gymnax(Logged()), [0, 0, 0])
    assert (seen.terminated.any(), seen.truncated.tolist()) == (False, [0, 0, 1])


def test_another_packages_params_are_all_kept(key):
    peer = Fuse()
    env = adapter.from_gymnax(peer, Rules(max_timesteps=7, label="short", pay=4.0))
    assert type(env) is type(adapter.from_gymnax(peer))
    assert (env.max_steps, env.params.max_timesteps, env.params.label) == (7, 7, "short")
    assert [np.ravel(leaf).tolist() for leaf in jax.tree.leaves(env)] == [[1], [4]]
    taller = adapter.from_gymnax(peer, Rules(top=np.float32([5])))
    assert taller.spec.observation == specs.Box(0, 5, (1,))
    assert adapter.from_gymnax(peer, Rules(angles=(np.ones(2), None))).params.angles[0].sum() == 2
    assert jax.tree.leaves(adapter.from_gymnax(OldFuse())) == []
    assert adapter.from_gymnax(peer, OldRules(9)).max_steps == 9


def test_a_peer_cannot_edit_the_callers_state(key):
    env = adapter.from_gymnax(Fuse())
    with jax.disable_jit():
        state, _ = env.reset(key)
        after, _ = env.transition(key, state.inner, jnp.int32(0))[:2]
    assert (state.inner.inner["clock"], after.inner["clock"]) == (0, 1)


@pytest.mark.slow
def test_craftaxs_worlds_made_together_are_those_that_it_makes_alone(key):
    with default_settings():
        craftax = pytest.importorskip("craftax.craftax_env")
        game = craftax.make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
    env, keys = adapter.from_gymnax(game), jax.random.split(key, 64)
    with default_settings():
        together = jax.jit(jax.vmap(lambda key: env.begin(key).inner.map))(keys)
        alone = [game.reset(key)[1].map for key in keys]
    assert np.mean(together != np.array(alone)) < 1e-4


def test_trains(trained):
    assert trained("gymnax:CartPole-v1 --steps 20k --lanes 16") > 100
