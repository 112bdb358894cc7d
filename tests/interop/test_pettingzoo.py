import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import test as checks
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import parallel_to_aec

import jaxenv
from jaxenv import specs
from jaxenv.interop.pettingzoo import to_pettingzoo
from tests.interop.toys import Melee, Pile, Trio

pytestmark = pytest.mark.usefixtures("quick_compiles")
# These are matters of taste, which PettingZoo's own tasks do not all share.
strictly = pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:.*space value is -?infinity",
    "ignore:Observation is a single number",
    "ignore:Agents have different observation space",
    "ignore:.*is all zeros",
)


@strictly
@pytest.mark.parametrize(
    "env_id",
    ["Tag-v0", "MPE/SimpleSpread-v0", "tests.interop.toys:Trio", "tests.interop.toys:Melee"],
)
def test_passes_the_api_and_seed_tests(env_id):
    env = jaxenv.make(env_id)
    checks.parallel_api_test(to_pettingzoo(env), num_cycles=120)
    checks.parallel_seed_test(lambda: to_pettingzoo(env), num_cycles=20)
    assert len(to_pettingzoo(env).possible_agents) == env.spec.agents
    checks.api_test(parallel_to_aec(to_pettingzoo(env)), num_cycles=20)
    if env.spec.global_state is not None:
        state_test(parallel_to_aec(to_pettingzoo(env)), to_pettingzoo(env))


# PettingZoo 1.25 excuses only its own games, by name, for a dict of observation and mask.
@pytest.mark.filterwarnings(
    "ignore:Observation space for each agent probably should be",
    "ignore:Observation is not a NumPy array",
)
@strictly
@pytest.mark.parametrize("env", [Pile(), Pile(max_steps=2)], ids=["terminated", "truncated"])
def test_a_game_passes_the_turn_based_tests(env):
    checks.api_test(to_pettingzoo(env), num_cycles=20)
    checks.seed_test(lambda: to_pettingzoo(env), num_cycles=20)
    state_test(to_pettingzoo(env), to_pettingzoo(env))


def test_each_agent_gets_its_own_row():
    env = to_pettingzoo(Trio())
    _, infos = env.reset(seed=0)
    assert env.agents == ["red_0", "red_1", "blue_0"]
    assert env.observation_space("blue_0") == spaces.Box(0, 5, (1,))
    assert infos["red_1"]["action_mask"].tolist() == [1, 0, 1, 1]
    actions = {"blue_0": 0, "red_1": 2, "red_0": np.int64(1)}
    seen, rewards, *_ = env.step(actions)
    assert {name: each[0] for name, each in seen.items()} == rewards == actions
    assert [set(flags.values()) for flags in env.step(actions)[2:4]] == [{False}, {True}]
    assert env.agents == []
    env.reset()
    assert [set(f.values()) for f in env.step(dict.fromkeys(actions, 3))[2:4]] == [{True}, {False}]


def test_agents_join_when_born_and_leave_when_they_die():
    env = to_pettingzoo(Melee(birth=1, max_steps=3))
    assert list(env.reset()[0]) == env.agents == ["red_0", "red_1"]
    seen, rewards, terminated, _, _ = env.step({"red_0": 3, "red_1": 2})
    assert (seen["red_0"], rewards) == (3, {"red_0": 4, "red_1": 3, "blue_0": 1})
    assert terminated == {"red_0": True, "red_1": False, "blue_0": False}
    assert (env.agents, env.state().tolist()) == (["red_1", "blue_0"], [3, 2, 0, 1])

    *results, infos = env.step({"red_0": None, "red_1": 2, "blue_0": 1})
    assert [list(result) for result in results] == [["red_1", "blue_0"]] * 4
    assert (infos["red_1"]["rewards"].tolist(), env.state().tolist()) == ([1, 3, 2], [0, 2, 1, 2])
    _, _, terminated, truncated, _ = env.step({"red_1": 3, "blue_0": 0})
    assert (list(terminated.values()), list(truncated.values())) == ([True, False], [True, True])
    assert env.agents == []


def test_an_agent_that_comes_back_to_life_is_refused():
    class Haunted(Melee):
        def alive(self, state):
            return state[0] != 3

    env = to_pettingzoo(Haunted())
    env.reset()
    env.step({"red_0": 1, "red_1": 3, "blue_0": 1})
    with pytest.raises(jaxenv.SpecError, match="red_1 has come back to life"):
        env.step({"red_0": 1, "blue_0": 1})


def test_players_take_turns_and_collect_what_they_earned_since_their_last():
    env, moves, turns = to_pettingzoo(Pile()), iter([0, 2, 0, 0, 0]), []
    env.reset()
    assert env.observe("player_1")["action_mask"].tolist() == [0, 0, 0]
    for agent in env.agent_iter():
        seen, reward, terminated, _, _ = env.last()
        turns.append((agent[-1], seen["observation"].tolist(), seen["action_mask"].sum(), reward))
        env.step(None if terminated else next(moves))
    assert turns == [
        ("0", [7, 0], 3, 0),
        ("1", [6, 1], 3, -1),
        ("1", [3, 1], 3, 3),
        ("2", [2, 2], 2, -2),
        ("0", [1, 0], 1, 0),
        ("1", [0, 1], 0, 0),
        ("0", [1, 0], 0, 1),
        ("2", [2, 2], 0, 1),
    ]
    assert env.state().tolist() == [[0, 7]]
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(0)


def test_the_mask_of_several_choices_is_in_the_info():
    class Branched(Pile):
        @property
        def spec(self):
            return super().spec.replace(action={"take": specs.Discrete(3)})

        def transition(self, key, state, action):
            return super().transition(key, state, action["take"])

        def action_mask(self, state):
            return {"take": super().action_mask(state)}

    env = to_pettingzoo(Branched())
    env.reset()
    env.step({"take": 2}), env.step({"take": 1})
    assert env.last()[0].tolist() == [2, 1]
    masks = [info["action_mask"]["take"].tolist() for info in env.infos.values()]
    assert masks == [[0, 0, 0], [1, 1, 0], [0, 0, 0]]


def test_bad_input():
    with pytest.raises(jaxenv.SpecError, match="use to_gymnasium"):
        to_pettingzoo(jaxenv.make("CartPole-v1"))
    env = to_pettingzoo(Trio())
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})
    with pytest.raises(NotImplementedError, match="declares no global_state"):
        env.state()
    env.reset()
    with pytest.raises(jaxenv.SpecError, match="an action for each of"):
        env.step({"red_0": 1})
    with pytest.raises(jaxenv.SpecError, match=r"actions\['red_1'\]: expected 0 to 3"):
        env.step({"red_0": 1, "red_1": 4, "blue_0": 0})
