"""LunarLander against Gymnasium on Box2D, from the same states and with the same draws."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxenv
from benchmarks.checks.lander_reference import (
    IDS,
    make_original,
    pilot,
    play_at_random,
    play_by_heuristic,
    read_state,
    record_both_ways,
    record_episodes,
    replay_steps,
    sort_steps,
)
from jaxenv.interop.gymnasium import from_space

WINDY = {"enable_wind": True, "wind_power": 12.0, "turbulence_power": 1.9, "gravity": -7.0}


@pytest.mark.parametrize(
    ("options", "episodes"),
    [
        ({}, 12),
        pytest.param({}, 150, marks=pytest.mark.exhaustive),
        pytest.param({"continuous": True}, 60, marks=pytest.mark.exhaustive),
        pytest.param(WINDY, 60, marks=pytest.mark.exhaustive),
    ],
    ids=str,
)
def test_steps_agree_in_flight_on_the_ground_and_in_a_crash(options, episodes):
    steps = record_both_ways(make_original(**options), episodes)
    after, observation, reward, terminated = jax.device_get(
        replay_steps(jaxenv.make(IDS[0], **options), steps)
    )
    errors, kinds = abs(observation - steps.observation)[:, :6].max(axis=1), sort_steps(steps)
    assert min(each.sum() for each in kinds.values()) >= 8
    assert (steps.reward == 100).sum() >= 5
    assert errors[kinds["In flight"] | kinds["First touch"]].max() < 1e-5
    assert np.quantile(errors[kinds["On the ground"]], 0.99) < 1e-5
    assert np.quantile(errors[kinds["The crash"]], 0.9) < 1e-4
    assert np.quantile(abs(reward - steps.reward), 0.999) < 2e-3
    assert np.mean(terminated != steps.terminated) <= 1e-4
    assert np.mean((observation != steps.observation)[:, 6:].any(axis=1)) <= 1e-4

    # What no observation shows must be carried on rightly too.
    ours, theirs = after.world, steps.before.world
    goes_on = ~steps.terminated[:-1] & (ours.vertex[:-1] == theirs.vertex[1:]).all(axis=1)

    def agreement(part, tolerance=0):
        gaps = abs(part(ours)[:-1].astype(float) - part(theirs)[1:])[goes_on]
        return np.mean(gaps.reshape(len(gaps), -1).max(axis=1) <= tolerance)

    def order(world):
        left, right = np.moveaxis(world.slots[..., :2], 2, 0)
        return (left[..., 1] * right[..., 1] > 0) & (right[..., 0] <= left[..., 0])

    def points(world):
        exist = np.tile(world.slots[..., 1:2] > np.arange(2), 3)
        return np.where(exist, world.slots[..., 2:], -1)

    assert order(theirs).any()
    for part in order, points, *(lambda x, n=n: vars(x)[n] for n in ("boxes", "joint_impulses")):
        assert agreement(part, 2e-3) > 0.995
    assert agreement(lambda world: world.still) > 0.999
    assert np.mean((after.phases[:-1] == steps.before.phases[1:])[goes_on]) > 0.999


@pytest.mark.exhaustive
@pytest.mark.parametrize("options", [{}, WINDY], ids=str)
def test_a_start_follows_from_the_same_draws(options):
    task, draws, theirs = make_original(**options), [], []
    for seed in range(50):
        rng, _ = gymnasium.utils.seeding.np_random(seed)
        heights, push = rng.uniform(0, 20 / 3, 12), rng.uniform(-1000, 1000, 2)
        phases = [rng.integers(-9999, 9999) if options else 0 for _ in range(2)]
        draws.append((np.float32(heights), np.float32(push), np.int32(phases)))
        theirs.append((task.reset(seed=seed)[0], read_state(task)))
    draws, (seen, states) = (
        jax.tree.map(lambda *x: np.stack(x), *each) for each in (draws, theirs)
    )
    env = jaxenv.make(IDS[0], **options)
    ours = jax.jit(jax.vmap(env.start_from))(*draws)
    np.testing.assert_allclose(jax.vmap(env.observe)(ours), seen, atol=1e-5)
    np.testing.assert_array_equal(ours.phases, states.phases)
    for name in "heights", "poses", "velocities", "joint_impulses", "boxes":
        np.testing.assert_allclose(vars(ours.world)[name], vars(states.world)[name], atol=2e-4)


@pytest.mark.exhaustive
def test_starts_and_noise_have_the_originals_distributions(key):
    task, env, count = make_original(**WINDY), jaxenv.make(IDS[0], **WINDY), 2000
    theirs = []
    for seed in range(count):
        first, start = task.reset(seed=seed)[0], read_state(task)
        theirs.append([*first, *start.world.heights, *start.phases, *task.step(2)[0] - first])

    def begin(keys):
        state, first = env.reset(keys[0])
        gain = env.step(keys[1], state, 2)[1].observation - first.observation
        inner = state.inner
        return jnp.hstack([first.observation, inner.world.heights, jnp.float32(inner.phases), gain])

    ours = np.asarray(jax.jit(jax.vmap(begin))(jax.random.split(key, (count, 2))))
    assert stats.ks_2samp(ours.round(5), np.float32(theirs).round(5)).pvalue.min() > 1e-4


@pytest.mark.exhaustive
def test_gymnasiums_pilot_scores_the_same(key):
    task, totals = gymnasium.make(IDS[0]), np.zeros(2000)
    for episode in range(len(totals)):
        (observation, _), ended = task.reset(seed=episode), [False]
        while not any(ended):
            observation, reward, *ended, _ = task.step(
                play_by_heuristic(task.unwrapped, observation)
            )
            totals[episode] += reward
    here = jaxenv.evaluate(key, jaxenv.make(IDS[0]), lambda _, seen: pilot(seen.observation), 4096)
    assert abs(here.mean - totals.mean()) < 10


@pytest.mark.parametrize("id", IDS)
def test_specs_are_the_originals_but_for_the_bounds_that_it_breaks(id):
    task, spec = gymnasium.make(id), jaxenv.make(id).spec
    assert spec.observation.shape == task.observation_space.shape
    assert spec.action == from_space(task.action_space)


@pytest.mark.exhaustive
@pytest.mark.parametrize("backend", ["jax", "mosaic"])
def test_every_back_end_takes_the_same_steps(backend):
    steps = record_episodes(make_original(), play_at_random, 4)
    steps = jax.tree.map(lambda each: each[steps.touches > 0], steps)
    observation = replay_steps(jaxenv.make(IDS[0], backend=backend), steps)[1]
    np.testing.assert_allclose(observation, steps.observation, atol=2e-4)


@pytest.mark.exhaustive
def test_a_steps_slopes_are_those_of_differences_in_flight_and_on_the_ground():
    steps = record_episodes(make_original(continuous=True), play_by_heuristic, 2)
    kinds = sort_steps(steps)
    chosen = [np.flatnonzero(kinds[name])[3] for name in ("In flight", "On the ground")]
    with jax.enable_x64():
        env = jaxenv.make(IDS[1])
        given = jax.tree.map(
            lambda x: x[chosen].astype(float if x.dtype.kind == "f" else x.dtype),
            (steps.before, steps.noise),
        )

        def rise(action, state, noise):
            return env.fly(state, action, noise)[0].world.velocities[0].sum()

        action, nudge = np.array([0.3, 0.8]), np.array([1e-6, 0])
        rises = jax.jit(jax.vmap(rise, (None, 0, 0)))
        slopes = jax.jit(jax.vmap(jax.grad(rise), (None, 0, 0)))(action, *given)
        expected = (rises(action + nudge, *given) - rises(action - nudge, *given)) / 2e-6
        np.testing.assert_allclose(slopes[:, 0], expected, rtol=1e-4)
