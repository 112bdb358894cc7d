"""Snake against a plain loop over a list of cells."""

import itertools

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.envs.games import Snake
from tests.envs.original import assert_frequencies, step_each

MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)


def target(body, action):
    return body[0][0] + MOVES[action][0], body[0][1] + MOVES[action][1]


def allowed(env, body):
    cells = [target(body, action) for action in range(4)]
    blocked = body[:-1] + body[1:2]
    return [0 <= r < env.rows and 0 <= c < env.columns and (r, c) not in blocked for r, c in cells]


def planes(env, body, fruit):
    grid = np.zeros((env.rows, env.columns, 6), bool)
    for cell in body:
        grid[cell][:3] = True, cell == body[0], cell == body[-1]
    for one, other in itertools.pairwise(body):
        grid[min(one, other)][4 if one[0] == other[0] else 5] = True
    if fruit:
        grid[fruit][3] = 1
    return grid


def marked(plane):
    return next(map(tuple, np.argwhere(plane).tolist()), None)


@pytest.mark.parametrize(
    ("rows", "columns", "endings"),
    [(2, 3, {"crashed", "full"}), (5, 4, {"crashed", "trapped"}), (12, 12, {"crashed"})],
)
def test_episodes_equal_a_plain_loop(rows, columns, endings, key):
    env, rng, n = Snake(rows, columns), np.random.default_rng(0), 16
    batch = jaxenv.Batch(env, n)
    state, timestep = jax.device_get(batch.reset(key))
    games, seen = [None] * n, set()

    def choose(body, fruit, mask):
        if rng.random() < 0.01:
            return rng.integers(4)
        distances = [np.abs(np.subtract(target(body, a), fruit)).sum() for a in range(4)]
        return np.argmin(np.where(mask, distances + 3 * rng.random(4), np.inf))

    for step_key in jax.random.split(key, 200):
        for i, grid in enumerate(timestep.observation):
            games[i] = games[i] or ([marked(grid[..., 1])], marked(grid[..., 3]))
            assert np.array_equal(grid, planes(env, *games[i]))
            assert timestep.action_mask[i].tolist() == allowed(env, games[i][0])
            assert timestep.action_mask[i].any()
        actions = np.array([choose(*games[i], timestep.action_mask[i]) for i in range(n)])
        state, timestep = jax.device_get(batch.step(step_key, state, actions))
        for i, (body, fruit) in enumerate(games):
            crashed, head = not allowed(env, body)[actions[i]], target(body, actions[i])
            eats, grid = head == fruit, timestep.final_observation[i]
            if eats:
                body, fruit = [head, *body], marked(grid[..., 3])
                assert fruit not in body
                assert (fruit is None) == (len(body) == env.area)
            elif not crashed:
                body = [head, *body[:-1]]
            ends = {"crashed": crashed, "full": not fruit, "trapped": not any(allowed(env, body))}
            assert np.array_equal(grid, planes(env, body, fruit))
            assert (timestep.reward[i], timestep.terminated[i]) == (eats, any(ends.values()))
            seen |= {name for name, happened in ends.items() if happened}
            games[i] = None if any(ends.values()) else (body, fruit)
    assert endings <= seen


def test_starts_and_new_fruit_are_uniform(key):
    env, n = Snake(2, 3), 30_000
    state, timestep = jax.device_get(jaxenv.Batch(env, n).reset(key))
    head, fruit = np.reshape(timestep.observation, (n, 6, 6)).argmax(axis=1).T[[1, 3]]
    assert_frequencies(6 * head + fruit, 1 - np.eye(6).ravel())
    _, timestep = step_each(env, state.inner, np.full(n, 1))
    fed = timestep.observation[(head == 1) & (fruit == 2)]
    assert_frequencies(fed.reshape(-1, 6, 6)[..., 3].argmax(axis=1), [1, 0, 0, 1, 1, 1])


def test_the_picture_shows_the_fruit_where_it_is(key):
    env = Snake(4, 7)
    state, timestep = jax.jit(env.reset)(key)
    picture = np.asarray(jax.jit(env.render)(state.inner), int)
    scale = len(picture) // 4
    middles = picture[scale // 2 :: scale, scale // 2 :: scale]
    is_red = middles[..., 0] > middles[..., 1] + 100
    np.testing.assert_array_equal(is_red, timestep.observation[..., 3])
