"""A reward in parts, through each exporter."""

import numpy as np
import pytest

import jaxenv
from jaxenv import interop, specs
from tests.interop.toys import Wages

pytestmark = pytest.mark.usefixtures("quick_compiles")

CHOICES = np.array([1, 2, 3])
PARTS = {"own": CHOICES, "shared": {"bonus": 10}}


def test_gymnasium_adds_up_every_number():
    env = interop.gymnasium.to_gymnasium(Wages())
    env.reset(seed=0)
    _, reward, _, _, info = env.step(CHOICES)
    assert reward == 16
    np.testing.assert_equal(info["rewards"], PARTS)
    envs = interop.gymnasium.to_gymnasium_vector(Wages(), 2)
    envs.reset(seed=0)
    _, rewards, _, _, infos = envs.step(np.array([CHOICES, [1, 0, 0]]))
    assert rewards.tolist() == [16, 11]
    assert infos["rewards"]["shared"]["bonus"].tolist() == [10, 10]


def test_dm_env_keeps_the_parts():
    env = interop.dm_env.to_dm_env(Wages())
    env.reset()
    reward = env.step(CHOICES).reward
    np.testing.assert_equal(reward, PARTS)
    env.reward_spec()["own"].validate(reward["own"])


def test_pettingzoo_pays_each_agent_its_own_and_the_shared_parts():
    env = interop.pettingzoo.to_pettingzoo(Wages())
    env.reset(seed=0)
    _, rewards, _, _, infos = env.step(dict(zip(env.agents, CHOICES, strict=True)))
    assert rewards == {"red_0": 11, "red_1": 12, "blue_0": 13}
    np.testing.assert_equal(infos["red_1"]["rewards"], PARTS)


def test_mlagents_does_likewise():
    base_env = pytest.importorskip("mlagents_envs.base_env")
    env = interop.mlagents.to_mlagents(jaxenv.Batch(Wages(), 2))
    env.reset()
    env.set_actions("red", base_env.ActionTuple(discrete=np.array([[1], [2], [3], [0]])))
    env.step()
    assert env.get_steps("red")[0].reward.tolist() == [11, 12, 13, 10]
    assert env.get_steps("blue")[0].reward.tolist() == [10, 10]


def test_a_part_that_belongs_to_no_agent_is_refused():
    class Muddled(Wages):
        @property
        def spec(self):
            return super().spec.replace(reward={"teams": specs.Box(0, 1, (2,))})

    with pytest.raises(jaxenv.SpecError, match="one reward for each agent"):
        interop.pettingzoo.to_pettingzoo(Muddled())
