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


def steps_of(pool, actions):
    """Return what the adapter gives for one lane's first episode."""
    simulator = from_envpool(pool).simulator
    simulator.reset(0)
    steps = []
    for action in actions:
        steps.append(simulator.step(action))
        if steps[-1].done:
            break
    simulator.close()
    return steps


@pytest.mark.parametrize("id", ["CartPole-v1", "FrozenLake-v1", "Hopper-v5", "LunarLander-v3"])
@pytest.mark.parametrize("wrap", [lambda pool: pool, lambda pool: TransformReward(pool, np.copy)])
def test_a_termination_on_the_last_allowed_step_is_kept(id, wrap):
    def made(limit):
        return envpool.make_gymnasium(id, num_envs=1, seed=3, max_episode_steps=limit)

    original, seen = made(1000), []
    action = np.ones((1, *original.action_space.shape), original.action_space.dtype)
    original.reset()
    while not (seen and seen[-1][2]):
        seen.append(original.step(action))
    for limit, flags in (len(seen), (True, True)), (len(seen) - 1, (False, True)):
        pool = made(limit)
        steps = steps_of(wrap(pool), [action] * 1000)
        assert (len(steps), steps[-1].terminated, steps[-1].truncated) == (limit, *flags)
        for ours, (observation, reward, *_) in zip(steps, seen, strict=False):
            np.testing.assert_array_equal(ours.final_observation, observation)
            np.testing.assert_array_equal(ours.reward, reward)
        assert "step" not in vars(pool)


def test_atari_says_itself_whether_the_game_ended_on_the_last_step():
    def played(limit):
        pool = envpool.make_gymnasium("Breakout-v5", num_envs=1, seed=3, max_episode_steps=limit)
        return steps_of(pool, [np.ones(1, np.int32)] * 1000)

    length = len(played(1000))
    assert [played(limit)[-1].terminated for limit in (length - 1, length)] == [False, True]


def test_what_has_no_fixed_batch_is_refused():
    with pytest.raises(ValueError, match="without batch_size"):
        from_envpool(envpool.make_gymnasium("CartPole-v1", num_envs=4, batch_size=2))
    with pytest.raises(TypeError, match="make_gymnasium"):
        from_envpool(envpool.make_dm("CartPole-v1"))
