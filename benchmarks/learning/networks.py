"""What the choice of a recurrent core, or of embedded ids, does to the speed of training."""

import statistics

import jax

import jaxenv
from benchmarks.harness.speed import time_call
from benchmarks.harness.tables import Report, cell, ratio
from jaxenv import learn

CRAFTAX, STEPS, ROUNDS = "Craftax-Classic-Symbolic-v1", 2**16, 3


def report_speed(report: Report) -> None:
    table = report.add_table(
        "PPO's networks",
        *("Task", "Network", "Thousand steps/s", "Ratio"),
        method=f"Compiled runs of {STEPS:,} steps take turns, and the median of {ROUNDS} counts.",
    )
    pole, craftax = jaxenv.make("CartPole-v1"), jaxenv.make(CRAFTAX)
    recurrent = learn.PPO(steps=STEPS, lanes=64, rollout_steps=128, memory_size=128)
    dense = learn.preset(CRAFTAX, steps=STEPS)
    races = {
        "CartPole-v1": {
            "A GRU of 128": (pole, recurrent),
            "A minGRU of 128": (pole, recurrent.replace(core="mingru")),
        },
        CRAFTAX: {
            "The preset, on one-hots": (craftax, dense),
            "Embedded ids": (craftax.replace(one_hot=False), dense.replace(convolution=False)),
        },
    }
    for id, entries in races.items():
        turns = [[_time_training(*each) for each in entries.values()] for _ in range(1 + ROUNDS)]
        seconds = [statistics.median(each) for each in zip(*turns[1:], strict=True)]
        for name, own in zip(entries, seconds, strict=True):
            table.add_row(id, name, cell("{:.1f}", STEPS / own / 1e3), ratio(seconds[0] / own))


def _time_training(env: jaxenv.Env, settings: learn.PPO) -> float:
    """The first call for some settings also compiles them."""
    return time_call(lambda: learn.train(jax.random.key(0), env, settings))[1]
