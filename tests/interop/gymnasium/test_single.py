import re
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxenv
from jaxenv.interop.gymnasium import register_ids, to_gymnasium
from tests.ids import every_id
from tests.interop.toys import Relay, action
from tests.toys import Clock

pytestmark = pytest.mark.usefixtures("quick_compiles")

# The checker's advice on bounds, which are the original tasks' own.
ADVICE = re.compile("infinity|symmetric and normalized|values are equal")


@pytest.mark.parametrize("env_id", every_id("CartPole-v1", "Taxi-v4", "Courier-v0"))
def test_every_id_passes_gymnasiums_checker(env_id):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        check_env(gymnasium.make(f"jaxenv/{env_id.replace('/', '-')}").unwrapped)
    assert [str(w.message) for w in caught if not ADVICE.search(str(w.message))] == []


def test_endings_masks_and_pictures_survive():
    env = to_gymnasium(Relay(), render_mode="rgb_array")
    env.reset(seed=0)
    steps = [env.step(action()) for _ in range(3)]
    assert [step[1:4] for step in steps] == [(1, False, False), (2, False, False), (3, False, True)]
    seen, *_, info = steps[1]
    assert seen in env.observation_space
    assert (seen[1], seen[2]["push"].tolist(), info["count"]) == (2, [[0.5, -1]], 2)
    drawn = [env.action_space.sample(info["action_mask"]) for _ in range(50)]
    assert {each["choice"] for each in drawn} == {0, 1}
    assert {each["branches"][1] for each in drawn} == {0, 1, 3}
    assert env.render().tolist() == np.full((2, 3, 3), 3).tolist()
    env.reset()
    assert env.step(action(2))[2:4] == (True, False)


def test_a_seed_fixes_a_sequence_of_different_starts():
    def starts(seed):
        env = to_gymnasium(Relay())
        return [float(env.reset(seed=None if i else seed)[0][0]) for i in range(5)]

    assert starts(1) == starts(1)
    assert len({*starts(1), *starts(2)}) == 10


def test_agents_share_one_reward_and_keep_their_own_in_the_info():
    env = gymnasium.make("jaxenv/MPE-SimpleSpread-v0")
    env.reset(seed=0)
    _, reward, _, _, info = env.step(env.action_space.sample())
    assert info["rewards"].shape == (3,)
    assert reward == pytest.approx(info["rewards"].sum())


def test_make_passes_parameters_and_finds_later_ids(monkeypatch):
    env = gymnasium.make("jaxenv/CartPole-v1", max_steps=2, render_mode="rgb_array_list")
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]
    assert len(env.render()) == 3
    monkeypatch.setitem(jaxenv.core.registry._factories, "Clock-v0", Clock)
    register_ids()
    assert gymnasium.registry.pop("jaxenv/Clock-v0").make().metadata["render_modes"] == []


def test_bad_input():
    env = to_gymnasium(Relay())
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(action())
    with pytest.raises(ValueError, match="no options"):
        env.reset(options={"low": 0})
    env.reset()
    for change, complaint in [
        ({"choice": 3}, r"\['choice'\]: expected 0 to 2, got 3"),
        ({"choice": -1}, "got -1"),
        ({"choice": 2**32}, "got 4294967296"),
        ({"choice": 1.0}, "got floats"),
        ({"branches": [2, 0]}, r"expected 0 to 1 at index \[0\]"),
        ({"push": [[np.nan, 0]]}, "expected a number"),
        ({"push": [0.0, 0.0]}, "expected shape"),
        ({"other": 0}, "expected a dict with keys"),
    ]:
        with pytest.raises(jaxenv.SpecError, match=complaint):
            env.step(action() | change)
    assert env.step(action() | {"choice": np.uint8(1), "push": [[1, 2]]})[0][2]["choice"] == 1
    with pytest.raises(ValueError, match="lack 'rgb_array'"):
        to_gymnasium(Clock(), render_mode="rgb_array")
    with pytest.raises(TypeError, match="expected an Env"):
        to_gymnasium("CartPole-v1")
