import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.data import load
from jaxenv.data.dataset import to_episodes
from jaxenv.learn import load_policy
from tests.data import recorder
from tests.data.model import FIXTURES

CLOCK = "tests.toys:Clock"


def test_collect_plays_whole_fresh_episodes(shell):
    result = shell.result(f"collect {CLOCK} --out clock --episodes 70")
    assert result == shell.result("inspect clock")
    assert (result["format"], result["num_episodes"], result["unfinished"]) == ("minari", 70, 0)
    assert result["mean_return"] == pytest.approx(result["num_transitions"] / 70)
    episodes = to_episodes(load("clock"))
    assert len(set(episodes.rows.views.observation[:, 0])) == 70
    final_counts = episodes.rows.views.observation[episodes.starts + episodes.lengths, 1]
    np.testing.assert_array_equal(final_counts, episodes.lengths)

    assert "exists" in shell.complaint(f"collect {CLOCK} --out clock")
    again = shell.result(f"collect {CLOCK} --out clock --episodes 70 --seed 1 --overwrite")
    assert again["num_transitions"] != result["num_transitions"]


def test_collect_stops_long_episodes_and_tells_the_format_by_the_name(shell):
    status, out, err = shell.run("collect tests.toys:Echo --out e.H5")
    assert (status, out, "one array of actions" in err) == (1, "", True)
    result = shell.result("collect Pendulum-v1 --out p.h5 --episodes 2 --max-steps 70")
    assert (result["format"], result["num_transitions"], result["unfinished"]) == ("d3rlpy", 140, 2)
    assert shell.result("inspect p.h5 --against Pendulum-v1")["num_transitions"] == 140
    assert "observation is Box" in shell.complaint("inspect p.h5 --against CartPole-v1")


def test_collect_uses_a_runs_agent_and_its_memory(shell, key):
    shell.result(f"collect {FIXTURES / 'run-v1'} --out expert --episodes 1 --max-steps 3")
    rows, agent = to_episodes(load("expert")).rows, load_policy(FIXTURES / "run-v1")
    act, memory = jax.jit(agent.__call__), agent.memory
    for observation, recorded in zip(rows.views.observation[:3], rows.actions, strict=False):
        timestep = jaxenv.TimeStep(observation, None, 0, np.False_, np.False_, None, None, {})
        action, memory = act(key, timestep, memory)
        np.testing.assert_allclose(action, recorded, rtol=1e-4)


def test_inspect_summarises_every_format(shell, tmp_path):
    status, out, _ = shell.run(f"inspect {FIXTURES / 'minari-v1'}")
    assert status == 0
    assert "9: 4 terminated, 2 truncated, 3 unfinished" in out
    assert shell.result(f"inspect {FIXTURES / 'd3rlpy-2.8.1.h5'}")["mean_return"] == 14

    step = recorder.record([recorder.vector([1])], recorder.old_action(1), reward=2)
    (tmp_path / "a.demo").write_bytes(recorder.demo(recorder.old_brain(2), [step] * 3, False))
    assert "set generation" in shell.complaint("inspect a.demo")
    result = shell.result("inspect . --generation c --max-bytes '1 GiB'")
    assert (result["format"], result["mean_return"]) == ("unity", 4)
    assert "over the limit of 50;" in shell.complaint("inspect a.demo --max-bytes 0.05kB")
    assert "nothing does not exist" in shell.complaint("inspect nothing")


def test_inspect_reads_an_npz_file_and_neither_command_takes_a_url(shell, tmp_path):
    np.savez(tmp_path / "a.npz", obs=[0.0, 1], actions=[0, 1], rewards=[2, 3], dones=[0, 1])
    result = shell.result("inspect a.npz")
    assert (result["format"], result["terminated"], result["mean_return"]) == ("npz", 1, 5)
    for command in "inspect", f"collect {CLOCK} --out":
        assert "is a URL" in shell.complaint(f"{command} gs://bucket/data-v0")
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]
