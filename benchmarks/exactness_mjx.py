"""How far one step on MJX lands from MuJoCo's, from MuJoCo's own states under random play."""

import jax
import numpy as np

import jaxenv
from benchmarks.originals import errors, original, record, repeat, thrashing
from benchmarks.tables import heading, row

IDS = "mjx:Ant-v5", "mjx:Humanoid-v5", "mjx:HumanoidStandup-v5"
STEPS = 500


def report() -> None:
    heading(
        f"Largest error in a position or velocity after one step on MJX, over {STEPS} in float64",
        *("Task", "Steps with a steep capsule", "Those: median, worst"),
        *("The others: median, worst", "Mean reward: here, Gymnasium"),
    )
    for id in IDS:
        task = original(id)
        steps = record(task, [thrashing(task)], STEPS)
        with jax.enable_x64():
            inner, timestep = repeat(jaxenv.make(id), steps)
        found = errors(inner, steps)
        parts = found[steps.steep], found[~steps.steep]
        row(
            id,
            f"{steps.steep.mean():.1%}",
            *(f"{np.median(x):.0e}, {x.max():.0e}" if x.size else "" for x in parts),
            f"{timestep.reward.mean():.4f}, {steps.reward.mean():.4f}",
        )
