import itertools
import json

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


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrap", [lambda env: env, wrappers.RecordEpisodeStatistics])
def test_no_mode_shows_a_dummy_step(key, mode, wrap):
    env = wrap(SyncVectorEnv([Tally] * 2, copy=False, autoreset_mode=mode))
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
    assert capsys.readouterr().err.splitlines()[-1] == "jaxenv: the engine stalled"
    assert main([*arguments, "--resume"]) == 0
    out, progress = capsys.readouterr()
    assert json.loads(out)["steps"] == 256
    assert ": 32 steps" not in progress
