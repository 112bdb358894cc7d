"""Overcooked against `overcooked-ai`."""

import collections

import jax
import numpy as np
import pytest
from overcooked_ai_py.mdp.actions import Action
from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld

import jaxenv
from jaxenv import specs
from jaxenv.envs import Overcooked
from jaxenv.envs.cooperation.overcooked.env import INTERACT, STAY
from jaxenv.envs.cooperation.overcooked.kitchens import CLASSIC

# Both cooks can reach the pots and the middle counter at once.
TYPED = ["XOXDXX", "X1P2 S", "X X  O", "D P  X", "XSXXXX"]
ONION_SOUP = {"start_all_orders": [{"ingredients": ["onion"] * 3}]}
WAYS = Action.ALL_ACTIONS[:4]


class SelfLighting(OvercookedGridworld):
    """The original, with its pots as they were in 2019."""

    def soup_to_be_cooked_at_location(self, state, pos):
        return False

    def step_environment_effects(self, state):
        for soup in state.objects.values():
            if soup.name == "soup" and soup.is_idle and soup.is_full:
                soup.begin_cooking()
        super().step_environment_effects(state)


def errands(mdp, state, cook, rng):
    """Return the cells that a cook might use next, from the most useful on."""
    pots, held = mdp.get_pot_states(state), cook.held_object and cook.held_object.name
    counters = mdp.get_counter_objects_dict(state)
    if held:
        best = {
            "onion": pots["empty"] + pots["1_items"] + pots["2_items"],
            "dish": pots["ready"] + pots["cooking"],
            "soup": mdp.get_serving_locations(),
        }
        return best[held] if rng.random() < 0.9 else [], mdp.get_empty_counter_locations(state)
    to_light = pots["3_items"] + (pots["2_items"] + pots["1_items"] if rng.random() < 0.2 else [])
    dishes = counters["dish"] + mdp.get_dish_dispenser_locations()
    wants_dish = (pots["ready"] or pots["cooking"]) and rng.random() < 0.8
    onions = counters["onion"] + mdp.get_onion_dispenser_locations()
    if pots["3_items"] and cook is state.players[1] and state.timestep % 100 < 60:
        return [dishes]
    return counters["soup"], to_light, dishes if wants_dish else [], onions


def busy(mdp, state, rng):
    """Each cook goes to its nearest useful errand, with some slips."""

    def toward(cook, goals):
        frontier, visited = collections.deque([(cook.position, None)]), set()
        while frontier:
            (x, y), first = frontier.popleft()
            for way, (dx, dy) in enumerate(WAYS):
                to = x + dx, y + dy
                if to in goals and first is None:
                    return INTERACT if cook.orientation == WAYS[way] else way
                if to in goals:
                    return first
                if to in mdp.get_valid_player_positions() and to not in visited:
                    visited.add(to)
                    frontier.append((to, way if first is None else first))
        return None

    actions = []
    for cook in state.players:
        plans = (toward(cook, goals) for goals in errands(mdp, state, cook, rng))
        planned = next((action for action in plans if action is not None), STAY)
        actions.append(rng.integers(6) if rng.random() < 0.25 else planned)
    return np.int32(actions)


def replay(key, env, mdp, episodes):
    step, rng, events = jax.jit(env.step), np.random.default_rng(0), collections.Counter()
    for _ in range(episodes):
        original, (state, timestep), soups = mdp.get_standard_start_state(), env.reset(key), 0
        np.testing.assert_array_equal(timestep.observation, mdp.lossless_state_encoding(original))
        for time in range(1, 401):
            action = busy(mdp, original, rng)
            original, info = mdp.get_state_transition(
                original, [Action.INDEX_TO_ACTION[each] for each in action]
            )
            state, timestep = step(key, state, action)
            timestep, seen = jax.device_get(timestep), mdp.lossless_state_encoding(original)
            paid, hints = sum(info["sparse_reward_by_agent"]), info["shaped_reward_by_agent"]
            soups += paid // 20
            np.testing.assert_array_equal(timestep.observation, seen)
            np.testing.assert_array_equal(timestep.global_state, seen[0])
            assert timestep.reward.tolist() == [paid + env.shaping * hint for hint in hints]
            assert (timestep.info["shaped_reward"].tolist(), timestep.info["soups"]) == (
                hints,
                soups,
            )
            assert (timestep.truncated, timestep.terminated) == (time == 400, False)
            events.update(name for name, flags in info["event_infos"].items() if any(flags))
            events["paid"] += paid > 0
        specs.validate(env.spec.observation, timestep.observation)
    return +events


def classic(name):
    return OvercookedGridworld.from_layout_name(name + "_o_1order" * (name == "counter_circuit"))


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIC)
def test_each_classic_kitchen_equals_the_original_at_every_step(key, name):
    events = replay(key, Overcooked(name), classic(name), 4)
    assert events["potting_onion"]
    assert events["paid"] or name == "forced_coordination"


def test_a_typed_kitchen_equals_the_original_with_its_shaped_rewards(key):
    mdp = OvercookedGridworld.from_grid(TYPED, ONION_SOUP | {"cook_time": 7})
    events = replay(key, Overcooked(TYPED, cook_time=7, shaping=0.5), mdp, 4)
    assert {"soup_drop", "dish_drop", "useful_dish_pickup"} <= events.keys()
    assert 10 < events["paid"] < events["soup_delivery"]


def test_pots_may_light_themselves(key):
    mdp = classic("cramped_room")
    mdp.__class__ = SelfLighting
    events = replay(key, Overcooked(cook_when_full=True), mdp, 1)
    assert 0 < events["paid"] == events["soup_delivery"]


def test_soups_are_measured_whatever_is_paid(key):
    env = Overcooked("XPX/O1S/XDX/X2X/XXX", cook_time=1, soup_reward=2, shaping=1, max_steps=19)
    fill = [3, INTERACT, 0, INTERACT] * 3
    script = np.int32([[each, STAY] for each in [*fill, 5, 1, 5, 0, 5, 2, 5]])

    def cook(key, timestep, time):
        return jax.numpy.asarray(script)[time], time + 1

    score = jaxenv.evaluate(key, env, cook, 2, memory=0)
    assert score.mean.tolist() == [2 + 9 + 3 + 5, 2]
    assert score.measures(env) == {"soups": 1}


@pytest.mark.parametrize(
    "text",
    [
        "xxpxx/o..2o/x1..x/xdxsx",
        r"XXPXX\nO  2O\nX1  X\nXDXSX",
        "\ufeffXXPXX\r\n    O\xa0 2O \r\n    X1  X\r\n    XDXSX\r\n\r\n",
        ["XXPXX", "O  2O", "X1  X", "XDXSX"],
    ],
)
def test_a_kitchen_may_be_typed_in_many_ways(text):
    assert Overcooked(text).layout == CLASSIC["cramped_room"]


@pytest.mark.parametrize("name", ["Counter Circuit", "counter-circuit", "counter_circuit_o_1order"])
def test_so_may_a_name(name):
    assert Overcooked(name).layout == "counter_circuit"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("coord_ring", "coordination_ring"),
        ("", "empty"),
        ("XXPXX/T  2O/X1  X/XDXSX", "'T' at cell 1 of line 2"),
        ("XXPXX/O 2O/X1  X/XDXSX", "rectangle.*line 2"),
        ("XXPXX/O  2O/X1.../XDXSX", "open at line 3"),
        ("XXXXX/O  2O/X1  X/XDXSX", "no pot"),
        ("XXPXX/O   O/X1  X/XDXSX", "no cook 2"),
        ("XXPXX/O 12O/X1  X/XDXSX", "second cook 1 in line 3"),
        ("/".join(["X" * 33] * 3), "too large"),
        ("X" * 10**6, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_kitchen_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Overcooked(text)
