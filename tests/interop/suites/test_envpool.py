import jax
import numpy as np
import pytest
from gymnasium.wrappers.vector import TransformReward

import jaxenv
from jaxenv.interop.envpool import from_envpool
from jaxenv.interop.gymnasium import from_gymnasium

envpool = pytest.importorskip("envpool")


@pytest.mark.parametrize("adapt", [from_envpool, from_gymnasium])
def test_every_step_is_a_real_one(key, adapt):
    with adapt(envpool.make_gymnasium("CartPole-v1", num_envs=8, max_episode_steps=20)) as batch:
        _, seen = jax.device_get(jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 200))
    before, after = seen.observation, seen.next_observation
    np.testing.assert_allclose(after[..., 0], before[..., 0] + 0.02 * before[..., 1], atol=1e-6)
    assert ((after[..., 1] > before[..., 1]) == seen.action).all()
    assert (seen.reward == 1).all()
    assert (np.abs(after[seen.terminated][:, 2]) > 0.2094).all()
    assert (np.abs(before[1:][seen.done[:-1]]) <= 0.05).all()
    assert (batch.max_steps, seen.terminated.any(), seen.truncated.any()) == (20, True, True)


def test_a_pool_is_stepped_and_restarted_through_its_wrappers(key):
    pool = envpool.make_gymnasium("CartPole-v1", num_envs=8, max_episode_steps=20)
    with from_gymnasium(TransformReward(pool, lambda reward: 3 * reward)) as batch:
        _, seen = jax.device_get(jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 100))
    going_on = ~seen.done[:-1]
    assert (seen.reward == 3).all()
    assert (seen.observation[1:] == seen.next_observation[:-1])[going_on].all()
    assert np.abs(seen.observation[1:][~going_on]).max() <= 0.05


def test_what_has_no_fixed_batch_is_refused():
    with pytest.raises(ValueError, match="without batch_size"):
        from_envpool(envpool.make_gymnasium("CartPole-v1", num_envs=4, batch_size=2))
    with pytest.raises(TypeError, match="make_gymnasium"):
        from_envpool(envpool.make_dm("CartPole-v1"))
