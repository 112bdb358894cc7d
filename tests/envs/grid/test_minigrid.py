"""The MiniGrid tasks against the installed `minigrid`."""

import collections
import functools

import gymnasium
import jax
import minigrid
import numpy as np
import pytest
from minigrid.core.world_object import Wall
from scipy import stats

import jaxenv
from jaxenv.envs.grid import DoorKey, Empty, FourRooms, LavaGap
from jaxenv.envs.grid.door_key import CARRIED, DoorKeyLevel
from jaxenv.envs.grid.four_rooms import FourRoomsLevel
from jaxenv.envs.grid.lava_gap import LavaGapLevel
from jaxenv.envs.grid.rules import GridState
from jaxenv.envs.grid.world import Pose, cell_at
from tests.envs.original import running, step_each

gymnasium.register_envs(minigrid)

EMPTY, ROOMS = "MiniGrid-Empty-8x8-v0", "MiniGrid-FourRooms-v0"
DOOR_KEY, LAVA = "MiniGrid-DoorKey-8x8-v0", "MiniGrid-LavaGapS7-v0"
FLOOR, WALL, DOOR, KEY, GOAL = 1, 2, 4, 5, 8
HEADINGS = (1, 0), (0, 1), (-1, 0), (0, -1)


def both(env_id, **params):
    theirs = params | ({"obstacle_type": Wall} if "obstacle_type" in params else {})
    return jaxenv.make(env_id, **params), gymnasium.make(env_id, **theirs).unwrapped


def state_of(env, original):
    """Return our state for the original's, read off its grid."""
    grid = original.grid.encode()
    kinds = grid[..., 0]
    level = ()
    if isinstance(env, DoorKey):
        door = tuple(np.argwhere(kinds == DOOR)[0])
        key = (CARRIED, CARRIED) if original.carrying else np.argwhere(kinds == KEY)[0]
        level = DoorKeyLevel(*door, grid[door][2], *key)
    elif isinstance(env, LavaGap):
        level = LavaGapLevel(*original.gap_pos)
    elif isinstance(env, FourRooms):
        gaps = [*np.flatnonzero(kinds[9] != WALL), *np.flatnonzero(kinds[:, 9] != WALL)]
        level = FourRoomsLevel(*gaps, *np.argwhere(kinds == GOAL)[0])
    pose = Pose(*original.agent_pos, original.agent_dir)
    return jax.tree.map(np.int32, GridState(pose, level, original.step_count))


def stacked(trees):
    return jax.tree.map(lambda *leaves: np.array(leaves), *trees)


def route(grid, pose, wanted):
    """Return the fewest turns and steps that leave the agent facing a `wanted` kind, or `None`."""
    passable = (grid[..., 0] == FLOOR) | ((grid[..., 0] == DOOR) & (grid[..., 2] == 0))
    paths, queue = {pose: []}, collections.deque([pose])
    while queue:
        x, y, direction = here = queue.popleft()
        ahead = x + HEADINGS[direction][0], y + HEADINGS[direction][1]
        if grid[ahead][0] == wanted:
            return paths[here], here
        options = [(x, y, (direction - 1) % 4), (x, y, (direction + 1) % 4)]
        for action, there in enumerate(options + [(*ahead, direction)] * int(passable[ahead])):
            if there not in paths:
                paths[there] = [*paths[here], action]
                queue.append(there)
    return None


def solution(grid, pose):
    """Return actions that fetch any key, open any shut door and reach the goal."""
    grid, pose, actions = grid.copy(), tuple(map(int, pose)), []
    kinds = grid[..., 0]
    locked, shut = ((kinds == DOOR) & (grid[..., 2] >= status) for status in (2, 1))
    for kind, action, needed in (KEY, 3, locked.any()), (DOOR, 5, shut.any()), (GOAL, 2, True):
        if needed and (kinds == kind).any():
            if (found := route(grid, pose, kind)) is None:
                return None
            path, pose = found
            actions += [*path, action]
            grid[kinds == kind] = FLOOR, 0, 0
    return actions


@pytest.mark.parametrize(
    ("env_id", "params"),
    [
        (EMPTY, {}),
        (ROOMS, {}),
        (DOOR_KEY, {}),
        (LAVA, {}),
        (EMPTY, {"size": 5, "agent_view_size": 3, "agent_start_pos": None, "max_steps": 9}),
        pytest.param(DOOR_KEY, {"size": 6, "agent_view_size": 9}, marks=pytest.mark.slow),
        pytest.param(ROOMS, {"agent_view_size": 31}, marks=pytest.mark.slow),
        (LAVA, {"size": 9, "agent_view_size": 5, "obstacle_type": "wall"}),
    ],
)
def test_steps_equal_the_original(env_id, params):
    env, original = both(env_id, **params)
    assert env.max_steps == original.max_steps
    rng, records = np.random.default_rng(0), []
    original.reset(seed=0)
    for _ in range(2500 if env_id == DOOR_KEY else 600):
        before = state_of(env, original)
        # Mostly the solver's move, so that random ones are tried at every stage of a level.
        plan = rng.random() < 0.55 and solution(original.grid.encode(), before.pose)
        action = plan[0] if plan else rng.integers(7)
        seen, *outcome, _ = original.step(action)
        del seen["mission"]
        records.append((before, action, state_of(env, original), seen, *outcome))
        if any(outcome[1:]):
            original.reset()
    before, actions, after, seen, reward, terminated, truncated = stacked(records)

    step = jax.vmap(lambda s, a: env.step(jax.random.key(0), running(s, s.steps), a))
    state, timestep = jax.device_get(jax.jit(step)(before, actions))
    if env_id == DOOR_KEY:
        level = state.inner.level
        assert set(level.door_status) == {0, 1, 2}
        assert ((before.level.key_x == CARRIED) & (level.key_x != CARRIED)).any()
    jax.tree.map(np.testing.assert_array_equal, state.inner, after)
    jax.tree.map(np.testing.assert_array_equal, timestep.observation, seen)
    np.testing.assert_allclose(timestep.reward, reward, atol=1e-6)
    np.testing.assert_array_equal(timestep.terminated, terminated)
    np.testing.assert_array_equal(timestep.truncated, truncated)
    assert reward.any()
    assert truncated.any() or "max_steps" not in params


@functools.cache
def starts(env_id, **params):
    env = jaxenv.make(env_id, **params)
    keys = jax.random.split(jax.random.key(0), 20_000)
    return jax.device_get(jax.jit(jax.vmap(env.initial))(keys))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "params"),
    [
        (EMPTY, {"size": 5, "agent_start_pos": None}),
        (EMPTY, {"agent_start_pos": (2, 5), "agent_start_dir": 3}),
        (ROOMS, {}),
        (ROOMS, {"agent_pos": (3, 12), "goal_pos": (15, 4)}),
        (DOOR_KEY, {}),
        (LAVA, {}),
    ],
)
def test_levels_have_the_original_distribution(env_id, params):
    env, original = both(env_id, **params)
    original.reset(seed=0)

    def draw():
        original._gen_grid(original.width, original.height)
        return state_of(env, original)

    theirs = np.array(jax.tree.leaves(stacked([draw() for _ in range(2500)])))
    ours = np.array(jax.tree.leaves(starts(env_id, **params)))
    # Each number alone, and each pair's difference, which shows how one depends on another.
    others = np.tril_indices(len(ours), -1)
    features = (np.concatenate([x, x[others[0]] - x[others[1]]]) for x in (ours, theirs))
    for one, other in zip(*features, strict=True):
        assert set(other) <= set(one)
        counts = [[(sample == value).sum() for value in set(one)] for sample in (one, other)]
        assert stats.chi2_contingency(counts).pvalue > 1e-4


def test_nothing_starts_on_top_of_anything_else():
    pose, level, _ = starts(DOOR_KEY)
    assert ((pose.x != level.key_x) | (pose.y != level.key_y)).all()
    assert (np.maximum(pose.x, level.key_x) < level.door_x).all()
    pose, level, _ = starts(ROOMS)
    assert ((pose.x != level.goal_x) | (pose.y != level.goal_y)).all()
    for x, y in (pose.x, pose.y), (level.goal_x, level.goal_y):
        assert ((y == level.north_y) | (y == level.south_y))[x == 9].all()
        assert ((x == level.west_x) | (x == level.east_x))[y == 9].all()
        assert np.mean((x == 9) | (y == 9)) == pytest.approx(4 / 260, rel=0.25)


@pytest.mark.parametrize(
    ("env_id", "params"),
    [
        (EMPTY, {"size": 5, "agent_start_pos": None}),
        (ROOMS, {}),
        (DOOR_KEY, {}),
        (LAVA, {}),
        (DOOR_KEY, {"size": 5, "max_steps": None}),
    ],
)
def test_a_scripted_solver_wins_every_level(env_id, params):
    env, n = jaxenv.make(env_id, **params), 256
    first = jax.tree.map(lambda x: x[:n], starts(env_id, **params))
    x, y = np.indices((env.size, env.size))
    cells = jax.jit(jax.vmap(lambda level, _: cell_at(env.blocks(level), x, y)))
    grids = np.stack(cells(first.level, first.steps), axis=-1)
    plans = [solution(*start) for start in zip(grids, np.transpose(first.pose), strict=True)]
    assert None not in plans
    lengths = np.array([len(plan) for plan in plans])
    actions = np.array([np.pad(plan, (0, lengths.max() - len(plan))) for plan in plans])

    def play(inner, actions):
        def step(state, action):
            state, timestep = env.step(jax.random.key(0), state, action)
            return state, timestep.reward

        end, rewards = jax.lax.scan(step, running(inner), actions)
        return end.terminated, rewards.sum()

    terminated, returns = jax.jit(jax.vmap(play))(first, actions)
    assert terminated.all()
    np.testing.assert_allclose(returns, 1 - 0.9 * lengths / (env.max_steps or np.inf), atol=1e-6)


def test_the_picture_follows_the_agent():
    env = DoorKey()
    before = jax.tree.map(lambda x: x[:2], starts(DOOR_KEY))
    after = step_each(env, before, np.array([0, 6]))[0].inner
    render = jax.jit(jax.vmap(env.render))
    assert np.any(render(before) != render(after), axis=(1, 2, 3)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("task", "params", "cause"),
    [
        (DoorKey, {"size": 4}, "size must be at least 5"),
        (LavaGap, {"agent_view_size": 6}, "must be odd"),
        (Empty, {"agent_start_pos": (1, 7)}, "from 1 to 6"),
        (Empty, {"agent_start_pos": 3}, "agent_start_pos"),
        (FourRooms, {"size": 10}, "must be odd"),
        (FourRooms, {"goal_pos": (9, 2)}, "on a wall"),
    ],
)
def test_impossible_parameters_are_refused(task, params, cause):
    with pytest.raises(ValueError, match=cause):
        task(**params)
