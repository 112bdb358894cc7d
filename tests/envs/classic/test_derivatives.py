import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxenv


def test_pendulums_gradient_equals_finite_differences(key):
    def total_reward(env, torques):
        def step(state, torque):
            state, timestep = env.step(key, state, torque)
            return state, timestep.reward

        state, _ = env.reset(key)
        start = jax.tree.map(lambda x: jnp.full_like(x, 0.75), state.inner)
        return jax.lax.scan(step, state.replace(inner=start), torques)[1].sum()

    torques = np.linspace(-1.5, 1.5, 5)[:, None]
    gradient, _ = ravel_pytree(jax.grad(total_reward, (0, 1))(jaxenv.make("Pendulum-v1"), torques))
    with jax.enable_x64():
        point, unravel = ravel_pytree((jaxenv.make("Pendulum-v1"), torques))
        value = jax.jit(jax.vmap(lambda nudge: total_reward(*unravel(point + nudge))))
        nudges = 1e-3 * np.eye(len(point))
        differences = np.asarray((value(nudges) - value(-nudges)) / 2e-3)
    assert np.abs(differences[:-1]).min() > 0.01
    np.testing.assert_allclose(gradient, differences, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("env_id", ["Acrobot-v1", "CartPole-v1", "MountainCarContinuous-v0"])
def test_a_shared_constant_has_a_derivative(env_id, key):
    env = jaxenv.make(env_id)
    action = jaxenv.specs.zeros(env.spec.action)

    @jax.jit
    def speed(gravity):
        changed = env.replace(gravity=gravity)
        return changed.step(key, changed.reset(key)[0], action)[1].observation[-1]

    difference = (speed(env.gravity * 1.1) - speed(env.gravity * 0.9)) / (0.2 * env.gravity)
    assert abs(difference) > 1e-5
    assert jax.grad(speed)(env.gravity) == pytest.approx(float(difference), rel=0.02)
