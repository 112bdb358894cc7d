import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings
from tests.interop.toys import Trio

with default_settings():
    envs = pytest.importorskip("brax.envs")
adapter = jaxenv.interop.brax


class Dial(jaxenv.Env):
    """Shows its count, a fresh draw and its last action. It pays 1, and a full turn ends it."""

    max_steps: int | None = jaxenv.static(3)

    @property
    def spec(self):
        seen = specs.Box(0, 99), specs.Box(0, 1), specs.Box(-9, 9, (3,))
        return jaxenv.EnvSpec(seen, {"tilt": specs.Box([-4, 0], [0, 6]), "turn": specs.Box(0, 2)})

    def initial(self, key):
        return 0.0, jax.random.uniform(key), jnp.zeros(3)

    def transition(self, key, state, action):
        echo = jnp.append(action["tilt"], action["turn"])
        return (state[0] + 1, jax.random.uniform(key), echo), 1, action["turn"] == 2

    def observe(self, state):
        return state

    def info(self, state):
        return {"count": state[0], "length": 7, "echo": state[2]}

    def render(self, state):
        return jnp.full((2, 2, 3), state[0].astype(jnp.uint8))


def played(env, turns):
    """Return the states of one lane under Brax's wrappers."""

    def step(state, turn):
        state = env.step(state, jnp.full((1, 3), turn))
        return state, state

    def play(key):
        return jax.lax.scan(step, env.reset(key[None]), jnp.array(turns, float))[1]

    with default_settings():
        return jax.tree.map(lambda x: x[:, 0], jax.device_get(jax.jit(play)(jax.random.PRNGKey(0))))


def test_actions_span_the_bounds_and_observations_are_flat(key):
    env = adapter.to_brax(Dial())
    assert isinstance(env, envs.Env)
    assert (env.observation_size, env.action_size, env.episode_length) == (5, 3, 3)
    state = env.step(env.reset(key), np.array([-1, 0.5, 0]))
    assert state.obs[2:].tolist() == state.info["task"]["echo"].tolist() == [-4, 4.5, 1]
    assert (state.metrics, state.reward, state.done) == ({"count": 1}, 1, 0)
    assert env.render([state.pipeline_state])[0].tolist() == np.ones((2, 2, 3)).tolist()


@pytest.mark.parametrize(("episode_length", "length"), [(2, 2), (3, 3), (1000, 3)])
def test_the_earlier_time_limit_truncates(episode_length, length):
    env = envs.training.wrap(adapter.to_brax(Dial()), episode_length)
    states, counts = played(env, [0] * 6), np.arange(6) % length + 1
    np.testing.assert_array_equal([states.done, states.info["truncation"]], [counts == length] * 2)
    np.testing.assert_array_equal(states.obs[:, 0], counts % length)
    np.testing.assert_array_equal(states.info["final_observation"][:, 0], counts)
    np.testing.assert_array_equal(states.info["steps"], counts)
    assert len(np.unique(states.info["final_observation"][:, 1])) == 6  # No episode repeats a draw.
    assert (states.reward == 1).all()


def test_a_termination_is_no_truncation_even_on_the_last_step():
    env = envs.training.EvalWrapper(envs.training.wrap(adapter.to_brax(Dial()), 3))
    states = played(env, [0, 1, 0, 0, 1])
    assert states.done.tolist() == [0, 1, 0, 0, 1]
    assert not np.any([states.info["truncation"], states.info["time_out"]])
    totals = states.info["eval_metrics"].episode_metrics
    assert (totals["reward"][-1], totals["count"][-1]) == (2, 3)


def test_a_repeated_action_earns_nothing_past_the_end():
    states = played(envs.training.wrap(adapter.to_brax(Dial()), 1000, action_repeat=2), [0] * 4)
    assert states.reward.tolist() == [2, 1, 2, 1]
    assert states.info["truncation"].tolist() == [0, 1, 0, 1]


def test_comes_back_with_its_endings(key):
    env = adapter.from_brax(adapter.to_brax(Dial(max_steps=1)))
    timestep = jax.jit(lambda: env.step(key, env.reset(key)[0], np.zeros(3))[1])()
    assert (timestep.truncated, timestep.terminated) == (True, False)


def test_a_global_state_is_the_critics_observation():
    class Watched(Dial):
        spec = Dial().spec.replace(global_state=specs.Discrete(4))

        def global_state(self, state):
            return 2

    assert adapter.to_brax(Watched()).observation_size == {"state": (5,), "privileged_state": (4,)}


def test_bad_input(key):
    class Unbounded(Dial):
        spec = Dial().spec.replace(action=specs.Box(0, np.inf))

    for task, complaint in [
        (jaxenv.make("CartPole-v1"), "cannot span Discrete.*to_gymnax"),
        (Unbounded(), "cannot span Box"),
        (Trio(), "Brax has room for one"),
    ]:
        with pytest.raises(specs.SpecError, match=complaint):
            adapter.to_brax(task)
    env = adapter.to_brax(Dial())
    with pytest.raises(specs.SpecError, match=r"expected shape \(3,\)"):
        env.step(env.reset(key), np.zeros(2))


@pytest.mark.parametrize(
    ("steps", "least"), [(50_000, -900), pytest.param(400_000, -250, marks=pytest.mark.exhaustive)]
)
def test_its_ppo_learns_pendulum(steps, least, monkeypatch, as_they_run):
    example = importlib.import_module("examples.brax_pendulum")
    monkeypatch.setattr(jax, "device_put_replicated", example.device_put_replicated, raising=False)
    env = adapter.to_brax(jaxenv.make("Pendulum-v1"))
    settings = example.SETTINGS | {"num_timesteps": steps, "max_devices_per_host": 1, "seed": 1}
    *_, metrics = example.train.train(env, episode_length=env.episode_length, **settings)
    assert metrics["eval/episode_reward"] > least  # Random play scores -1,230.
    assert metrics["eval/avg_episode_length"] == 200
