"""Each classic task beside the installed Gymnasium."""

import gymnasium
import jax
import numpy as np
import pytest
from scipy import stats

import jaxenv
from tests.envs.original import running, step_each

PI = np.pi
STATE_RANGES = {
    "CartPole-v1": ([-2.5, -3, -0.23, -3], [2.5, 3, 0.23, 3]),
    "Pendulum-v1": ([-30, -8], [30, 8]),
    "Acrobot-v1": ([-PI, -PI, -4 * PI, -9 * PI], [PI, PI, 4 * PI, 9 * PI]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
}
# At full speed one Runge-Kutta step of Acrobot magnifies float32's rounding a thousandfold.
TOLERANCES = {"Acrobot-v1": 5e-3, "Pendulum-v1": 2e-5}

OTHER_PHYSICS = {
    "CartPole-v1": {
        "gravity": 3.7,
        "masscart": 1.3,
        "masspole": 0.4,
        "length": 0.8,
        "force_mag": 7.0,
        "tau": 0.03,
        "x_threshold": 2.0,
        "theta_threshold_radians": 0.15,
        "kinematics_integrator": "semi-implicit",
        "sutton_barto_reward": True,
    },
    "Pendulum-v1": {"g": 3.7, "m": 1.4, "l": 0.7, "dt": 0.08, "max_speed": 6.0, "max_torque": 1.5},
    "Acrobot-v1": {
        "dt": 0.1,
        "link_length_1": 1.2,
        "link_mass_1": 0.8,
        "link_mass_2": 1.3,
        "link_com_pos_1": 0.4,
        "link_com_pos_2": 0.6,
        "link_moi": 0.9,
        "max_vel_1": 9.0,
        "max_vel_2": 20.0,
        "book_or_nips": "nips",
    },
    "MountainCar-v0": {
        "force": 0.002,
        "gravity": 0.003,
        "goal_position": 0.3,
        "goal_velocity": 0.02,
        "min_position": -1.0,
        "max_position": 0.5,
        "max_speed": 0.05,
    },
    "MountainCarContinuous-v0": {
        "power": 0.002,
        "goal_position": 0.3,
        "goal_velocity": 0.02,
        "min_action": -0.5,
        "max_action": 1.2,
    },
}


def swing_up(observation):
    cos, sin, speed = observation
    if cos > 0.9:
        return np.float32([-10 * np.arctan2(sin, cos) - 2 * speed])
    return np.float32([2 * np.sign(speed * (15 - speed**2 / 2 - 15 * cos))])


# A competent policy, and the return that it must reach.
EXPERTS = {
    "CartPole-v1": (lambda o: int(0.1 * o[0] + 0.3 * o[1] + 3 * o[2] + o[3] > 0), 500),
    "Pendulum-v1": (swing_up, -450),
    "Acrobot-v1": (lambda o: 2 * int(o[5] - 2 * o[4] > 0), -150),
    "MountainCar-v0": (lambda o: 2 * int(o[1] >= 0), -130),
    "MountainCarContinuous-v0": (lambda o: np.float32([1 if o[1] >= 0 else -1]), 85),
}
every_task = pytest.mark.parametrize("env_id", STATE_RANGES)


def original(env_id, params):
    env = gymnasium.make(env_id).unwrapped
    for name, value in params.items():
        (attribute,) = (a for a in (name, name.upper(), f"_{name}") if hasattr(env, a))
        setattr(env, attribute, value)
    if env_id == "CartPole-v1":
        env.total_mass, env.polemass_length = env.masscart + env.masspole, env.masspole * env.length
    env.reset(seed=0)
    return env


def state_type(env):
    return type(jax.eval_shape(env.initial, jax.random.key(0)))


@every_task
@pytest.mark.parametrize("variant", ["default", "other physics", "x64"])
def test_single_steps(env_id, variant):
    params = OTHER_PHYSICS[env_id] if variant == "other physics" else {}
    theirs, random, count = original(env_id, params), np.random.default_rng(0), 3000
    low, high = STATE_RANGES[env_id]
    states = random.uniform(low, high, (count, len(low))).astype(np.float32).astype(float)
    if isinstance(theirs.action_space, gymnasium.spaces.Discrete):
        actions = random.integers(theirs.action_space.n, size=count)
    else:
        actions = random.uniform(-3, 3, (count, 1)).astype(np.float32)
    expected = []
    for state, action in zip(states, actions, strict=True):
        theirs.state, theirs.steps_beyond_terminated = state.copy(), None
        expected.append(theirs.step(action)[:3])
    observations, rewards, endings = map(np.array, zip(*expected, strict=True))

    with jax.enable_x64(variant == "x64"):
        env = jaxenv.make(env_id, **params)
        _, ts = step_each(env, state_type(env)(*states.T), actions)
    tolerance = 1e-6 if variant == "x64" else TOLERANCES.get(env_id, 1e-6)
    np.testing.assert_allclose(ts.observation, observations, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(ts.reward, rewards, rtol=tolerance, atol=tolerance)
    assert (ts.terminated == endings).all()
    assert env_id == "Pendulum-v1" or 20 < endings.sum() < count - 20


@every_task
def test_whole_episodes_under_a_competent_policy(env_id, key):
    policy, least_return = EXPERTS[env_id]
    theirs, env = gymnasium.make(env_id), jaxenv.make(env_id)
    step, as_state = jax.jit(env.step), state_type(env)
    for seed in range(3):
        observation, _ = theirs.reset(seed=seed)
        total, done, time = 0.0, False, 0
        while not done:
            # These systems are unstable, so each step starts from the original's state.
            state = running(as_state(*np.float32(theirs.unwrapped.state)), time)
            action = policy(observation)
            observation, reward, terminated, truncated, _ = theirs.step(action)
            _, ts = jax.device_get(step(key, state, action))
            np.testing.assert_allclose(ts.observation, observation, atol=3e-5)
            assert ts.reward == pytest.approx(reward, abs=3e-5)
            assert (ts.terminated, ts.truncated) == (terminated, truncated)
            total, done, time = total + reward, terminated or truncated, time + 1
        assert total >= least_return


@every_task
def test_spaces_limit_and_starts(env_id, key):
    theirs, env = gymnasium.make(env_id), jaxenv.make(env_id)
    assert env.max_steps == theirs.spec.max_episode_steps
    for spec, space in (
        (env.spec.observation, theirs.observation_space),
        (env.spec.action, theirs.action_space),
    ):
        if isinstance(space, gymnasium.spaces.Discrete):
            assert spec == jaxenv.specs.Discrete(space.n)
        else:
            assert spec == jaxenv.specs.Box(space.low, space.high, space.shape, space.dtype)
    ours = np.asarray(jaxenv.Batch(env, 2000).reset(key)[1].observation)
    starts = np.array([theirs.reset(seed=seed)[0] for seed in range(2000)])
    assert (stats.ks_2samp(ours, starts).pvalue > 1e-4).all()


def test_acrobots_torque_noise_is_uniform():
    theirs, env = (
        original("Acrobot-v1", {"torque_noise_max": 0.5}),
        jaxenv.make("Acrobot-v1", torque_noise_max=0.5),
    )
    speeds = []
    for _ in range(1000):
        theirs.state = np.zeros(4)
        speeds.append(theirs.step(2)[0][5])
    _, ts = step_each(env, state_type(env)(*np.zeros((4, 1000))), np.full(1000, 2))
    assert stats.ks_2samp(ts.observation[:, 5], speeds).pvalue > 1e-4
