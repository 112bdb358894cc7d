"""`reset` and `step`: endings, casts and action checks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import SpecError
from tests.toys import Clock, Drift, Echo, assert_trees_equal

GOOD = {"choice": 1, "branches": np.array([1, 299]), "push": np.array([0.5, -0.5])}


def one(env, action):
    key = jax.random.key(0)
    return env.step(key, env.reset(key)[0], action)[1].observation


def two_lanes(env, action):
    key, batch = jax.random.key(0), jaxenv.Batch(env, 2)
    actions = jax.tree.map(
        lambda x: (jnp if isinstance(x, jax.Array) else np).stack([x, x]), action
    )
    seen = batch.step(key, batch.reset(key)[0], actions)[1].observation
    return jax.tree.map(lambda x: x[1], seen)


both_ways = pytest.mark.parametrize("echo", [one, two_lanes])


def test_the_limit_truncates_and_a_finished_episode_freezes(key):
    env = Clock()
    state, first = env.reset(key)
    assert (first.reward, first.done) == (0, False)
    history = []
    for action in [0, 0, 0, 1, 0]:
        state, ts = env.step(key, state, action)
        history.append((ts.observation[1], ts.reward, ts.terminated, ts.truncated, state.time))
    running = [(1, 1, False, False, 1), (2, 1, False, False, 2), (3, 1, False, True, 3)]
    assert history == [*running, (3, 0, False, True, 3), (3, 0, False, True, 3)]


def test_both_flags_may_be_set(key):
    env = Clock(max_steps=1)
    _, ts = env.step(key, env.reset(key)[0], 1)
    assert (ts.terminated, ts.truncated) == (True, True)


def test_the_truncated_hook_joins_the_limit(key):
    class Impatient(Clock):
        def truncated(self, state):
            return state["count"] == 1

    env = Impatient(max_steps=None)
    _, ts = env.step(key, env.reset(key)[0], 0)
    assert (ts.terminated, ts.truncated) == (False, True)


def test_legacy_and_typed_keys_agree(key):
    assert_trees_equal(Drift().reset(jax.random.PRNGKey(0)), Drift().reset(key))
    with pytest.raises(TypeError, match="must be one key"):
        Drift().reset(0)


def test_a_weakly_typed_state_costs_no_second_trace(key):
    class Weak(Drift):
        def initial(self, key):
            return 0.0

    first = Weak().reset(key)
    second = Weak().step(key, first[0], 0.5)
    assert list(map(jax.typeof, jax.tree.leaves(first))) == list(
        map(jax.typeof, jax.tree.leaves(second))
    )


@both_ways
@pytest.mark.parametrize("choice", [1, True, np.uint8(1), np.int64(1), np.array(1, np.int16)])
def test_any_integer_and_float64_are_cast(echo, choice):
    seen = echo(Echo(), GOOD | {"choice": choice})
    assert_trees_equal(seen, GOOD)
    assert (seen["choice"].dtype, seen["push"].dtype) == (np.int32, np.float32)


@both_ways
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choice": 1.0}, r"action\['choice'\].*got floats"),
        ({"choice": np.array([1])}, r"action\['choice'\]: expected shape"),
        ({"push": 0.5}, r"action\['push'\]: expected shape"),
        ({"extra": 0}, "action: expected a dict with keys"),
    ],
)
def test_a_misshapen_action_is_refused_when_traced(echo, change, message):
    with pytest.raises(SpecError, match=message):
        jax.jit(echo)(Echo(), GOOD | change)


BAD_NUMBERS = [
    ({"choice": 3}, r"action\['choice'\].*got 3"),
    ({"choice": -1}, r"action\['choice'\].*got -1"),
    ({"branches": np.array([2, 0])}, r"action\['branches'\].*got 2"),
    ({"push": np.array([0, np.nan])}, r"action\['push'\].*got nan"),
]


@both_ways
@pytest.mark.parametrize(("change", "message"), [*BAD_NUMBERS, ({"choice": 2**32}, "4294967296")])
def test_bad_numbers_are_refused_when_concrete(echo, change, message):
    with pytest.raises(SpecError, match=message):
        echo(Echo(), GOOD | change)


@both_ways
@pytest.mark.parametrize(("change", "message"), [*BAD_NUMBERS, ({"choice": 2}, "mask allows")])
def test_a_checked_env_raises_under_jit(echo, change, message):
    assert_trees_equal(jax.jit(echo)(Echo(checked=True), GOOD), GOOD)
    with pytest.raises(Exception, match=message):
        jax.block_until_ready(jax.jit(echo)(Echo(checked=True), GOOD | change))


@both_ways
@pytest.mark.parametrize(
    ("choice", "expected"), [(100, 2), (-7, 0), (np.uint32(2**32 - 1), 2), (np.uint8(0), 0)]
)
def test_a_traced_choice_is_clamped(echo, choice, expected):
    seen = jax.jit(echo)(Echo(), GOOD | {"choice": choice, "branches": np.uint8([9, 255])})
    assert (seen["choice"], seen["branches"].tolist()) == (expected, [1, 255])


def test_the_task_decides_about_a_box_action_out_of_bounds():
    assert one(Echo(checked=True), GOOD | {"push": [5, 0]})["push"].tolist() == [5, 0]


def test_a_checked_env_can_be_differentiated():
    assert jax.grad(lambda action: one(Drift(checked=True), action))(0.1) == 0.5


def test_shapes_can_be_read_without_running(key):
    class Unfinished(Clock):
        def initial(self, key):
            raise NotImplementedError

    assert jaxenv.specs.struct(Unfinished().spec).observation.shape == (2,)


def test_time_never_wraps(key):
    env = Clock(max_steps=None)
    state = env.reset(key)[0].replace(time=jnp.int32(2**31 - 2))
    for _ in range(2):
        state, timestep = env.step(key, state, 0)
        assert (state.time, timestep.done) == (2**31 - 1, False)
