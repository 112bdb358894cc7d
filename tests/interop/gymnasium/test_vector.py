import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import jaxenv
from jaxenv import specs
from jaxenv.interop.gymnasium import to_gymnasium, to_gymnasium_vector
from jaxenv.testing import fake_env
from tests.interop.toys import Melee, Pile, Relay, action

pytestmark = pytest.mark.usefixtures("quick_compiles")


class SameStart(Relay):
    def initial(self, key):
        return super().initial(key)._replace(start=0.5)


def comparable(info):
    """Blank out what the lanes that lack an entry have in its place."""
    result = {}
    for name, value in info.items():
        if isinstance(value, dict):
            value = comparable(value)
        elif not name.startswith("_"):
            value = [value[lane] for lane in np.flatnonzero(info[f"_{name}"])]
        result[name] = value
    return result


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_mode_equals_gymnasiums_own_vector_env(mode):
    ours = to_gymnasium_vector(SameStart(), 4, autoreset_mode=mode, render_mode="rgb_array")
    makers = [lambda: to_gymnasium(SameStart(), render_mode="rgb_array")] * 4
    theirs = SyncVectorEnv(makers, autoreset_mode=mode)
    assert ours.metadata == theirs.metadata
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )

    def compare(call):
        (seen, *outcome, info), (wanted, *expected, their_info) = call(ours), call(theirs)
        assert data_equivalence(seen, wanted, exact=True)
        np.testing.assert_array_equal(outcome, expected)
        assert data_equivalence(comparable(info), comparable(their_info), exact=True)
        np.testing.assert_array_equal(ours.render(), theirs.render())
        return outcome

    compare(lambda env: env.reset(seed=0))
    ours.action_space.seed(0)
    endings = set()
    for time in range(40):
        actions = ours.action_space.sample()
        _, terminated, truncated = compare(lambda env: env.step(actions))  # noqa: B023
        endings |= set(zip(terminated.tolist(), truncated.tolist(), strict=True))
        chosen = (terminated | truncated) & (mode is AutoresetMode.DISABLED)
        chosen[0] |= time % 7 == 0
        if chosen.any():
            compare(lambda env: env.reset(options={"reset_mask": chosen}))  # noqa: B023
    assert len(endings) == 4


def test_the_player_and_the_global_state_go_with_their_observations():
    envs, env = to_gymnasium_vector(Pile(), 2, autoreset_mode="SameStep"), to_gymnasium(Pile())
    assert envs.reset(seed=0)[1]["player"].tolist() == [env.reset()[1]["player"]] * 2 == [0, 0]
    for choices in [2, 0], [2, 0], [0, 1]:
        info, lone = envs.step(np.array(choices))[4], env.step(choices[0])[4]
    assert (info["player"].tolist(), info["global_state"][:, 0, 0].tolist()) == ([0, 0], [7, 3])
    for final in lone, jax.tree.map(lambda lanes: lanes[0], info["final_info"]):
        assert (final["player"], final["global_state"].tolist()) == (1, [[0, 7]])


def test_the_dead_are_named_and_their_actions_ignored():
    envs, env = to_gymnasium_vector(Melee(), 1), to_gymnasium(Melee())
    envs.reset(seed=0), env.reset(seed=0)
    for choices in [1, 3, 1], [2, -1, 1]:
        for seen, *_, info in env.step(np.array(choices)), envs.step(np.array([choices])):
            assert info["alive"].ravel().tolist() == [True, False, True]
            assert seen.ravel().tolist() == [max(choice, 0) for choice in choices]
    with pytest.raises(jaxenv.SpecError, match="expected 0 to 3"):
        envs.step(np.array([[-1, 0, 0]]))


def test_a_seed_fixes_fresh_starts_for_every_lane_and_episode():
    def starts(seed):
        env = to_gymnasium_vector(Relay(), 4, autoreset_mode="SameStep")
        first = env.reset(seed=seed)[0][0]
        return np.ravel([first, *(env.step(action(2, (4,)))[0][0] for _ in range(4))]).tolist()

    assert starts(1) == starts(1)
    assert len({*starts(1), *starts(2)}) == 40


def test_steps_draw_afresh_and_agents_rewards_are_summed():
    spec = jaxenv.EnvSpec(specs.Box(0, 1, (2,)), specs.Discrete(3, (2,)), agents=2)
    env = to_gymnasium_vector(fake_env(spec, masked=True), 3)
    env.reset(seed=0)
    steps = [env.step(env.action_space.sample()) for _ in range(3)]
    assert len({float(reward) for step in steps for reward in step[1]}) == 9
    _, reward, _, _, info = steps[0]
    np.testing.assert_allclose(reward, info["rewards"].sum(axis=1))
    assert env.single_action_space.sample(info["action_mask"][1]) in env.single_action_space


def test_gymnasiums_wrappers_work():
    env = gymnasium.make_vec("jaxenv/Pendulum-v1", 3, max_episode_steps=4)
    env = wrappers.NormalizeReward(wrappers.RecordEpisodeStatistics(wrappers.ClipAction(env)))
    env = wrappers.NormalizeObservation(wrappers.FlattenObservation(env))
    env = wrappers.DictInfoToList(env)
    env.reset(seed=0)
    infos = [env.step(np.full((3, 1), 9, np.float32))[4] for _ in range(10)]
    lengths = [info[2].get("episode", {}).get("l", 0) for info in infos]
    assert lengths == [0, 0, 0, 4, 0, 0, 0, 0, 4, 0]


def test_making_it_again_compiles_nothing():
    def play(gravity):
        env = to_gymnasium_vector(jaxenv.make("CartPole-v1", gravity=gravity), 2)
        env.reset(seed=0)
        return env.step([0, 1])[0]

    first = play(9.8)
    with jax.no_tracing():
        assert (play(1.6) != first).any()


def test_bad_input():
    env = to_gymnasium_vector(Relay(), 4, autoreset_mode="SameStep")
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(action(0, (4,)))
    env.reset()
    with pytest.raises(jaxenv.SpecError, match=r"at index \[1\], got 3"):
        env.step(action([0, 3, 0, 0], (4,)))
    with pytest.raises(ValueError, match="reset_mask must be 4 bools"):
        env.reset(options={"reset_mask": np.array([0, 2])})
    with pytest.raises(ValueError, match="partial reset takes none"):
        env.reset(seed=1, options={"reset_mask": np.arange(4) < 2})
    with pytest.raises(ValueError, match="one whole number"):
        env.reset(seed=[1, 2, 3, 4])
