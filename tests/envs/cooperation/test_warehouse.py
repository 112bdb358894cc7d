"""The warehouse against `rware`."""

import collections

import gymnasium
import jax
import networkx
import numpy as np
import pytest
from rware.warehouse import Direction, RewardType
from scipy.stats import chisquare

import jaxenv
from jaxenv import specs
from jaxenv.envs import Warehouse
from jaxenv.envs.cooperation.warehouse.env import FORWARD, TOGGLE_LOAD, TURN_LEFT, TURN_RIGHT
from jaxenv.envs.cooperation.warehouse.state import Robots, WarehouseState, rows_of
from jaxenv.envs.cooperation.warehouse.traffic import STEPS

IDS = [id for id in jaxenv.registered() if id.startswith("rware")]
USUAL = "rware-tiny-4ag-v2"
SMALL = "X.XX\n....\n.GG."
VARIANTS = {
    "two stages": {"layout": SMALL, "request_queue_size": 2, "reward_type": "two_stage"},
    "global": {"layout": SMALL, "request_queue_size": 1, "reward_type": "global", "n_agents": 3},
    "sight past every edge": {"layout": SMALL, "request_queue_size": 2, "sensor_range": 9},
    "far sight": {
        "sensor_range": 2,
        "column_height": 2,
        "shelf_columns": 5,
        "shelf_rows": 2,
        "normalised_coordinates": True,
        "max_inactivity_steps": 60,
    },
}


def original_of(id, **params):
    if "reward_type" in params:
        params["reward_type"] = RewardType[params["reward_type"].upper()]
    return gymnasium.make(id, disable_env_checker=True, **params).unwrapped


def state_of(original):
    agents, queue = original.agents, original.request_queue
    loads = [agent.carrying_shelf for agent in agents]
    robots = Robots(
        *np.int32([[agent.x, agent.y, agent.dir.value] for agent in agents]).T,
        np.array([load is not None for load in loads]),
        np.array([load in queue for load in loads]),
        np.array([agent.has_delivered for agent in agents]),
    )
    grids = np.zeros((2, *original.grid_size), bool)
    for shelf in set(original.shelfs) - set(loads):
        grids[:, shelf.y, shelf.x] = True, shelf in queue
    return WarehouseState(robots, *map(rows_of, grids), np.int32(original._cur_inactive_steps))


class OurDraws:
    """Has the original choose among its own candidates by our random word for each goal."""

    def __init__(self, original, key):
        self.original, self.key, self.goal = original, key, -1

    def choice(self, candidates):
        goals, queue = self.original.goals, self.original.request_queue
        reached = [goals.index((s.x, s.y)) for s in queue if (s.x, s.y) in goals]
        self.goal = min(goal for goal in reached if goal > self.goal)
        word = int(jax.random.bits(self.key, (len(goals),))[self.goal])
        return sorted(candidates, key=lambda shelf: (shelf.y, shelf.x))[word % len(candidates)]


def diligent(original, rng):
    """Each robot fetches, delivers and puts back, by the shortest way, with some slips."""
    (height, width), state, actions = original.grid_size, state_of(original), []
    bays = {(x, y) for y, x in np.argwhere(original.highways == 0)}
    standing = {(x, y) for x, y in bays if int(state.shelves[y]) >> int(x) & 1}
    wanted = {(s.x, s.y) for s in original.request_queue} & standing or standing
    for x, y, way, is_loaded, load_is_requested, _ in zip(*state.robots, strict=True):
        goals = original.goals if load_is_requested else bays - standing if is_loaded else wanted
        frontier, visited, action = collections.deque([((x, y), None)]), set(), TURN_LEFT
        while frontier:
            cell, first = frontier.popleft()
            if cell in goals:
                action = TOGGLE_LOAD if first is None else FORWARD if first == way else TURN_RIGHT
                break
            for turn in sorted(range(4), key=lambda turn: turn != way):
                to = cell[0] + STEPS[turn][0], cell[1] + STEPS[turn][1]
                is_open = 0 <= to[0] < width and 0 <= to[1] < height and to not in visited
                if is_open and not (is_loaded and to in standing):
                    visited.add(to)
                    frontier.append((to, turn if first is None else first))
        actions.append(rng.integers(5) if rng.random() < 0.25 else action)
    return np.int32(actions)


def replay(id, params, episodes):
    env, original = jaxenv.make(id, **params), original_of(id, **params)
    step, reset_to = jax.jit(env.step), jax.jit(env.reset_to)
    rng, paid = np.random.default_rng(0), 0
    for episode in range(episodes):
        seen, done = original.reset(seed=episode)[0], False
        state, timestep = reset_to(state_of(original))
        np.testing.assert_allclose(timestep.observation, seen, rtol=1e-6)
        while not done:
            action, key = diligent(original, rng), rng.integers(2**32, size=2, dtype=np.uint32)
            state, timestep = jax.device_get(step(key, state, action))
            original.np_random, generator = OurDraws(original, key), original.np_random
            seen, reward, done, _, _ = original.step(action)
            original.np_random = generator
            jax.tree.map(np.testing.assert_array_equal, state.inner, state_of(original))
            np.testing.assert_allclose(timestep.observation, seen, rtol=1e-6)
            assert timestep.reward.tolist() == reward
            assert (timestep.truncated, timestep.terminated) == (done, False)
            paid += sum(reward)
        specs.validate(env.spec.observation, timestep.observation)
        specs.validate(env.spec.global_state, timestep.global_state)
    return paid


@pytest.mark.parametrize(
    "id", [pytest.param(id, marks=() if id == USUAL else pytest.mark.exhaustive) for id in IDS]
)
def test_each_id_equals_the_original_at_every_step(id):
    assert replay(id, {}, 2) > 5


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_other_parameters_equal_the_original(name):
    assert replay(USUAL, VARIANTS[name], 2) > 1


@pytest.mark.parametrize("id", IDS)
def test_each_id_has_the_originals_settings(id):
    env, original = jaxenv.make(id), original_of(id)
    assert env.spec.observation.shape == (original.n_agents, *original.observation_space[0].shape)
    np.testing.assert_array_equal(env._floor.is_bay, original.highways == 0)
    assert list(env._floor.goals) == original.goals
    assert (env._requests, env.max_steps) == (original.request_queue_size, original.max_steps)


def jams(robots, count):
    """Yield originals whose robots stand close, and mostly drive, with the actions to take."""
    params = {"n_agents": robots, "column_height": 1, "shelf_columns": 1, "shelf_rows": 2}
    original = original_of(USUAL, layout="X...\n....\n.X..\n..G.", request_queue_size=1, **params)
    rng = np.random.default_rng(robots)
    for seed in range(count):
        original.reset(seed=seed)
        if seed % 20 == 0:
            ring = [(2, 0, "RIGHT"), (3, 0, "DOWN"), (3, 1, "LEFT"), (2, 1, "UP")]
            free = [(x, y) for x, y in rng.permutation(list(np.ndindex(4, 4))) if x < 2 or y > 1]
            spots = ring + [(*cell, rng.choice(Direction._member_names_)) for cell in free]
            for agent, (x, y, way) in zip(original.agents, spots, strict=False):
                agent.x, agent.y, agent.dir = x, y, Direction[way]
            original._recalc_grid()
        yield original, np.int32(np.where(rng.random(robots) < 0.9, FORWARD, TURN_LEFT))


def clashes(key, robots, count):
    """Return the cells that our robots and the original's reach, from many crowded states."""
    env = Warehouse(robots, layout="X.../..../.X../..G.", request_queue_size=1)
    states, actions, theirs = [], [], []
    for original, action in jams(robots, count):
        states.append(state_of(original))
        actions.append(action)
        original.step(action)
        theirs.append([[agent.x, agent.y] for agent in original.agents])
    states = jax.tree.map(lambda *each: np.stack(each), *states)
    after = jax.jit(jax.vmap(env.transition, (None, 0, 0)))(key, states, np.stack(actions))[0]
    return np.stack(after.robots[:2], axis=-1), np.array(theirs)


@pytest.mark.parametrize("robots", [4, pytest.param(5, marks=pytest.mark.slow)])
def test_every_clash_of_a_few_robots_ends_as_in_the_original(key, robots):
    np.testing.assert_array_equal(*clashes(key, robots, 1500))


@pytest.mark.slow
def test_clashes_of_many_robots_differ_only_where_a_set_settles_a_larger_tie(key, monkeypatch):
    ours, theirs = clashes(key, 9, 800)
    assert 0.9 < (ours == theirs).all(axis=(1, 2)).mean() < 1

    def in_order(graph, cells):
        if len(cells) <= 3:
            return subgraph(graph, cells)
        part = graph.copy()
        part.remove_nodes_from(set(graph) - cells)
        return part

    subgraph = networkx.DiGraph.subgraph
    monkeypatch.setattr(networkx.DiGraph, "subgraph", in_order)
    np.testing.assert_array_equal(*clashes(key, 9, 800))


@pytest.mark.slow
def test_starts_and_new_requests_are_even_draws(key):
    env, n = Warehouse(3, layout="XXX/X.X/.G.", request_queue_size=2), 20_000
    keys = jax.random.split(key, n)
    starts = jax.device_get(jax.jit(jax.vmap(env.initial))(keys))
    cells = starts.robots.y * 3 + starts.robots.x
    for outcomes, drawn in [
        (9 * 8 * 7, cells),
        (4**3, starts.robots.direction),
        (10, starts.requested),
    ]:
        counts = np.unique(drawn, axis=0, return_counts=True)[1]
        assert len(counts) == outcomes
        assert chisquare(counts).pvalue > 1e-3

    # The first robot delivers. Two standing shelves and the second's load may be asked for next.
    flags = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    robots = Robots(*np.int32([[1, 0, 2], [1, 2, 2], [1, 0, 0]]), *flags)
    state = WarehouseState(robots, np.uint32([7, 0, 0]), np.uint32([1, 0, 0]), np.int32(0))
    step = jax.jit(jax.vmap(env.transition, (0, None, None)))
    after, reward, _ = step(keys, state, np.int32([FORWARD, 0, 0]))
    assert (reward == np.float32([[1, 0, 0]])).all()
    asked = np.column_stack([after.requested[:, 0], after.robots.load_is_requested])
    found, counts = np.unique(asked, axis=0, return_counts=True)
    assert found.tolist() == [[1, 0, 1, 0], [3, 0, 0, 0], [5, 0, 0, 0]]
    assert chisquare(counts).pvalue > 1e-3


def test_the_global_state_shows_the_robots_and_the_bays():
    env = Warehouse(1, layout="XXX/.G.")
    robots = Robots(*np.int32([[2], [1], [3]]), *np.array([[True], [True], [False]]))
    state = WarehouseState(robots, np.uint32([6, 0]), np.uint32([4, 0]), np.int32(0))
    expected = [2, 1, 1, 0, 0, 0, 1, 1, 1, *[0, 1, 1], *[0, 0, 1]]
    assert env.reset_to(state)[1].global_state.tolist() == expected


@pytest.mark.parametrize(
    "text", ["x.xx/..../.gg.", "\ufeff X . X X\r\n....\r\n.GG.\r\n", SMALL.split()]
)
def test_a_floor_may_be_typed_in_many_ways(text):
    assert Warehouse(layout=text).layout == Warehouse(layout=SMALL).layout == "X.XX/..../.GG."


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"shelf_columns": 4}, "must be odd"),
        ({"shelf_columns": 11}, "too large"),
        ({"shelf_rows": 10**9}, "too large"),
        ({"request_queue_size": 32}, "lower request_queue_size"),
        ({"layout": "XX./..."}, "no goal"),
        ({"layout": "XX./.G"}, "rectangle.*line 2"),
        ({"layout": "XX#/.G."}, "'#' at cell 3 of line 1"),
        ({"layout": "XXG", "n_agents": 4, "request_queue_size": 1}, "do not fit"),
    ],
)
def test_impossible_settings_are_refused(params, cause):
    with pytest.raises(ValueError, match=cause):
        Warehouse(**params)
