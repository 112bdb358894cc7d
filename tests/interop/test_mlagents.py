import jax
import numpy as np
import pytest
from mlagents_envs.base_env import (
    ActionSpec,
    ActionTuple,
    BaseEnv,
    BehaviorSpec,
    DecisionSteps,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    TerminalSteps,
)
from mlagents_envs.exception import UnityActionException

import jaxenv
from jaxenv import specs
from jaxenv.interop import mlagents
from tests.interop.toys import ACTION, Melee, Pile, Relay, Trio

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.parametrize("sizes", [(2, (3, 4)), (2, ()), (0, (5,))])
def test_action_specs_both_ways(sizes):
    assert mlagents.to_action_spec(specs.hybrid(*sizes)) == ActionSpec(*sizes)
    assert mlagents.from_action_spec(ActionSpec(*sizes)) == specs.hybrid(*sizes)


def test_behaviors_both_ways_and_what_is_refused():
    seen = {"camera": specs.Box(0, 255, (4, 5, 3), np.uint8), "door": specs.Discrete(6)}
    behavior = mlagents.to_behavior_spec(jaxenv.EnvSpec(seen, ACTION))
    assert [(each.name, each.shape, each.dimension_property) for each in behavior[0]] == [
        ("camera", (3, 4, 5), (1, 2, 2)),
        ("door", (6,), (1,)),
    ]
    assert behavior.action_spec == ActionSpec(2, (2, 4, 3))
    back = mlagents.from_behavior_spec(behavior)
    assert [leaf.shape for leaf in back.observation] == [(4, 5, 3), (6,)]
    with pytest.raises(jaxenv.SpecError, match=r"action\['gear'\] is a Box of int32"):
        mlagents.to_action_spec({"gear": specs.Box(1, 5, (), np.int32)})


def test_a_batch_reports_as_unity_does():
    env = mlagents.to_mlagents(jaxenv.Batch(Relay(), 2), seed=0)
    assert isinstance(env, BaseEnv)
    assert list(env.behavior_specs) == ["Relay"]
    env.step()
    starts = env.get_steps("Relay")[0].obs[0]
    env.set_actions("Relay", ActionTuple(np.array([[-1, 1], [0, 0]]), np.array([[1, 3, 1]] * 2)))
    env.set_action_for_agent("Relay", 1, ActionTuple(np.zeros((1, 2)), np.array([[0, 0, 2]])))
    env.step()
    decisions, ended = env.get_steps("Relay")
    _, count, branches, choice, push = decisions[0].obs
    assert (count, choice.tolist(), push.tolist()) == (1, [0, 1, 0], [-2, 4])
    assert branches.tolist() == [0, 1, 0, 0, 0, 1]
    assert [mask.tolist() for mask in decisions[0].action_mask] == [[0, 0], [0, 1, 0, 0], [0, 1, 0]]
    assert (decisions.reward.tolist(), list(ended)) == ([1, 0], [1])
    assert (ended[1].reward, ended[1].interrupted, ended[1].obs[1]) == (1, False, 1)
    assert ended[1].obs[0] == starts[1] != decisions[1].obs[0]
    env.step(), env.step()
    decisions, ended = env.get_steps("Relay")
    assert (list(ended), ended[0].interrupted, ended[0].obs[1], decisions[0].obs[1]) == (
        [0],
        1,
        3,
        0,
    )
    assert ended[0].obs[3].tolist() == [1, 0, 0]  # An action that is not set is zero.

    with pytest.raises(UnityActionException, match=r"discrete actions of shape \(2, 3\)"):
        env.set_actions("Relay", ActionTuple(np.zeros((2, 2)), np.zeros((2, 2))))
    with pytest.raises(UnityActionException, match="no behavior 'Other'"):
        env.get_steps("Other")
    with pytest.raises(IndexError, match="agent 2"):
        env.set_action_for_agent("Relay", 2, ActionSpec(2, (2, 4, 3)).empty_action(1))
    with pytest.raises(ValueError, match="autoreset"):
        mlagents.to_mlagents(jaxenv.Batch(Relay(), 2, autoreset=False))


def test_teams_are_behaviors():
    env = mlagents.to_mlagents(jaxenv.Batch(Trio(), 2))
    env.reset()
    env.set_actions("red", ActionTuple(discrete=np.array([[1], [2], [3], [3]])))
    env.set_actions("blue", ActionTuple(discrete=np.array([[0], [3]])))
    env.step()
    (red, red_ended), (blue, blue_ended) = env.get_steps("red"), env.get_steps("blue")
    assert (list(red), list(red_ended), list(blue), list(blue_ended)) == (
        [0, 1, 3, 4],
        [3, 4],
        [2, 5],
        [5],
    )
    assert (red.reward.tolist(), blue_ended.reward.tolist()) == ([1, 2, 0, 0], [3])
    assert red.action_mask[0].argmax(axis=1).tolist() == [0, 1, 0, 1]


def reports(env, behavior):
    """Return by id each decision's observation and reward, and each ending's with its flag."""
    now, ended = env.get_steps(behavior)
    return (
        {id: (now[id].obs[0].tolist(), now[id].reward) for id in now},
        {id: (ended[id].obs[0].tolist(), ended[id].reward, ended[id].interrupted) for id in ended},
    )


def test_an_agent_that_dies_ends_once_and_decides_again_in_the_next_episode():
    env = mlagents.to_mlagents(jaxenv.Batch(Melee(max_steps=3), 1))
    env.reset()

    def step(*choices):
        env.set_actions("red", ActionTuple(discrete=np.array(choices, int).reshape(-1, 1)))
        env.step()
        return reports(env, "red")

    assert step(3, 2) == ({1: ([2], 3)}, {0: ([3], 4, False)})
    assert env.global_state.tolist() == [[3, 2, 0, 1]]
    with pytest.raises(IndexError, match="agent 0 is not awaiting"):
        env.set_action_for_agent("red", 0, ActionTuple(discrete=np.array([[1]])))
    assert step(3) == ({}, {1: ([3], 4, False)})
    assert step() == ({0: ([0], 0), 1: ([0], 0)}, {})
    assert reports(env, "blue") == ({2: ([0], 0)}, {2: ([0], 1, True)})


def test_only_the_mover_decides_and_rewards_wait_for_their_players():
    env = mlagents.to_mlagents(jaxenv.Batch(Pile(), 2))
    env.reset()

    def step(*choices):
        env.set_actions("Pile", ActionTuple(discrete=np.array(choices)[:, None]))
        env.step()
        return reports(env, "Pile")

    assert step(0, 2) == ({1: ([6, 1], -1), 3: ([4, 0], 3)}, {})
    assert step(2, 2) == ({1: ([3, 1], 3), 3: ([1, 0], 3)}, {})
    assert env.get_steps("Pile")[0].action_mask[0].tolist() == [[0, 0, 0], [0, 1, 1]]
    decisions, endings = step(0, 0)
    assert decisions == {2: ([2, 2], -2), 3: ([7, 0], 0)}
    assert endings == {3: ([1, 0], 1, False), 4: ([0, 1], -3, False), 5: ([0, 0], 0, False)}


@pytest.mark.parametrize(("env", "behavior", "choice"), [(Melee(), "red", 3), (Pile(), None, 0)])
def test_agents_that_leave_or_wait_cannot_be_lanes(key, env, behavior, choice):
    batch = mlagents.from_mlagents(mlagents.to_mlagents(jaxenv.Batch(env, 1)), behavior)
    action = {"discrete": np.int32([[choice], [0]][: batch.n])}
    with pytest.raises(ValueError, match="to decide on every step"):
        batch.step(key, batch.reset(key)[0], action)


def test_a_picture_goes_out_and_comes_back_in_its_own_layout(key):
    class Painted(Relay):
        spec = jaxenv.EnvSpec(specs.Box(0, 255, (2, 4, 3), np.uint8), ACTION)

        def observe(self, state):
            return picture

    picture = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    env = mlagents.to_mlagents(jaxenv.Batch(Painted(), 1))
    (seen,), _ = mlagents.from_mlagents(env).simulator.reset(0)
    np.testing.assert_allclose(env.get_steps("Painted")[0].obs[0][0, 2], picture[..., 2] / 255)
    np.testing.assert_allclose(seen[0], picture / 255)


class Scene(BaseEnv):
    """Behaves as Unity may: rows are shuffled, an ending comes early, and ids are renewed.

    Agent i shows i and its count, is paid its choice, and ends on step i + 2, interrupted if odd.
    """

    behavior_specs = None

    def __init__(self, names=("Walker",)):
        seen = ObservationSpec((2,), (DimensionProperty.NONE,), ObservationType.DEFAULT, "")
        self.behavior_specs = dict.fromkeys(names, BehaviorSpec([seen], ActionSpec(1, (9,))))
        self.random, self.agents = np.random.default_rng(0), np.arange(3)

    def reset(self):
        self.ids, self.count, self.choice = 100 + self.agents, np.zeros(3, int), np.zeros(3)
        self.decide()

    def step(self):
        if len(self.steps[0]):
            self.count += 1
            if len(over := np.flatnonzero(self.count >= self.agents + 2)):
                seen, reward, ids, *group = self.report(over)
                ended = TerminalSteps(seen, reward, over % 2 == 1, ids, *group)
                self.steps = DecisionSteps.empty(self.behavior_specs["Walker"]), ended
                self.ids[over], self.count[over], self.choice[over] = self.ids[over] + 3, 0, -7
                return
        self.decide()

    def decide(self):
        self.order = self.random.permutation(self.agents)
        seen, reward, ids, *group = self.report(self.order)
        mask = [np.arange(9) == self.count[self.order, None]]
        nobody = TerminalSteps.empty(self.behavior_specs["Walker"])
        self.steps = DecisionSteps(seen, reward, ids, mask, *group), nobody

    def report(self, rows):
        seen, reward = np.float32([rows, self.count[rows]]).T, np.float32(self.choice[rows])
        return [seen], reward, self.ids[rows], np.ones_like(rows), 10 * reward

    def get_steps(self, name):
        return self.steps

    def set_actions(self, name, action):
        self.behavior_specs[name].action_spec._validate_action(action, 3, name)
        self.choice[self.order] = action.discrete[:, 0]

    set_action_for_agent = close = lambda *arguments: None


def names_itself(key, timestep):
    agent = timestep.observation[0][:, :1]
    return {"continuous": 0 * agent, "discrete": 5 + agent.astype(int)}


def test_each_agents_episode_stays_in_one_lane(key):
    batch = mlagents.from_mlagents(Scene())
    _, seen = jax.device_get(jaxenv.rollout(key, batch, names_itself, 12))
    (agent, count), (next_agent, next_count) = (
        np.moveaxis(each[0], -1, 0) for each in (seen.observation, seen.next_observation)
    )
    assert (next_agent == agent).all()
    assert (next_count == count + 1).all()
    assert (seen.reward == 5 + agent).all()
    assert (seen.info["group_reward"] == 10 * seen.reward).all()
    assert (seen.truncated == (next_count == agent + 2) & (agent == 1)).all()
    assert (seen.terminated == (next_count == agent + 2) & (agent != 1)).all()
    assert seen.done.sum() == 6 + 4 + 3
    assert (seen.action_mask["discrete"][0] == (np.arange(9) != count[..., None])).all()


def test_agents_that_decide_apart_and_unclear_behaviors_are_refused(key):
    batch = mlagents.from_mlagents(scene := Scene())
    state, timestep = batch.reset(key)
    scene.random = type("Absent", (), {"permutation": lambda agents: agents[:2]})
    with pytest.raises(ValueError, match="same 3 agents of 'Walker' to decide on every step"):
        batch.step(key, state, names_itself(key, timestep))
    with pytest.raises(ValueError, match="choose one with behavior="):
        mlagents.from_mlagents(Scene(["Walker", "Crawler"]))
    with pytest.raises(ValueError, match="did you mean 'Walker'"):
        mlagents.from_mlagents(Scene(), "walkr")
