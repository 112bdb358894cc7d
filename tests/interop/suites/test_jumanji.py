import chex
import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings

with default_settings():
    jumanji = pytest.importorskip("jumanji")
    wrappers = pytest.importorskip("jumanji.wrappers")
adapter = jaxenv.interop.jumanji


@pytest.mark.parametrize("name", ["Maze-v0", "Minesweeper-v0", "TSP-v1"])
def test_passes_the_checker(name):
    assert jaxenv.check_env(jaxenv.make(f"jumanji:{name}"), lanes=4, steps=64) is None


def test_a_timeout_is_a_truncation_even_when_the_goal_is_reached_on_it(key):
    env = jaxenv.make("jumanji:Maze-v0", max_steps=1)
    peer = default_settings()(jumanji.make)("Maze-v0", time_limit=1)

    def step(key):
        state, first = env.reset(key)
        action = specs.sample(key, env.spec.action, first.action_mask)
        with default_settings():
            theirs = peer.step(peer.reset(key)[0], action)[1]
        return env.step(key, state, action)[1], theirs

    ours, theirs = jax.jit(jax.vmap(step))(jax.random.split(key, 256))
    assert (theirs.discount == 0).all()
    assert ours.truncated.all()
    assert ours.terminated.tolist() == ours.reward.tolist() == theirs.reward.tolist()
    assert ours.terminated.any()
    np.testing.assert_array_equal(ours.observation["walls"], theirs.observation.walls)
    np.testing.assert_array_equal(ours.action_mask, theirs.observation.action_mask)
    with pytest.raises(ValueError, match="built for at most 1 steps"):
        env.replace(max_steps=2)


def test_gets_the_compact_schedule_with_the_plain_ones_results(played):
    env = jaxenv.make("jumanji:Maze-v0", max_steps=3)
    chosen = played(env, 32, 6)
    chex.assert_trees_all_equal(chosen, played(env, 32, 6, schedule="plain"))
    assert len({walls.tobytes() for walls in chosen.observation["walls"][::3, 0]}) == 2


def test_a_joint_mask_is_one_flat_choice(key):
    env = jaxenv.make("jumanji:Minesweeper-v0")
    assert env.spec.action == specs.Discrete(100)
    _, timestep = jax.jit(lambda: env.step(key, env.reset(key)[0], 27))()
    assert np.argwhere(timestep.observation["board"] >= 0).tolist() == [[2, 7]]
    assert np.flatnonzero(~timestep.action_mask).tolist() == [27]
    assert jaxenv.make("jumanji:Cleaner-v0").spec.action == specs.Discrete(4, (3,))
    assert jaxenv.make("jumanji:RubiksCube-v0").spec.action == specs.MultiDiscrete([6, 1, 3])


def test_a_step_draws_from_its_own_key(key):
    env = jaxenv.make("jumanji:Game2048-v1")

    def board(step_key):
        state, first = env.reset(key)
        return env.step(step_key, state, first.action_mask.argmax())[1].observation["board"]

    assert len(np.unique(jax.jit(jax.vmap(board))(jax.random.split(key, 16)), axis=0)) > 4


def test_the_step_count_may_reach_the_limit():
    spec = jaxenv.make("jumanji:Snake-v1", time_limit=7).spec
    assert spec.observation["step_count"] == specs.Box(0, 7, (), np.int32)


def test_specs_both_ways_and_bad_names():
    inner = {"b": specs.Discrete(3), "c": specs.MultiDiscrete([2, 5])}
    spec = {"a": inner, "d": specs.Box([0, 1], 9, dtype=np.uint8), "e": specs.Box(0, np.inf)}
    assert adapter.from_spec(adapter.to_spec(spec)) == spec
    assert adapter.to_spec(spec).generate_value().a.c.tolist() == [0, 0]
    with pytest.raises(jaxenv.SpecError, match="no spec for a tuple"):
        adapter.to_spec((specs.Discrete(2),))
    with pytest.raises(ValueError, match=r"other tasks.*Maze-v0"):
        jaxenv.make("jumanji:Maze-v1")
    with pytest.raises(TypeError, match="without its wrappers"):
        adapter.from_jumanji(wrappers.AutoResetWrapper(jumanji.make("Maze-v0")))


def test_trains(trained):
    line = "jumanji:Snake-v1 --param num_rows=3 --param num_cols=3 --param max_steps=12"
    assert trained(f"{line} --steps 30k --no-convolution") > 2.5
