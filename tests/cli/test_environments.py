import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxenv
from jaxenv import specs
from jaxenv.batch.tuning import Tuning
from jaxenv.cli import environments, flags
from tests.batch.races import rig_races


def test_list_and_spec(shell):
    assert shell.result("list") == {"ids": jaxenv.registered()}
    assert shell.run("list")[1].split() == jaxenv.registered()
    shown = shell.result("spec Pendulum-v1 --param max_torque=3 --param max_steps=None")
    assert specs.from_json(json.dumps(shown)).action == specs.Box(-3, 3, 1)
    assert shown["max_steps"] is None
    assert "Discrete(n=2" in shell.run("spec CartPole-v1")[1]
    assert "  (0.7, inf)\n" in shell.run("spec Hopper-v5")[1]


def test_a_maze_is_typed_as_a_param(shell):
    typed = "spec Maze-v0 --param 'level=>.#/..G' --param"
    assert shell.result(f"{typed} level.goal=[1,0]")["max_steps"] == 250
    assert "in a wall" in shell.complaint(f"{typed} level.goal=[2,0]")
    assert "'x' at cell 2 of line 2" in shell.complaint("spec Maze-v0 --param 'level=>.#/.xG'")


def test_bench_takes_a_class_from_the_current_folder(shell):
    Path("my_module.py").write_text("from tests.toys import Clock as MyEnv")
    result = shell.result("bench my_module:MyEnv --lanes 8 --steps 4")
    assert (result["lanes"], result["steps"]) == (8, 4)
    assert result["steps_per_second"] > 0
    assert "schedule" not in result


def test_bench_times_and_names_the_batch_that_tuning_chose(shell, monkeypatch):
    raced = rig_races(monkeypatch, {Tuning("compact", None): 2, Tuning("compact", 2): 3})
    timed = []

    def workload(batch, steps, real=environments.rollout_workload):
        timed.append(Tuning.of(batch))
        return real(batch, steps)

    monkeypatch.setattr(environments, "rollout_workload", workload)
    line = "bench tests.toys:Clock --lanes 8 --steps 4 --tune"
    result = shell.result(line)
    assert (result["schedule"], result["unroll"]) == timed[0] == ("compact", 2)
    assert {(race.n, race.steps) for race in raced} == {(8, 4)}
    assert shell.run(line)[1].startswith("tuned: schedule compact, unroll 2\ntests.toys:Clock: ")


def test_render_tiles_episodes_and_never_overwrites_unasked(shell):
    line = "render CartPole-v1 --out films/a.gif --episodes 4 --steps 8"
    assert shell.result(line) == {"path": "films/a.gif"}
    with Image.open("films/a.gif") as gif:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    assert frames[0].shape == (2 * 100, 2 * 196, 3)
    assert (frames[0] != frames[-1]).any()
    Path("films/a.gif").write_text("mine")
    assert "exists" in shell.complaint(line)
    assert Path("films/a.gif").read_text() == "mine"
    assert shell.run(f"{line} --overwrite")[0] == 0
    assert Path("films/a.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("spec cartpole-v1", "did you mean 'CartPole-v1'"),
        ("spec CartPole-v1 --param gravty=1", "did you mean 'gravity'"),
        ("spec CartPole-v1 --param gravity=9,8", "must be a number"),
        ("spec CartPole-v1 --param gravity", "NAME=VALUE"),
        ("spec no_such_module:Env", "cannot import"),
        ("spec os:getcwd", "must be an Env subclass"),
        ("bench CartPole-v1 --lanes 0", "at least 1"),
        ("render tests.toys:Clock --out a.gif", "Clock cannot render"),
        ("render CartPole-v1 --out a.png", "must end in .gif"),
        ("train CartPole-v1 --steps 1,5", "whole number"),
        ("train CartPole-v1 --gamma 2", "at most 1"),
        ("train CartPole-v1 --minibatches 7", "must divide"),
        ("train CartPole-v1 --resume", "needs --out"),
        ("train Nothing-v0", "unknown environment"),
        ("eval nowhere", "not a run folder"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing_behind(shell, line, message):
    assert message in shell.complaint(line)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("text", ["500000", " 500,000", "500_000", "5e5", "500k", "0.5M", "500 K"])
def test_counts_as_people_type_them(text):
    assert flags.count(text) == 500_000


@pytest.mark.slow
def test_a_reader_that_leaves_early_causes_no_traceback():
    command = [sys.executable, "-m", "jaxenv", "list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as listing:
        listing.stdout.close()
        assert listing.stderr.read() == b""
    assert listing.returncode == 0


def test_an_interrupt_while_jax_compares_pytrees_is_an_interrupt(shell, monkeypatch):
    import jax

    class Interrupting:
        def __eq__(self, other):
            raise KeyboardInterrupt

    class Node:
        pass

    jax.tree_util.register_pytree_node(Node, lambda _: ((), Interrupting()), lambda *_: Node())
    monkeypatch.setattr(
        jaxenv, "registered", lambda: jax.tree.structure(Node()) == jax.tree.structure(Node())
    )
    assert shell.run("list")[0] == 130
