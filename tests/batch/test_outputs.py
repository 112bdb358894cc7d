"""The ways in which a rollout saves time and memory, each against the plain way."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

import jaxenv
from jaxenv import Batch
from jaxenv.compiler import linking
from tests.toys import Clock, assert_trees_close, assert_trees_equal

needs_our_code = pytest.mark.skipif(
    bool(linking.find_obstacle()), reason="it needs our machine code"
)
FUSED_LOOP = "custom_call @jaxenv_"


def play(key, batch, steps=40, policy=None, **options):
    return jaxenv.rollout(key, batch, policy or jaxenv.random_policy(batch), steps, **options)


def assert_is_a_loop_of_steps(key, batch, end, trajectory):
    """Take its actions one by one, with the keys that `rollout` gives to each step."""
    (state, timestep), step = jax.jit(batch.reset)(key), jax.jit(batch.step)
    trajectory = jax.device_get(trajectory)
    for number, pair in enumerate(jax.random.split(key, (len(trajectory.done), 2))):
        row = jax.tree.map(lambda rows, number=number: rows[number], trajectory)
        assert_trees_close((row.observation, row.time), (timestep.observation, state.time))
        state, timestep = step(pair[1], state, row.action)
        assert_trees_close(
            (row.next_observation, row.reward, row.terminated, row.truncated),
            (timestep.final_observation, timestep.reward, timestep.terminated, timestep.truncated),
        )
    assert_trees_close((end.state, end.timestep), (state, timestep))
    assert trajectory.done.any()


@needs_our_code
@pytest.mark.parametrize(("id", "n"), [("CartPole-v1", 70), ("Taxi-v4", 3)])
def test_a_small_loop_is_one_function_that_takes_the_same_steps(key, full_compiles, id, n):
    batch = Batch(jaxenv.make(id, max_steps=15), n)
    lowered = jax.jit(play).lower(key, batch)
    assert lowered.as_text().count(FUSED_LOOP) == 1
    assert_is_a_loop_of_steps(key, batch, *lowered.compile()(key, batch))


@needs_our_code
def test_a_loop_is_left_to_xla_if_it_is_large_or_must_run_elsewhere(key, full_compiles):
    batch = Batch(jaxenv.make("CartPole-v1"), 64)

    def linear(key, timestep):
        return (timestep.observation @ jnp.ones((4, 2))).argmax(axis=-1)

    def observations(key, **options):
        return play(key, batch, **options)[1].observation

    traced = jax.jit(observations).trace(key)
    assert FUSED_LOOP in traced.lower().as_text()
    texts = {
        "many seeds": jax.jit(jax.vmap(observations)).lower(jax.random.split(key, 99)).as_text(),
        "a network": jax.jit(functools.partial(observations, policy=linear)).lower(key).as_text(),
        "a GPU": traced.lower(lowering_platforms=("cuda",)).as_text(),
        "an export": jax.export.export(jax.jit(observations))(key).mlir_module(),
    }
    assert [name for name, text in texts.items() if FUSED_LOOP in text] == []


def test_derivatives_and_checks_see_into_a_small_loop(key, full_compiles):
    def total(g, root=jnp.abs):
        def policy(key, timestep):
            return root(timestep.observation[:, :1])

        return play(key, Batch(jaxenv.make("Pendulum-v1", g=g), 8), 5, policy)[1].reward.sum()

    value, slope = jax.jit(jax.value_and_grad(total))(10.0)
    above, below = map(jax.jit(total), (10.01, 9.99))
    np.testing.assert_allclose([value, slope], [above, (above - below) / 0.02], rtol=0.02)
    with_nans = checkify.checkify(functools.partial(total, root=jnp.sqrt), checkify.nan_checks)
    assert "sqrt" in jax.jit(with_nans)(10.0)[0].get()


def test_observations_that_are_made_after_the_loop_are_those_of_its_steps(key):
    batch = Batch(jaxenv.make("MinAtar/Breakout-v1"), 5)
    lowered = jax.jit(play).lower(key, batch)
    assert linking.find_obstacle() or any(
        FUSED_LOOP in line and "<40x5x10x10x4xi1>" in line
        for line in lowered.as_text().splitlines()
    )
    assert_is_a_loop_of_steps(key, batch, *lowered.compile()(key, batch))


def test_a_rollout_takes_the_memory_of_a_donated_trajectory_and_only_its_fields(key):
    batch = Batch(Clock(), 4)

    @functools.partial(jax.jit, donate_argnames="into")
    def go_on(start, into=None):
        return play(key, batch, 7, start=start, into=into)

    middle, first = go_on(None)
    expected_end, expected = go_on(middle)
    address = first.observation.unsafe_buffer_pointer()
    end, second = go_on(middle, first.replace(next_observation=None))
    assert_trees_equal((end, second), (expected_end, expected.replace(next_observation=None)))
    assert first.observation.is_deleted()
    assert address in [rows.unsafe_buffer_pointer() for rows in jax.tree.leaves(second)]


def test_a_trajectory_to_write_over_must_fit(key):
    batch = Batch(Clock(), 4)
    _, old = play(key, batch, 3)
    for wrong, message in [
        (
            old.replace(reward=old.reward[:2]),
            r"into.reward must be float32\[3, 4\], got .*\[2, 4\]",
        ),
        (old.replace(reward=np.zeros((3, 4), np.int8)), r"into.reward must be float32.*got int8"),
        (old.replace(player=old.action), r"into.player must be None, got int32"),
    ]:
        with pytest.raises(ValueError, match=message):
            play(key, batch, 3, into=wrong)
    with pytest.raises(TypeError, match="must be a Trajectory, got a tuple"):
        play(key, batch, 3, into=(old,))
