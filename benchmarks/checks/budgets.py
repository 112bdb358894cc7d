"""The programs that have a budget. `make budgets ARGS=WORDS` records those named by any word."""

import csv
import dataclasses
import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jaxenv
from benchmarks.harness import h100
from benchmarks.harness.counts import (
    Program,
    evaluate_program,
    rollout_program,
    scan_program,
    update_program,
)
from benchmarks.harness.hlo import Counts
from benchmarks.library.resets import Cave
from jaxenv.core.files import write_atomically

FILE = Path(__file__).parents[1] / "results" / "budgets.csv"
MEASURES = [field.name for field in dataclasses.fields(Counts)]
# XLA takes minutes to compile Ant's physics, and many more for a humanoid's.
# LunarLander's loops have no fixed length, and two tasks stand for dm_control's.
_LEFT_OUT = "Ant-", "Humanoid", "LunarLander", "dm_control/"
_IDS = [id for id in jaxenv.registered() if not id.startswith(_LEFT_OUT)]
_IDS += ["dm_control/cartpole-swingup-v0", "dm_control/walker-walk-v0"]


def _make_program(program: Callable[[jaxenv.Env], Program], env_id: str, **params: str) -> Program:
    return program(jaxenv.make(env_id, **params))


PROGRAMS = {
    **{f"rollout {id}": partial(_make_program, rollout_program, id) for id in _IDS},
    **{f"scan {id}": partial(_make_program, scan_program, id) for id in _IDS},
    **{
        f"mosaic {id}": partial(_make_program, rollout_program, id, backend="mosaic")
        for id in ("Ant-v5", "Hopper-v5", "LunarLander-v3")
    },
    "rollout Cave": lambda: rollout_program(Cave()),
    "scan Cave": lambda: scan_program(Cave()),
    "evaluate CartPole-v1": partial(_make_program, evaluate_program, "CartPole-v1"),
    "ppo CartPole-v1": partial(update_program, "CartPole-v1"),
    "ppo MinAtar/Breakout-v1": partial(update_program, "MinAtar/Breakout-v1"),
    "pqn MinAtar/Breakout-v1": partial(update_program, "MinAtar/Breakout-v1", "pqn"),
    "sac Pendulum-v1": partial(update_program, "Pendulum-v1", "sac"),
}


def read_budgets() -> dict[str, Counts]:
    """Return the budget of each program."""
    with FILE.open(newline="") as file:
        return {
            row["program"]: Counts(*(float(row[name]) for name in MEASURES))
            for row in csv.DictReader(file)
        }


def record_budgets(*words: str) -> None:
    h100.use_no_device()
    budgets = read_budgets()
    for name in (name for name in PROGRAMS if not words or any(word in name for word in words)):
        budgets[name], seconds = PROGRAMS[name]().count()
        print(name, budgets[name], f"compiled in {seconds:.0f} s", flush=True)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["program", *MEASURES])
    for name, counts in sorted(budgets.items()):
        if name in PROGRAMS:
            table.writerow([name, *(f"{x:.4g}" for x in dataclasses.astuple(counts))])
    write_atomically(FILE, text.getvalue().encode(), overwrite=True)


if __name__ == "__main__":
    record_budgets(*sys.argv[1:])
