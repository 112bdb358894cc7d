"""The programs that have a budget. `make budgets ARGS=WORDS` records those named by any word."""

import csv
import dataclasses
import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jaxenv
from benchmarks.counts import compilers, programs
from benchmarks.counts.hlo import Counts
from benchmarks.resets import Cave
from jaxenv.core.files import write_atomically

FILE = Path(__file__).with_suffix(".csv")
MEASURES = [field.name for field in dataclasses.fields(Counts)]


def of_id(program: Callable[[jaxenv.Env], programs.Program], env_id: str) -> programs.Program:
    return program(jaxenv.make(env_id))


PROGRAMS = {
    **{f"rollout {id}": partial(of_id, programs.rollout, id) for id in jaxenv.registered()},
    **{f"scan {id}": partial(of_id, programs.own_scan, id) for id in jaxenv.registered()},
    "rollout Cave": lambda: programs.rollout(Cave()),
    "scan Cave": lambda: programs.own_scan(Cave()),
    "evaluate CartPole-v1": partial(of_id, programs.evaluation, "CartPole-v1"),
    "ppo CartPole-v1": partial(programs.update, "CartPole-v1"),
    "ppo MinAtar/Breakout-v1": partial(programs.update, "MinAtar/Breakout-v1"),
    "pqn MinAtar/Breakout-v1": partial(programs.update, "MinAtar/Breakout-v1", "pqn"),
    "sac Pendulum-v1": partial(programs.update, "Pendulum-v1", "sac"),
}


def recorded() -> dict[str, Counts]:
    """Return the budget of each program."""
    with FILE.open(newline="") as file:
        return {
            row["program"]: Counts(*(float(row[name]) for name in MEASURES))
            for row in csv.DictReader(file)
        }


def record(*words: str) -> None:
    compilers.use_no_device()
    budgets = recorded()
    for name in (name for name in PROGRAMS if not words or any(word in name for word in words)):
        budgets[name], _ = PROGRAMS[name]().count()
        print(name, budgets[name], flush=True)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["program", *MEASURES])
    for name, counts in sorted(budgets.items()):
        if name in PROGRAMS:
            table.writerow([name, *(f"{x:.4g}" for x in dataclasses.astuple(counts))])
    write_atomically(FILE, text.getvalue().encode(), overwrite=True)


if __name__ == "__main__":
    record(*sys.argv[1:])
