"""`reset_to`, `restart` and `evaluate(per_env=...)`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, SpecError, specs, testing
from jaxenv.wrappers import EpisodeStatistics, FrameStack, Levels, Randomize, Trials
from tests.toys import Clock, Drift, assert_trees_close, assert_trees_equal, types

GIVEN = {"start": 5, "count": 2}
END, GO_ON = np.ones(4, int), np.zeros(4, int)


def starts(key, batch, episodes):
    """Return each lane's first starts, by ending every episode on its first step."""
    state, timestep = batch.reset(key)
    found = [timestep.observation[:, 0]]
    for _ in range(episodes - 1):
        state, timestep = batch.step(key, state, END)
        found.append(timestep.observation[:, 0])
    return np.stack(found)


def any_pull(key):
    return {"pull": jax.random.uniform(key)}


def test_an_episode_begins_at_the_given_state_in_its_usual_types(key):
    env = Clock()
    state, timestep = env.reset_to(GIVEN)
    assert types(state) == types(env.reset(key)[0])
    assert (timestep.observation.tolist(), timestep.reward, timestep.done) == ([5, 2], 0, False)
    assert state.time == 0
    assert env.step(key, state, 0)[1].observation.tolist() == [5, 3]
    assert jax.grad(lambda x: Drift().reset_to(x)[1].observation)(2.0) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"start": 5}, "a state like Clock.initial's"),
        (GIVEN | {"count": 0.5}, r"\['count'\] must be int32\[\]"),
        (GIVEN | {"start": np.zeros(2)}, r"\['start'\] must be float32\[\]"),
    ],
)
def test_another_kind_of_state_is_refused(given, message):
    with pytest.raises(SpecError, match=message):
        Clock().reset_to(given)


def test_wrappers_begin_their_own_state_around_a_given_one(key):
    env = EpisodeStatistics(FrameStack(Trials(Clock(max_steps=1), 2), 2))
    state, timestep = env.reset_to(GIVEN)
    assert timestep.observation.tolist() == [[5, 2]] * 2
    state, timestep = jax.jit(env.step)(key, state, 0)
    assert timestep.observation.tolist() == [[5, 2]] * 2
    assert env.reset_to(state.inner)[1].info["episode_length"] == 1


def test_a_start_that_a_wrapper_would_have_to_make_up_is_refused(key):
    with pytest.raises(ValueError, match="reset_to has no key"):
        Randomize(Drift(), any_pull).reset_to(1.0)
    with pytest.raises(ValueError, match="has no level"):
        Levels(Drift()).reset_to(1.0)
    batch = Batch(Randomize(Drift(), any_pull), 3)
    timestep = batch.reset_to(key, np.arange(3.0))[1]
    assert timestep.observation.tolist() == [0, 1, 2]
    assert_trees_equal(timestep.info, batch.reset(key)[1].info)


def test_a_state_with_a_key_goes_between_an_env_and_a_batch(key):
    env = testing.fake_env(jaxenv.EnvSpec(specs.Box(0, 1), specs.Discrete(2)))
    batch = Batch(env, 2)
    state, timestep = batch.reset(key)
    assert_trees_equal(batch.reset_to(key, state.inner), (state, timestep))
    one = jax.tree.map(lambda rows: rows[1], state.inner)
    assert env.reset_to(one)[1].observation == timestep.observation[1]
    own, seen = jax.vmap(env.reset)(jax.random.split(key))
    assert_trees_equal(batch.reset_to(key, own.inner)[1], seen)


@pytest.mark.parametrize("schedule", ["plain", "spare", "compact"])
def test_chosen_lanes_move_on_to_their_next_episode(key, schedule):
    batch = Batch(Clock(max_steps=9), 4, schedule=schedule)
    expected, lanes = starts(key, batch, 4), np.arange(4)
    state, timestep = batch.reset_to(key, {"start": lanes + 5, "count": GO_ON})
    assert timestep.observation[:, 0].tolist() == [5, 6, 7, 8]
    state, _ = batch.step(key, state, [1, 1, 0, 0])
    state, _ = batch.step(key, state, GO_ON)
    state, timestep = batch.restart(state, [True, False, True, False])
    assert timestep.observation[:, 0].tolist() == [*expected[[2, 1, 1], lanes[:3]], 8]
    assert timestep.observation[:, 1].tolist() == state.time.tolist() == [0, 1, 0, 2]
    assert not timestep.reward.any()
    np.testing.assert_array_equal(timestep.final_observation, timestep.observation)
    timestep = batch.step(key, state, END)[1]
    np.testing.assert_array_equal(timestep.observation[:, 0], expected[[3, 2, 2, 1], lanes])


@pytest.mark.parametrize("devices", [1, 4])
def test_frozen_lanes_restart_as_they_would_have_by_themselves(key, devices):
    mesh = jax.make_mesh((devices,), ("lanes",)) if devices > 1 else None
    expected = starts(key, Batch(Clock(), 4), 2)
    batch = Batch(Clock(), 4, autoreset=False, mesh=mesh)
    first = {"start": expected[0], "count": GO_ON}
    state, _ = batch.step(key, batch.reset_to(key, first)[0], [1, 1, 0, 0])
    state, timestep = batch.restart(state, np.array([True, False, True, False]))
    assert timestep.done.tolist() == state.done.tolist() == [False, True, False, False]
    seen = np.asarray(batch.step(key, state, GO_ON)[1].observation)
    np.testing.assert_array_equal(seen[:, 0], expected[[1, 0, 1, 0], np.arange(4)])
    assert seen[:, 1].tolist() == [1, 1, 1, 2]


def test_a_restart_takes_the_parameters_of_the_moment_and_their_gradient(key):
    batch = Batch(Drift(), 2, schedule="spare")
    state, before = batch.reset(key)

    def restarted(spread):
        changed = batch.replace(per_env={"spread": spread})
        return changed.restart(state, np.array([True, False]))[1].observation

    unit = restarted(jnp.ones(2))
    assert_trees_close(restarted(jnp.full(2, 9.0)), jnp.stack([9 * unit[0], before.observation[1]]))
    assert_trees_close(jax.jacobian(restarted)(jnp.ones(2))[0, 0], unit[0])


def test_lanes_must_be_named_in_full(key):
    batch = Batch(Clock(), 4)
    state, _ = batch.reset(key)
    for where in [0, 1, 2, 3], [True], True:
        with pytest.raises(SpecError, match="a bool for each of 4 lanes"):
            batch.restart(state, where)
    with pytest.raises(SpecError, match="leading axis of 4 lanes"):
        batch.reset_to(key, GIVEN)


def test_evaluate_plays_one_episode_for_each_value(key):
    def push(key, timestep):
        return jnp.ones_like(timestep.observation)

    @jax.jit
    def returns(env, per_env=None):
        return jaxenv.evaluate(key, env, push, 2, per_env=per_env).returns

    each = returns(Drift(), {"pull": jnp.array([0.1, 3.0])})
    assert_trees_close(each, jnp.stack([returns(Drift(pull=0.1))[0], returns(Drift(pull=3))[1]]))
    with pytest.raises(ValueError, match="one value a lane"):
        returns(Drift(), {"pull": jnp.ones(3)})
