"""`Maze` against the installed `minigrid`, and as a parameter of a batch."""

import functools

import jax
import numpy as np
import pytest
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal, Wall
from minigrid.minigrid_env import MiniGridEnv

import jaxenv
from jaxenv.envs import Maze, MazeLevel
from jaxenv.wrappers import Levels, Randomize
from tests.envs.grid.test_minigrid import solution, stacked

NEAR, FAR = "#####/#>G.#/#####", "#####/#G#v#/#...#/#####"


class Original(MiniGridEnv):
    """MiniGrid with a level's walls, and a ring of wall around them all."""

    def __init__(self, level, **options):
        self.level = level
        super().__init__(MissionSpace(lambda: ""), grid_size=len(level.walls) + 2, **options)

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        for y, x in np.argwhere(np.pad(self.level.walls, 1, constant_values=True)):
            self.grid.set(x, y, Wall())
        self.grid.set(*self.level.goal + 1, Goal())
        self.agent_pos, self.agent_dir = tuple(self.level.start + 1), int(self.level.direction)


def scattered(rng, size):
    """Return a level with floor up to its edges, which need not be solvable."""
    walls = rng.random((size, size)) < rng.uniform(0.05, 0.45)
    start, goal = rng.permutation(np.argwhere(~walls))[:2, ::-1]
    return MazeLevel(walls, start, rng.integers(4), goal)


def plan_of(original):
    return solution(original.grid.encode(), (*original.agent_pos, original.agent_dir))


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (15, {"max_steps": 30}),
        (6, {"max_steps": 12, "agent_view_size": 3, "see_through_walls": True}),
        pytest.param(32, {"max_steps": 40, "agent_view_size": 9}, marks=pytest.mark.exhaustive),
        pytest.param(32, {"max_steps": 20, "agent_view_size": 31}, marks=pytest.mark.exhaustive),
    ],
)
def test_episodes_equal_the_original(key, size, options):
    rng, steps, n = np.random.default_rng(0), options["max_steps"], 24
    levels, episodes = [scattered(rng, size) for _ in range(n)], []
    for level in levels:
        original, records = Original(level, **options), []
        seen, outcome = original.reset()[0], [0.0, False, False]
        records.append((0, seen["image"], seen["direction"], *outcome))
        for _ in range(steps):
            action, outcome[0] = rng.choice([0, 1, 2, 2, 2, 2, rng.integers(3, 7)]), 0.0
            if not any(outcome[1:]):
                action = ((rng.random() < 0.6 and plan_of(original)) or [action])[0]
                seen, *outcome, _ = original.step(action)
            records.append((action, seen["image"], seen["direction"], *outcome))
        episodes.append(stacked(records))
    actions, images, directions, rewards, terminated, truncated = stacked(episodes)

    def play(level, actions):
        env = Maze(size=size, level=level, **options)
        state, first = env.reset(key)
        _, rest = jax.lax.scan(functools.partial(env.step, key), state, actions[1:])
        return jax.tree.map(lambda one, more: jax.numpy.concatenate([one[None], more]), first, rest)

    ours = jax.device_get(jax.jit(jax.vmap(play))(stacked(levels), actions))
    np.testing.assert_array_equal(ours.observation["image"], images)
    np.testing.assert_array_equal(ours.observation["direction"], directions)
    np.testing.assert_allclose(ours.reward, rewards, atol=1e-6)
    np.testing.assert_array_equal(ours.terminated, terminated)
    np.testing.assert_array_equal(ours.truncated, truncated)
    assert terminated.any()
    assert truncated.any()


@pytest.mark.parametrize("size", [7, pytest.param(32, marks=pytest.mark.exhaustive)])
def test_the_shortest_path_is_that_of_a_search_in_the_original(size):
    rng = np.random.default_rng(1)
    levels, lengths = [scattered(rng, size) for _ in range(120)], []
    for level in levels:
        original = Original(level)
        original.reset()
        plan = plan_of(original)
        lengths.append(len(plan) if plan else -1)
    assert jax.vmap(MazeLevel.shortest_path)(stacked(levels)).tolist() == lengths
    assert min(lengths) == -1
    assert max(lengths) > 12


def test_a_swapped_level_waits_for_the_next_start(key):
    env, forward = Maze(size=5, agent_view_size=3, minimal_actions=True), np.full(3, 2)
    before = jaxenv.Batch(env, 3, per_env={"level": [NEAR, FAR, FAR]})
    after = before.replace(per_env={"level": [FAR, NEAR, NEAR]})
    state, _ = after.restart(before.reset(key)[0], np.array([False, False, True]))
    state, timestep = after.step(key, state, forward)
    assert timestep.terminated.tolist() == [True, False, True]
    assert state.inner.pose.x.tolist() == [3, 3, 1]
    assert state.inner.pose.y.tolist() == [1, 2, 1]


def test_a_new_level_compiles_nothing():
    env = jaxenv.make("Maze-v0")
    others = [env.replace(level=FAR), env.replace(**{"level.goal": (2, 1), "level.direction": 3})]
    for other in others:
        assert jax.tree.structure(other) == jax.tree.structure(env)
        assert jax.tree.map(jax.typeof, jax.tree.leaves(other)) == [
            *map(jax.typeof, jax.tree.leaves(env))
        ]


@pytest.mark.slow
def test_levels_numbers_the_random_mazes(key):
    env = Maze(size=7, level=None)
    state, timestep = jaxenv.Batch(Levels(env, first=10, count=3), 16).reset(key)
    numbers = np.asarray(timestep.info["level"])
    assert set(numbers) == {10, 11, 12}
    for lane, number in enumerate(numbers):
        level = env.random_level(jax.random.key(number))
        pose = [int(part[lane]) for part in state.inner.inner.pose]
        assert pose == [*level.start.tolist(), int(level.direction)]


@pytest.mark.exhaustive
def test_randomize_gives_each_episode_a_maze(key):
    maze = Maze(size=7, max_steps=2)
    env = Randomize(maze, lambda key: {"level": maze.random_level(key)})
    _, steps = jaxenv.rollout(key, jaxenv.Batch(env, 4), lambda *_: np.zeros(4, int), 6)
    walls = np.asarray(steps.info["parameters"]["level"].walls)
    np.testing.assert_array_equal(walls[::2], walls[1::2])
    assert len(np.unique(walls.reshape(24, -1), axis=0)) == 12


@pytest.mark.exhaustive
def test_random_mazes_keep_the_contract_and_do_not_depend_on_devices(key):
    env = Maze(size=7, level=None, max_steps=3)
    assert jaxenv.check_env(env) is None
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("lanes",))
    one, two = (
        jaxenv.rollout(key, jaxenv.Batch(env, 40, mesh=each), jaxenv.random_policy(env), 7)[1]
        for each in (None, mesh)
    )
    jax.tree.map(np.testing.assert_array_equal, one, two)
