import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import test as checks

import jaxenv
from jaxenv.interop.pettingzoo import to_pettingzoo
from tests.interop.toys import Trio

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("env_id", ["Tag-v0", "MPE/SimpleSpread-v0", "tests.interop.toys:Trio"])
def test_passes_the_api_and_seed_tests(env_id):
    env = jaxenv.make(env_id)
    checks.parallel_api_test(to_pettingzoo(env), num_cycles=120)
    checks.parallel_seed_test(lambda: to_pettingzoo(env), num_cycles=20)
    assert len(to_pettingzoo(env).possible_agents) == env.spec.agents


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


def test_bad_input():
    with pytest.raises(jaxenv.SpecError, match="use to_gymnasium"):
        to_pettingzoo(jaxenv.make("CartPole-v1"))
    env = to_pettingzoo(Trio())
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})
    env.reset()
    with pytest.raises(jaxenv.SpecError, match="an action for each of"):
        env.step({"red_0": 1})
    with pytest.raises(jaxenv.SpecError, match=r"actions\['red_1'\]: expected 0 to 3"):
        env.step({"red_0": 1, "red_1": 4, "blue_0": 0})
