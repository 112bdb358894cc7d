import contextlib
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import Mesh

from jaxenv.batch.tuning import Tuning
from jaxenv.learn import PPO, algorithm
from jaxenv.learn.experiments import checkpoints, distributed, logging
from jaxenv.learn.experiments.population import Population, tune_rollouts
from jaxenv.learn.experiments.runner import _Runner
from tests.batch.races import entrants, rig_races
from tests.cli.test_runs import TRAIN, contents
from tests.toys import Clock, assert_trees_close


def stop_after_each_update(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(logging, "_progress_bar", lambda *_: contextlib.nullcontext(interrupt))


@pytest.mark.slow
def test_a_tuned_run_resumes_with_or_without_the_flag_and_ends_as_any_other(shell, monkeypatch):
    plain = shell.result(f"{TRAIN} --out whole")
    played = []

    def rollout(key, batch, *arguments, real=algorithm.rollout, **options):
        played.append(Tuning.of(batch))
        return real(key, batch, *arguments, **options)

    monkeypatch.setattr(algorithm, "rollout", rollout)
    rig_races(monkeypatch, {Tuning("compact"): 2, Tuning("compact", 2): 3})
    with monkeypatch.context() as patch:
        stop_after_each_update(patch)
        status, _, err = shell.run(f"{TRAIN} --out tuned --tune")
        assert (status, played) == (130, [("compact", 2)])
        assert "tuned: schedule compact, unroll 2\n" in err
        assert shell.run(f"{TRAIN} --out tuned --resume")[0] == 130
    assert checkpoints.newest(Path("tuned")) == 2
    assert not any("spare" in name for name in contents("tuned")[0]["state"])

    raced = rig_races(monkeypatch, {Tuning("compact"): 2, Tuning("compact", 2): 3})
    tuned = shell.result(f"{TRAIN} --out tuned --resume --tune")
    assert not any("spare" in name for name in entrants(raced))
    assert (tuned["schedule"], tuned["unroll"]) == ("compact", 2)
    assert tuned["seed_returns"] == pytest.approx(plain["seed_returns"], rel=1e-3)
    assert_trees_close(contents("tuned")[0]["agent"], contents("whole")[0]["agent"], 1e-3)
    assert Path("tuned/settings.json").read_text() == Path("whole/settings.json").read_text()


def test_a_run_with_spares_is_timed_with_them(monkeypatch, key):
    stored = {"play.state.restarts.spare.used": np.ones(4, bool)}
    raced = rig_races(monkeypatch, {Tuning("compact"): 9, Tuning(None, 2): 2})
    members = Population.of([(Clock(), PPO(lanes=8, rollout_steps=4, hidden=()))], range(3))
    mesh = Mesh(np.array(jax.devices()[:2]), ("lanes",))
    assert tune_rollouts(members, stored, mesh) == (None, 2)
    begin, play, *_ = raced[0].workloads[str(Tuning(None, 2))]
    end, kept = jax.eval_shape(lambda key: play(key, begin(key)), key)
    assert end.state.restarts.spare is not None
    assert kept.observation.shape == (3, 4, 4, 2)


def test_every_host_takes_the_main_ones_choice(shell, monkeypatch):
    told = [1, 4]

    def stop(runner):
        raise ValueError(f"it took {runner.loop.tuning}")

    def tune(runner, real=_Runner.tune):
        with monkeypatch.context() as patch:
            patch.setattr(distributed, "broadcast", lambda _: told.pop(0))
            real(runner)

    rig_races(monkeypatch, {Tuning("compact", 8): 2})
    monkeypatch.setattr(_Runner, "tune", tune)
    monkeypatch.setattr(_Runner, "train", stop)
    assert "it took schedule plain, unroll 4" in shell.run(f"{TRAIN} --no-save --tune")[2]


def test_a_simulator_outside_jax_is_refused(shell):
    line = "train gymnasium:CartPole-v1 --lanes 2 --tune"
    assert "--tune has nothing to choose" in shell.complaint(line)
    assert not Path("runs").exists()
