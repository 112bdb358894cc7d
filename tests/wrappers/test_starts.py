import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch
from jaxenv.wrappers import ActionRepeat, EpisodeStatistics, LastStep, Levels, Randomize, Trials
from tests.toys import Clock, Drift, Echo, assert_trees_equal


def played(key, env, actions):
    state, _ = env.reset(key)
    return jax.lax.scan(lambda state, act: env.step(key, state, act), state, jnp.array(actions))[1]


def test_each_episode_starts_at_a_level_of_the_range(key):
    @jax.jit
    def first_steps(env):
        steps = jaxenv.rollout(key, Batch(env, 64), lambda *_: jnp.ones(64, int), 3)[1]
        return steps.info["level"].ravel(), steps.observation[..., 0].ravel()

    def start_of(level):
        return Clock().initial(jax.random.key(level))["start"]

    for first, count in (10, 3), (2**31 - 2, 2):
        levels, starts = first_steps(Levels(Clock(), first, count))
        assert sorted(set(levels.tolist())) == list(range(first, first + count))
        assert starts.tolist() == jax.vmap(start_of)(levels).tolist()
    timestep = Levels(Clock(), 10).reset(jax.random.key(1, impl="rbg"))[1]
    assert timestep.observation[0] == start_of(10)


def test_lanes_can_replay_chosen_levels(key):
    timestep = Batch(Levels(Clock()), 3, per_env={"first": [4, 9, 4]}).reset(key)[1]
    assert timestep.info["level"].tolist() == [4, 9, 4]
    assert timestep.observation[0, 0] == timestep.observation[2, 0] != timestep.observation[1, 0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Levels(Clock(), count=0), "at least 1"),
        (lambda: Levels(Clock(), 2**31 - 1, 2), "the last level"),
        (lambda: Levels(Levels(Clock())), "keep one"),
        (lambda: Trials(Clock(), 0), "at least 1"),
        (lambda: Trials(Trials(Clock(), 2), 2), "keep one"),
    ],
)
def test_impossible_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(("last", "ending"), [(1, "terminated"), (0, "truncated")])
def test_tries_share_a_start_and_each_has_the_whole_time_limit(key, last, ending):
    env = Trials(EpisodeStatistics(Clock(max_steps=2)), 3)
    steps = played(key, env, [1, 0, 0, 0, last, 0])
    assert env.max_steps == 6
    assert set(steps.observation[:, 0].tolist()) == {float(env.reset(key)[1].observation[0])}
    assert steps.observation[:5, 1].tolist() == [0, 1, 0, 1, 2]
    assert steps.info["trial"][:5].tolist() == [0, 1, 1, 2, 2]
    assert steps.info["trial_done"][:5].tolist() == [1, 0, 1, 0, 1]
    assert steps.info["episode_length"][:5].tolist() == [1, 1, 2, 1, 2]
    assert steps.reward.tolist() == [1, 1, 1, 1, 1, 0]
    assert steps.done.tolist() == getattr(steps, ending).tolist() == [0, 0, 0, 0, 1, 1]
    assert bool(steps.terminated[-1]) == (ending == "terminated")


def test_a_try_counts_the_innermost_envs_steps(key):
    steps = played(key, Trials(ActionRepeat(Clock(max_steps=3), 2), 2), [0] * 4)
    assert steps.reward.tolist() == [2, 1, 2, 1]
    assert steps.truncated.tolist() == [0, 0, 0, 1]
    assert Trials(Clock(max_steps=None), 2).max_steps is None


def test_tries_share_their_parameters(key):
    env = Trials(Randomize(Drift(max_steps=1), lambda key: {"pull": jax.random.uniform(key)}), 3)
    steps = jaxenv.rollout(key, Batch(env, 1), jaxenv.random_policy(env), 6)[1]
    pulls = steps.info["parameters"]["pull"][:, 0].tolist()
    assert pulls == [pulls[0]] * 3 + [pulls[3]] * 3
    assert pulls[0] != pulls[3]


def test_the_last_step_is_shown_and_forgotten_at_a_restart(key):
    env = LastStep(Drift(max_steps=2))
    steps = jaxenv.rollout(key, Batch(env, 8), lambda *_: jnp.full(8, 3.0), 4)[1]
    after = steps.next_observation
    assert_trees_equal((after["last_action"], after["last_reward"]), (steps.action, steps.reward))
    is_first = np.vstack([np.ones((1, 8), bool), steps.done[:-1]])
    for name in "last_action", "last_reward":
        np.testing.assert_array_equal(steps.observation[name] == 0, is_first)
    assert jaxenv.specs.contains(env.spec.observation, jax.tree.map(lambda x: x[0, 0], after))
    assert LastStep(Echo()).spec.observation["last_action"]["choice"].n == 3
