import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpe2 import simple_spread_v4
from scipy import stats

from jaxenv.envs import SimpleSpread
from jaxenv.envs.multi_agent.simple_spread import SpreadState
from tests.envs.original import running, step_each

SETTINGS = [
    {},
    {"N": 5, "local_ratio": 0.2, "continuous_actions": True},
    {"N": 2, "continuous_actions": True, "terminate_on_success": True},
    {"N": 1},
]


def state_of(original):
    world = original.unwrapped.world
    return SpreadState(
        np.array([agent.state.p_pos for agent in world.agents]),
        np.array([agent.state.p_vel for agent in world.agents]),
        np.array([landmark.state.p_pos for landmark in world.landmarks]),
    )


def pushes_towards(goal, state, continuous, rng):
    x, y = (3 * (goal - state.position) - 1.2 * state.velocity).T
    pushes = np.stack([0 * x, -x, x, -y, y], axis=-1) + rng.normal(0, 0.1, (len(x), 5))
    return pushes.astype(np.float32) if continuous else pushes.argmax(axis=-1)


def play_original(settings, seed):
    """Return one episode, in which the agents spread out or, for an odd seed, crowd together."""
    original, rng = simple_spread_v4.parallel_env(**settings), np.random.default_rng(seed)
    original.reset(seed=seed)
    names, steps = original.possible_agents, []
    while original.agents:
        state = state_of(original)
        goal = state.landmarks[:1] if seed % 2 else state.landmarks
        action = pushes_towards(goal, state, settings.get("continuous_actions"), rng)
        results = original.step(dict(zip(names, action, strict=True)))[:4]
        results = [np.array([result[name] for name in names]) for result in results]
        steps.append((state, action, *results, original.state()))
    return jax.tree.map(lambda *values: np.stack(values), *steps)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_single_steps_equal_the_original(settings):
    episodes = [play_original(settings, seed) for seed in range(8)]
    states, actions, observations, rewards, terminated, _, global_states = jax.tree.map(
        lambda *values: np.concatenate(values), *episodes
    )
    env = SimpleSpread(**settings)
    _, timestep = step_each(env, states, actions)
    np.testing.assert_allclose(timestep.observation, observations, atol=1e-5, strict=True)
    np.testing.assert_allclose(timestep.global_state, global_states, atol=1e-5, strict=True)
    np.testing.assert_allclose(timestep.reward, rewards, atol=1e-5)
    np.testing.assert_array_equal(timestep.terminated, terminated[:, 0])
    assert terminated.any() == env.terminate_on_success
    distances = np.linalg.norm(states.position[:, 1:] - states.position[:, :1], axis=-1)
    assert env.N == 1 or (distances < 0.3).sum() > 10


@pytest.mark.parametrize("settings", SETTINGS[:2], ids=str)
def test_a_whole_crowded_episode_equals_the_original(key, settings):
    states, actions, observations, rewards, _, truncated, _ = play_original(settings, seed=1)
    with jax.enable_x64():
        env = SimpleSpread(**settings)
        start = running(jax.tree.map(lambda values: values[0], states))
        _, timesteps = jax.lax.scan(lambda state, a: env.step(key, state, a), start, actions)
    np.testing.assert_allclose(timesteps.observation, observations, atol=1e-5)
    np.testing.assert_allclose(timesteps.reward, rewards, atol=1e-5)
    np.testing.assert_array_equal(timesteps.truncated, truncated[:, 0])


def test_starts_are_uniform_independent_and_at_rest(key):
    states = jax.jit(jax.vmap(SimpleSpread().initial))(jax.random.split(key, 4000))
    draws = np.concatenate([states.position, states.landmarks], axis=1).reshape(4000, 12).T
    assert min(stats.kstest(draw, stats.uniform(-1, 2).cdf).pvalue for draw in draws) > 1e-4
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(12), atol=0.07)
    assert not np.any(states.velocity)


def test_the_gradient_equals_finite_differences_from_coincident_agents(key):
    with jax.enable_x64():
        env = SimpleSpread(continuous_actions=True)
        position = np.array([[0.0, 0.0], [0.0, 0.0], [0.2, 0.1]])
        start = SpreadState(position, 0 * position, np.array([[1, 0.5], [-1, 0.2], [0, -1]]))
        rng = np.random.default_rng(0)
        actions, direction = rng.uniform(0.1, 0.9, (2, 4, 3, 5))

        @jax.jit
        @jax.value_and_grad
        def score(actions):
            _, rewards = jax.lax.scan(lambda s, a: env.transition(key, s, a)[:2], start, actions)
            return jnp.sum(rewards)

        above, below = (score(actions + h * direction)[0] for h in (1e-7, -1e-7))
        slope = np.sum(np.asarray(score(actions)[1]) * direction)
        assert slope == pytest.approx(float(above - below) / 2e-7, rel=1e-4)
        assert abs(slope) > 0.01
