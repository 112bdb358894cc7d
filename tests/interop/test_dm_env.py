import unittest

import numpy as np
import pytest
from dm_env import StepType, test_utils
from dm_env import specs as arrays

import jaxenv
from jaxenv import specs
from jaxenv.interop.dm_env import from_spec, to_dm_env, to_spec
from tests.interop.toys import Pile, Relay, Sight, action

pytestmark = pytest.mark.usefixtures("quick_compiles")


class TestNested(test_utils.EnvironmentTestMixin, unittest.TestCase):
    def make_object_under_test(self):
        return to_dm_env(Relay(), seed=0)


class TestSeveralAgents(test_utils.EnvironmentTestMixin, unittest.TestCase):
    def make_object_under_test(self):
        return to_dm_env(jaxenv.make("Tag-v0"), seed=0)


class TestTurns(test_utils.EnvironmentTestMixin, unittest.TestCase):
    def make_object_under_test(self):
        return to_dm_env(Pile(), seed=0, extras=True)


def test_the_player_and_the_global_state_are_observed_on_request():
    assert to_dm_env(Pile()).reset().observation.keys() == {"observation", "action_mask"}
    assert to_dm_env(jaxenv.make("Tag-v0")).observation_spec().shape == (11, 45)
    env = to_dm_env(Pile(), extras=True)
    env.reset()
    seen = env.step(1).observation
    assert (seen["player"], seen["global_state"].tolist()) == (1, [[5, 2]])


def test_only_a_termination_has_no_discount():
    env = to_dm_env(Relay(), seed=0)
    steps = [env.step(action(choice)) for choice in (0, 0, 0, 0, 0, 2)]
    first, middle, last = StepType
    assert [step.step_type for step in steps] == [first, middle, middle, last, first, last]
    assert [step.discount for step in steps] == [None, 1, 1, 1, None, 0]
    assert [step.observation["observation"].count for step in steps] == [0, 1, 2, 3, 0, 1]
    assert steps[2].observation["action_mask"]["choice"].tolist() == [True, True, False]
    starts = [steps[i].observation["observation"].start for i in (0, 4)]
    assert (
        to_dm_env(Relay(), seed=0).reset().observation["observation"].start
        == starts[0]
        != starts[1]
    )


def test_specs_both_ways():
    ours = {
        "a": Sight(specs.Box(-np.inf, np.inf, (2,)), specs.Discrete(3), ()),
        "b": (specs.Box([0, 1], 9, dtype=np.uint8), specs.Box(0, np.inf, (), np.float64)),
    }
    theirs = {
        "a": Sight(arrays.Array((2,), np.float32), arrays.DiscreteArray(3), ()),
        "b": (
            arrays.BoundedArray((2,), np.uint8, [0, 1], 9),
            arrays.BoundedArray((), np.float64, 0, np.inf),
        ),
    }
    assert (to_spec(ours), from_spec(theirs)) == (theirs, ours)
    assert to_spec(specs.MultiDiscrete([2, 4])) == arrays.BoundedArray((2,), np.int32, 0, [1, 3])
    with pytest.raises(jaxenv.SpecError, match=r"spec\['text'\] is a StringArray"):
        from_spec({"text": arrays.StringArray(())})
