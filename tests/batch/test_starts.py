"""Every schedule's starts and gradients, against sums that share no code with `Batch`."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify
from jax.extend.random import threefry_2x32

import jaxenv
from jaxenv import specs
from jaxenv.wrappers import Randomize

LANES, STEPS = 11, 12
ENDS = np.random.default_rng(0).random((STEPS, LANES)) < 0.3
ENDS[5] = True  # More lanes than one block of "compact" holds.
KEY = np.uint32([7, 9])

every_schedule = pytest.mark.parametrize("schedule", ["plain", "spare", "compact"])
scheduled = pytest.mark.parametrize("schedule", ["spare", "compact"])


@pytest.fixture(scope="module")
def draws():
    """Return the uniform draw behind the episode that each lane is in after each step."""
    lanes = np.arange(LANES, dtype=np.uint32)
    words = threefry_2x32(KEY, np.concatenate([np.full(LANES, 0x5EED, np.uint32), lanes]))
    high, low = np.asarray(words, np.uint64).reshape(2, LANES)
    episodes = ENDS.cumsum(axis=0).astype(np.uint64)
    counters = (high << 32 | low) + episodes * np.uint64(0x9E3779B97F4A7C15)
    keys = np.stack([counters >> 32, counters], axis=-1).astype(np.uint32)
    return np.asarray(jax.vmap(jax.vmap(jax.random.uniform))(keys))


def unchanged(start):
    return start


class Stay(jaxenv.Env):
    """Stays where it starts, at `shape(scale * draw)`, until it is told to end."""

    scale: float = 1.0
    shape: Callable = jaxenv.static(unchanged)

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(-np.inf, np.inf), specs.Discrete(2))

    def initial(self, key):
        return self.shape(self.scale * jax.random.uniform(key))

    def transition(self, key, state, action):
        return state, 0.0, action == 1

    def observe(self, state):
        return state


def starts(batch_for, scales):
    """Return each start that is made, and 0 elsewhere. The batch is made anew for every step."""

    def step(state, inputs):
        state, timestep = batch_for(inputs[0]).step(KEY, state, inputs[1])
        return state, jnp.where(timestep.done, timestep.observation, 0)

    return jax.lax.scan(step, batch_for(scales[0]).reset(KEY)[0], (scales, ENDS))[1]


@jax.custom_vjp
def times(scale, start):
    return scale * start


times.defvjp(lambda *both: (both[0] * both[1], both), lambda both, g: (g * both[1], g * both[0]))

WAYS_TO_SCALE = {
    "a leaf": lambda scale: {"env": Stay(scale)},
    "per_env": lambda scale: {"env": Stay(), "per_env": {"scale": jnp.full(LANES, scale)}},
    "a closure": lambda scale: {"env": Stay(shape=lambda start: scale * start)},
    "a custom rule": lambda scale: {"env": Stay(shape=lambda start: times(scale, start))},
}


@every_schedule
@pytest.mark.parametrize(
    "way",
    [
        pytest.param(way, marks=() if way == "a closure" else pytest.mark.slow)
        for way in WAYS_TO_SCALE
    ],
)
def test_each_start_and_its_gradient_follow_that_steps_value(draws, schedule, way):
    def total(scales):
        found = starts(
            lambda scale: jaxenv.Batch(n=LANES, schedule=schedule, **WAYS_TO_SCALE[way](scale)),
            scales,
        )
        return found.sum(), found

    scales = np.float32(1 + np.arange(STEPS) // 2 % 3)
    slopes, found = jax.jit(jax.grad(total, has_aux=True))(scales)
    np.testing.assert_allclose(found, ENDS * draws * scales[:, None], rtol=1e-6)
    np.testing.assert_allclose(slopes, (ENDS * draws).sum(axis=1), rtol=1e-5)


@pytest.mark.slow
@scheduled
def test_first_and_second_derivatives_reach_what_a_sampler_closes_over(schedule):
    def total(root):
        env = Randomize(Stay(), lambda key: {"scale": root**2})
        return starts(lambda _: jaxenv.Batch(env, LANES, schedule=schedule), np.ones(STEPS)).sum()

    def derivatives(root):
        (value, first), (_, second) = jax.jvp(jax.value_and_grad(total), (root,), (1.0,))
        return first / value, second / value

    np.testing.assert_allclose(jax.jit(derivatives)(3.0), (2 / 3, 2 / 9), rtol=1e-5)


@dataclasses.dataclass(frozen=True)
class Quiet:
    """Prints alike whatever it holds."""

    factor: float = dataclasses.field(repr=False)
    how: str

    def __call__(self, start):
        table = np.ones(5000, np.float32)
        table[2500] = self.factor
        if self.how == "in a table":
            return jax.jit(lambda start: start * jnp.asarray(table)[2500])(start)
        if self.how == "on the host":
            return jax.pure_callback(self.on_the_host, start, start, vmap_method="expand_dims")
        return start * self.factor

    def on_the_host(self, start):
        return np.asarray(start) * np.float32(self.factor)


@pytest.mark.parametrize("how", ["as a literal", "in a table", "on the host"])
@pytest.mark.slow
def test_spares_give_way_to_a_static_value_that_prints_alike(draws, how):
    old, new = (jaxenv.Batch(Stay(shape=Quiet(x, how)), LANES, schedule="spare") for x in (1, 100))
    state, _ = old.step(KEY, old.reset(KEY)[0], ENDS[0])
    fresh = ENDS[1] & ~ENDS[0]  # None of these has used its spare.
    seen = np.asarray(new.step(KEY, state, fresh)[1].observation)
    assert fresh.any()
    np.testing.assert_allclose(seen[fresh], 100 * draws[1, fresh], rtol=1e-6)


def test_a_state_may_join_lanes_that_had_different_parameters():
    old, new = (jaxenv.Batch(Stay(scale), 3, schedule="spare") for scale in (1, -1))
    first, second = (b.step(KEY, b.reset(KEY)[0], np.int32([1, 0, 0]))[0] for b in (new, old))
    joined = jax.tree.map(lambda a, b: np.concatenate([a[:1], b[1:]]), first, second)
    assert (new.step(KEY, joined, np.int32([0, 1, 1]))[1].observation < 0).all()


def test_equal_functions_at_two_addresses_give_one_program():
    def lowered(shape):
        batch = jaxenv.Batch(Stay(shape=shape), 2, schedule="spare")
        return jax.jit(lambda key: batch.step(key, batch.reset(key)[0], np.ones(2, int))).lower(KEY)

    first, second = (lowered(lambda start: jax.nn.relu(start)).as_text() for _ in range(2))
    assert first == second
    assert "stablehlo.while" in first


@pytest.mark.slow
@every_schedule
def test_checkify_finds_nothing_even_under_vmap(draws, schedule):
    def play(scale):
        return starts(lambda s: jaxenv.Batch(Stay(s), LANES, schedule=schedule), scale)

    checked = checkify.checkify(jax.vmap(play), checkify.all_checks)
    error, found = jax.jit(checked)(np.float32([[1] * STEPS, [2] * STEPS]))
    error.throw()
    np.testing.assert_allclose(found, [ENDS * draws, 2 * ENDS * draws], rtol=1e-6)


@scheduled
@pytest.mark.slow
def test_a_seed_with_no_finished_lane_keeps_its_episodes_while_another_restarts(schedule):
    batch = jaxenv.Batch(Stay(), 2, schedule=schedule)

    def step(ends):
        state = batch.reset(KEY)[0]
        return batch.step(KEY, state.replace(inner=state.inner + 5), ends)[1].observation

    is_kept = jax.jit(jax.vmap(step))(np.int32([[0, 0], [1, 0]])) > 5
    assert is_kept.tolist() == [[True, True], [False, True]]


def test_a_spare_gives_way_to_one_changed_number_of_a_large_parameter():
    class Tabled(Stay):
        table: jax.Array = np.ones(100, np.float32)

        def initial(self, key):
            return super().initial(key) * self.table[-1]

    tables = np.ones((2, 100), np.float32)
    old = jaxenv.Batch(Tabled(), 2, per_env={"table": tables}, schedule="spare")
    state, _ = old.step(KEY, old.reset(KEY)[0], np.int32([1, 0]))
    new = old.replace(per_env={"table": np.where(np.arange(100) == 99, -tables, tables)})
    assert new.step(KEY, state, np.int32([0, 1]))[1].observation[1] < 0
    unforced = jaxenv.Batch(Tabled(), 1024, per_env={"table": np.ones((1024, 100))})
    assert jax.eval_shape(unforced.reset, KEY)[0].restarts.spare is None
