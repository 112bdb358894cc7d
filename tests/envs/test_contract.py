"""What every registered id must do, whatever its rules."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs

# Sizes that all differ from the defaults and from each other, so that a swap cannot hide.
OTHER_SIZES = {
    "Acrobot-v1": {"max_vel_1": 3.0, "max_vel_2": 5.0},
    "CartPole-v1": {"x_threshold": 1.5, "theta_threshold_radians": 0.4},
    "MountainCar-v0": {"min_position": -0.9, "max_position": 0.7, "max_speed": 0.02},
    "MountainCarContinuous-v0": {"min_action": -0.5, "max_action": 2.0},
    "Pendulum-v1": {"max_speed": 3.0, "max_torque": 5.0},
}


@pytest.mark.parametrize("env_id", jaxenv.registered())
def test_passes_the_checker(env_id):
    assert jaxenv.check_env(jaxenv.make(env_id)) is None


@pytest.mark.parametrize("env_id", jaxenv.registered())
def test_runs_through_resets_with_x64_and_other_sizes(env_id):
    with jax.enable_x64():
        env = jaxenv.make(env_id, **OTHER_SIZES[env_id], max_steps=7)
        batch, policy = jaxenv.Batch(env, 5), jaxenv.random_policy(env)
        run = jax.jit(lambda batch, key: jaxenv.rollout(key, batch, policy, 23))
        end, trajectory = jax.device_get(run(batch, jax.random.key(0)))
        spec = specs.batched(batch.spec, 23)
        for part, value in [
            (spec.observation, trajectory.observation),
            (spec.observation, trajectory.next_observation),
            (spec.action, trajectory.action),
            (spec.reward, trajectory.reward),
            (spec.done, trajectory.done),
        ]:
            specs.validate(part, value)
            assert [x.dtype for x in jax.tree.leaves(value)] == [
                leaf.dtype for leaf in jax.tree.leaves(part)
            ]
    assert (trajectory.done.sum(axis=0) >= 3).all()
    assert all(type(x) is np.ndarray for x in jax.tree.leaves(end.state))
