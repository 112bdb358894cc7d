import itertools
import json
from functools import partial

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import jaxenv
from jaxenv.cli import main
from jaxenv.interop.gymnasium import from_gymnasium, from_gymnasium_id

pytestmark = pytest.mark.usefixtures("quick_compiles")


class Tally(gymnasium.Env):
    """Counts from 10, and shows its last action. It is cut on step 3, and ends on action 1."""

    action_space = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3])])
    observation_space = spaces.Dict(count=spaces.Discrete(4, start=10), last=action_space[0])

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.seen(0)

    def step(self, action):
        assert action in self.action_space
        self.count += 1
        seen, info = self.seen(action[0])
        return seen, 1.0, action[0] == 1, self.count == 3, info

    def seen(self, last):
        row = np.int8(np.arange(3) != self.count)
        mask = row, (np.ones(2, np.int8), row)
        return {"count": 10 + self.count, "last": last}, {"action_mask": mask}


def second_lane_quits(key, timestep):
    return np.array([0, 2]), np.zeros((2, 2), int)


def in_turn(mode):
    return SyncVectorEnv([Tally] * 2, copy=False, autoreset_mode=mode)


def in_workers(mode, **options):
    return AsyncVectorEnv([Tally] * 2, context="fork", autoreset_mode=mode, **options)


def mislabelled(env):
    """Leave its metadata as a later vector env of the same lanes does in Gymnasium 1.3."""
    was_same_step = env.unwrapped.autoreset_mode is AutoresetMode.SAME_STEP
    mode = AutoresetMode.NEXT_STEP if was_same_step else AutoresetMode.SAME_STEP
    env.metadata = {"autoreset_mode": mode}
    return env


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "vectorize",
    [
        in_turn,
        lambda mode: wrappers.RecordEpisodeStatistics(in_turn(mode)),
        lambda mode: wrappers.DictInfoToList(in_turn(mode)),
        lambda mode: mislabelled(in_turn(mode)),
        lambda mode: wrappers.ClipReward(mislabelled(in_turn(mode)), 0, 1),
        lambda mode: mislabelled(wrappers.ClipReward(in_turn(mode), 0, 1)),
        lambda mode: mislabelled(in_workers(mode)),
        lambda mode: wrappers.ClipReward(in_workers(mode, shared_memory=False), 0, 1),
    ],
)
def test_no_mode_shows_a_dummy_step(key, mode, vectorize):
    env = vectorize(mode)
    with from_gymnasium(env) as batch:
        _, seen = jax.device_get(jaxenv.rollout(key, batch, second_lane_quits, 6))
    assert env.closed
    assert (seen.reward == 1).all()
    assert seen.observation["count"].T.tolist() == [[0, 1, 2, 0, 1, 2], [0] * 6]
    assert seen.next_observation["count"].T.tolist() == [[1, 2, 3, 1, 2, 3], [1] * 6]
    assert (seen.next_observation["last"] == [0, 2]).all()
    assert seen.truncated.T.tolist() == [[0, 0, 1, 0, 0, 1], [0] * 6]
    assert seen.terminated.T.tolist() == [[0] * 6, [1] * 6]
    for (first, (_, third)), count in [
        (seen.action_mask, seen.observation["count"]),
        (seen.next_action_mask, seen.next_observation["count"]),
    ]:
        assert first.tolist() == third.tolist() == (count[..., None] != np.arange(3)).tolist()


def test_a_wrapper_that_would_miss_the_last_observation_is_refused():
    env = mislabelled(in_turn(AutoresetMode.SAME_STEP))
    with pytest.raises(ValueError, match="TransformObservation would miss"):
        from_gymnasium(wrappers.TransformObservation(env, lambda seen: seen))


def test_the_limit_is_that_of_the_longest_lane():
    def limit(*steps):
        lanes = [partial(gymnasium.make, "CartPole-v1", max_episode_steps=n) for n in steps]
        return from_gymnasium(SyncVectorEnv(lanes)).max_steps

    assert (limit(3, 9), limit(3, -1)) == (9, None)


class Chatty(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        goal=spaces.Space(dtype=str), pair=spaces.Tuple([spaces.Text(5), spaces.Discrete(3)])
    )

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return {"goal": "count", "pair": ("start", 0)}, {}

    def step(self, action):
        self.count += 1
        return {"goal": "count", "pair": ("go", self.count)}, 0.0, self.count == 2, False, {}


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_text_is_left_out_at_any_depth(key, mode):
    with pytest.warns(UserWarning, match="is text, and is left out") as caught:
        batch = from_gymnasium(SyncVectorEnv([Chatty] * 2, autoreset_mode=mode))
    assert [str(each.message).split()[2] for each in caught] == [
        "space['goal']",
        "space['pair'][0]",
    ]
    assert batch.env_spec.observation == {"pair": (jaxenv.specs.Discrete(3),)}
    _, seen = jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 3)
    assert seen.observation["pair"][0].T.tolist() == [[0, 1, 0]] * 2
    assert seen.next_observation["pair"][0].T.tolist() == [[1, 2, 1]] * 2


def test_minigrid_opens_by_its_package_and_text_alone_does_not(monkeypatch):
    with pytest.warns(UserWarning, match=r"\['mission'\] is text"):
        batch = from_gymnasium_id("minigrid:MiniGrid-Empty-5x5-v0", 2)
    assert sorted(batch.spec.observation) == ["direction", "image"]
    monkeypatch.setattr(Chatty, "observation_space", spaces.Dict(goal=spaces.Text(5)))
    with pytest.raises(jaxenv.SpecError, match="only text"):
        from_gymnasium(SyncVectorEnv([Chatty]))


def test_worker_processes_give_what_one_process_gives(key):
    makers = [gymnasium.spec("CartPole-v1").make] * 2
    results = []
    for env in SyncVectorEnv(makers), AsyncVectorEnv(makers, context="spawn"):
        with from_gymnasium(env) as batch:
            results.append(jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 80)[1])
    assert results[0].terminated.sum() > 2
    np.testing.assert_array_equal(results[0].observation, results[1].observation)
    np.testing.assert_array_equal(results[0].next_observation, results[1].next_observation)


def test_an_env_that_cannot_restart_one_lane_is_replaced_or_refused(key):
    with pytest.warns(UserWarning, match="a SyncVectorEnv of the same id"):
        batch = from_gymnasium(gymnasium.make_vec("CartPole-v1", 3, max_episode_steps=2))
    _, seen = jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 4)
    assert seen.truncated.T.tolist() == [[0, 1, 0, 1]] * 3
    with pytest.raises(ValueError, match='vectorization_mode="sync"'):
        from_gymnasium(wrappers.ClipReward(gymnasium.make_vec("CartPole-v1", 3), 0, 1))
    with pytest.raises(ValueError, match="wrap each lane's env"):
        from_gymnasium(wrappers.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 3, "sync")))


def test_an_id_with_masks_is_played_within_them(key):
    with from_gymnasium_id("Taxi-v4", 2, max_episode_steps=30) as batch:
        score = jaxenv.evaluate(key, batch, jaxenv.random_policy(batch), 3)
    assert batch.max_steps == 30
    assert score.returns.tolist() == [-30] * 3  # A masked pick-up or drop-off would cost 10.


def test_bad_input():
    with pytest.raises(ValueError, match="Did you mean: `CartPole`"):
        from_gymnasium_id("CartPol-v1", 2)
    with pytest.raises(TypeError, match="takes a vector env"):
        from_gymnasium(gymnasium.make("CartPole-v1"))
    with pytest.raises(ValueError, match="HostBatch and not an Env"):
        jaxenv.make("gymnasium:CartPole-v1")


@pytest.mark.slow
def test_a_run_that_its_simulator_broke_resumes_with_new_episodes(tmp_path, monkeypatch, capsys):
    steps = itertools.count()

    class Fragile(Tally):
        def step(self, action):
            if next(steps) == 100:
                raise OSError("the engine stalled")
            return super().step(action)

    monkeypatch.setitem(gymnasium.registry, "Fragile-v0", EnvSpec("Fragile-v0", Fragile))
    line = "train gymnasium:Fragile-v0 --steps 256 --lanes 4 --rollout-steps 8 --json"
    arguments = [*line.split(), "--checkpoint-seconds", "0", "--out", str(tmp_path / "run")]
    assert main(arguments) == 1
    assert capsys.readouterr().err.splitlines()[-1].endswith("the engine stalled")
    assert main([*arguments, "--resume"]) == 0
    out, progress = capsys.readouterr()
    assert json.loads(out)["steps"] == 256
    assert ": 32 steps" not in progress
