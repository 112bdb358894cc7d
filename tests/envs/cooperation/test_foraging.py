"""Level-based foraging against `lbforaging`."""

import collections

import gymnasium
import jax
import lbforaging  # noqa: F401  It registers its ids.
import numpy as np
import pytest
from scipy.stats import chi2_contingency

import jaxenv
from jaxenv import specs
from jaxenv.envs import Foraging
from jaxenv.envs.cooperation.foraging import EAST, LOAD, NORTH, SOUTH, WEST, ForagingState, Things

IDS = [id for id in jaxenv.registered() if id.startswith("Foraging")]
USUAL = "Foraging-8x8-2p-2f-coop-v3"
CROWDED = {"players": 6, "field_size": (6, 6), "max_num_food": 3, "force_coop": False}
VARIANTS = {
    "crowded": CROWDED | {"sight": 1, "penalty": 0.25, "max_player_level": 3},
    "grid": CROWDED | {"sight": 2, "grid_observation": True},
    "blind grid": CROWDED | {"sight": 1, "grid_observation": True, "observe_agent_levels": False},
    "raw": {"normalize_reward": False, "observe_agent_levels": False, "max_food_level": 2},
}


def original_of(id, **params):
    """The original's own spaces fail for grids and for oblong fields, so variants get ours."""
    is_grid = params.get("grid_observation", False)
    original = gymnasium.make(id, **params | {"grid_observation": False}).unwrapped
    if params:
        box = jaxenv.make(id, **params).spec.observation
        low, high = (np.broadcast_to(bound, box.shape)[0] for bound in (box.low, box.high))
        original.observation_space = [gymnasium.spaces.Box(low, high)] * original.n_agents
        original._grid_observation = is_grid
    return original


def state_of(original):
    cells = np.argwhere(original.field)
    food = np.zeros((3, original.max_num_food), np.int32)
    food[:, : len(cells)] = [*cells.T, original.field[tuple(cells.T)]]
    players = np.int32([[*player.position, player.level] for player in original.players]).T
    return ForagingState(Things(*players), Things(*food), np.int32(original._food_spawned))


def hungry(original, rng):
    """All make for the first food, so they often clash, and load when they are there."""
    target, actions = np.argwhere(original.field)[0], []
    for player in original.players:
        down, across = (target - player.position).tolist()
        ways = [SOUTH] * (down > 0) + [NORTH] * (down < 0) + [EAST] * (across > 0)
        ways += [WEST] * (across < 0)
        wanted = LOAD if abs(down) + abs(across) == 1 else rng.choice(ways)
        actions.append(rng.integers(6) if rng.random() < 0.3 else wanted)
    return np.int32(actions)


def replay(key, id, params, episodes):
    env, original = jaxenv.make(id, **params), original_of(id, **params)
    step, reset_to = jax.jit(env.step), jax.jit(env.reset_to)
    rng, events = np.random.default_rng(0), collections.Counter()
    for episode in range(episodes):
        seen, done = original.reset(seed=episode)[0], False
        state, timestep = reset_to(state_of(original))
        np.testing.assert_array_equal(timestep.observation, seen)
        while not done:
            action = hungry(original, rng)
            seen, reward, done, _, _ = original.step(action)
            state, timestep = step(key, state, action)
            timestep = jax.device_get(timestep)
            np.testing.assert_array_equal(timestep.observation, seen)
            np.testing.assert_allclose(timestep.reward, reward, rtol=1e-6)
            assert (timestep.done, timestep.terminated) == (done, not original.field.any())
            events["shared food"] += np.sum(np.array(reward) > 0) > 1
            events["shared cell"] += len({p.position for p in original.players}) < len(action)
            events["penalty"] += min(reward) < 0
        specs.validate(env.spec.observation, timestep.observation)
        events["terminated" if timestep.terminated else "truncated"] += 1
    return +events


@pytest.mark.parametrize(
    "id", [pytest.param(id, marks=() if id == USUAL else pytest.mark.exhaustive) for id in IDS]
)
def test_each_id_equals_the_original_at_every_step(key, id):
    assert {"shared food", "terminated", "truncated"} <= replay(key, id, {}, 40).keys()


@pytest.mark.parametrize("id", IDS)
def test_each_id_has_the_originals_settings(id):
    env, original = jaxenv.make(id), original_of(id)
    box = original.observation_space[0]
    assert env.spec.observation == specs.Box(box.low, box.high, (original.n_agents, *box.shape))
    assert (env._sight, env.force_coop) == (original.sight, original.force_coop)
    assert (env.max_steps, env.penalty) == (original._max_episode_steps, original.penalty)


@pytest.mark.parametrize("name", VARIANTS)
def test_other_parameters_equal_the_original(key, name, quick_compiles):
    events = replay(key, USUAL, VARIANTS[name], 15)
    assert events["shared food"]
    if name == "crowded":
        assert events["shared cell"] and events["penalty"]  # noqa: PT018


@pytest.mark.slow
@pytest.mark.parametrize("force_coop", [False, True])
def test_starts_are_drawn_as_in_a_fresh_original(key, force_coop):
    params = {"players": 4, "field_size": (6, 5), "max_num_food": 3, "force_coop": force_coop}
    env, original, n = Foraging(**params), original_of(USUAL, **params), 1500
    ours = jax.device_get(jax.jit(jax.vmap(env.initial))(jax.random.split(key, 20 * n)))

    def fresh(seed):
        for player in original.players:
            player.position = None
        original.reset(seed=seed)
        return state_of(original)

    theirs = jax.tree.map(lambda *each: np.stack(each), *map(fresh, range(n)))

    def traits(state):
        players, food = (things.row * 5 + things.column for things in state[:2])
        levels = state.food.level[:, 0] * 10 + state.players.level.sum(axis=1)
        return [*players.T, *food.T, levels, state.players.level[:, 3], state.food_spawned]

    for mine, its in zip(traits(ours), traits(theirs), strict=True):
        counts = np.array([np.bincount(each, minlength=100) for each in (mine, its)])
        assert not counts[1, counts[0] == 0].any()
        assert chi2_contingency(counts[:, counts[0] > 50]).pvalue > 1e-3


def test_the_global_state_lists_the_food_and_then_the_players():
    players = Things(*np.int32([[0, 7], [1, 6], [2, 1]]))
    food = Things(*np.int32([[2, 5], [3, 4], [0, 3]]))
    _, timestep = Foraging(sight=1).reset_to(ForagingState(players, food, np.int32(6)))
    assert timestep.global_state.tolist() == [5, 4, 3, -1, -1, 0, 0, 1, 2, 7, 6, 1]


@pytest.mark.parametrize("size", [(9, 7), [9, 7], "9x7", " 9 X 7", "9,7", "(9, 7)"])
def test_a_size_may_be_typed_in_many_ways(size):
    assert Foraging(field_size=size).field_size == (9, 7)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"field_size": (2, 8)}, "from 3 to 32"),
        ({"field_size": "big"}, "rows, columns"),
        ({"field_size": 4, "players": 4}, "no room for food"),
        ({"min_player_level": 3}, "at most max_player_level"),
        ({"min_food_level": 3}, "weakest three"),
        ({"max_food_level": 0}, "at most max_food_level"),
    ],
)
def test_impossible_settings_are_refused(params, cause):
    with pytest.raises(ValueError, match=cause):
        Foraging(**params)
