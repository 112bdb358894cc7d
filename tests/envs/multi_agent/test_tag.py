import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.envs import Tag
from jaxenv.envs.multi_agent.tag import TagState
from tests.envs.original import step_each

MOVES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
# All different, so that a swap cannot hide.
SMALL = {
    "predator_num": 4,
    "map_width": 3,
    "map_length": 7,
    "wall_hit_penalty": 0.3,
    "catch_reward": 7.0,
    "caught_penalty": 2.0,
    "step_cost": 0.05,
    "max_steps": 11,
}


class PlainTag:
    """The game as loops over agents."""

    def __init__(self, env):
        self.env = env
        self.reset()

    def reset(self):
        middle = self.env.map_width // 2, self.env.map_length // 2
        self.cells, self.time = [middle] * self.env.predator_num + [(0, 0)], 0

    def step(self, actions):
        env, rewards = self.env, np.zeros(len(self.cells))
        for i, action in enumerate(actions):
            x, y = np.add(self.cells[i], MOVES[action])
            if 0 <= x <= env.map_width and 0 <= y <= env.map_length:
                self.cells[i] = x, y
            else:
                rewards[i] -= env.wall_hit_penalty
        self.time += 1
        caught = self.cells[-1] in self.cells[:-1]
        rewards[:-1] += env.catch_reward if caught else -env.step_cost
        rewards[-1] += -env.caught_penalty if caught else env.step_cost
        return rewards, caught, self.time >= env.max_steps

    def observe(self):
        env, prey, rows = self.env, len(self.cells) - 1, []
        scaled = [[x / env.map_width, y / env.map_length] for x, y in self.cells]
        for i in range(prey + 1):
            if env.partial_observation:
                distances = [np.abs(np.subtract(c, self.cells[i])).sum() for c in self.cells[:-1]]
                opponent = distances.index(min(distances)) if i == prey else prey
                row = [*scaled[i], *scaled[opponent], i == prey]
            else:
                row = [u for j in range(prey + 1) for u in (*scaled[j], j == prey, j == i)]
            rows.append([*row, self.time / env.max_steps])
        return np.array(rows)

    def global_state(self):
        xs = [x / self.env.map_width for x, _ in self.cells]
        ys = [y / self.env.map_length for _, y in self.cells]
        return [*xs, *ys, self.time / self.env.max_steps]


@pytest.mark.parametrize("partial", [False, True])
def test_equals_a_plain_loop_through_catches_and_timeouts(key, partial):
    env = Tag(**SMALL, partial_observation=partial)
    batch, policy = jaxenv.Batch(env, 4), jaxenv.random_policy(env)
    seen = jax.device_get(jax.jit(lambda key: jaxenv.rollout(key, batch, policy, 200)[1])(key))
    for lane in range(4):
        plain = PlainTag(env)
        for t in range(200):
            np.testing.assert_allclose(seen.observation[t, lane], plain.observe(), atol=1e-6)
            np.testing.assert_allclose(seen.global_state[t, lane], plain.global_state(), atol=1e-6)
            rewards, caught, late = plain.step(seen.action[t, lane])
            np.testing.assert_allclose(seen.reward[t, lane], rewards, atol=1e-6)
            np.testing.assert_allclose(seen.next_observation[t, lane], plain.observe(), atol=1e-6)
            after = seen.next_global_state[t, lane]
            np.testing.assert_allclose(after, plain.global_state(), atol=1e-6)
            assert (seen.terminated[t, lane], seen.truncated[t, lane]) == (caught, late)
            if caught or late:
                plain.reset()
    assert min(seen.terminated.sum(), seen.truncated.sum()) > 10


def test_the_smallest_game_by_hand(key):
    env = Tag(predator_num=1, map_width=2, map_length=2, max_steps=10, partial_observation=True)
    step = jax.jit(env.step)
    state, first = step(key, jax.jit(env.reset)(key)[0], np.array([2, 2]))
    np.testing.assert_allclose(first.reward, [-0.01, -0.09], rtol=1e-6)
    np.testing.assert_allclose(first.observation[0], [0, 0.5, 0, 0, 0, 0.1], rtol=1e-6)
    _, second = step(key, state, np.array([4, 0]))
    np.testing.assert_allclose(second.reward, [10, -5])
    np.testing.assert_allclose(second.final_observation[0], [0, 0, 0, 0, 0, 0.2], rtol=1e-6)
    assert (first.done, second.terminated, second.truncated) == (False, True, False)


def test_a_swap_is_no_catch_and_two_catchers_count_once():
    states = TagState(np.int32([[4, 6, 5]] * 2), np.int32([[5, 5, 5]] * 2), np.int32([0, 0]))
    env = Tag(predator_num=2, max_steps=None)
    _, timestep = step_each(env, states, np.int32([[1, 0, 2], [1, 2, 0]]))
    np.testing.assert_allclose(timestep.reward, [[-0.01, -0.01, 0.01], [10, 10, -5]])
    assert timestep.terminated.tolist() == [False, True]
    assert not timestep.observation[..., -1].any()


def test_has_mindspores_defaults():
    env = jaxenv.make("Tag-v0")
    assert env.spec.observation.shape == (11, 45)
    assert env.spec.teams == (("predators", 10), ("prey", 1))
    assert (env.map_width, env.map_length, env.max_steps) == (100, 100, 100)
    prices = env.wall_hit_penalty, env.catch_reward, env.caught_penalty, env.step_cost
    np.testing.assert_allclose(prices, [0.1, 10, 5, 0.01])


def test_no_array_is_larger_than_the_partial_observation(key):
    env = Tag(predator_num=1000, partial_observation=True)
    program = jax.make_jaxpr(lambda a: env.step(key, env.reset(key)[0], a))(np.zeros(1001, int))
    assert max(value.aval.size for step in program.eqns for value in step.outvars) == 1001 * 6
