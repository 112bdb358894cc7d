"""How far one step of each planar task lands from MuJoCo's, from MuJoCo's own states."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks import originals
from benchmarks.originals import original, record, repeat, thrashing
from benchmarks.tables import heading, row
from jaxenv import learn

GAITS = Path(__file__).parents[1] / "tests" / "fixtures" / "gaits"
WALKERS = "HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"
PLANAR = *WALKERS, "InvertedDoublePendulum-v5", "InvertedPendulum-v5", "Reacher-v5", "Swimmer-v5"
STEPS = 4000


def every_kind_of_play(id: str, task: Any, steps: int, episode: int) -> originals.Steps:
    """Return random play, torques past their limit, torques held, and a walker's trained gait."""
    players = [thrashing(task), thrashing(task, size=1.5), thrashing(task, size=1, hold=15)]
    if id in WALKERS and task.observation_structure["skipped_qpos"]:
        players.append(originals.agent_player(learn.load_policy(GAITS / f"{id}.npz")))
    else:
        players.append(thrashing(task, size=1, hold=5))
    return record(task, players, steps, episode)


def report() -> None:
    heading(
        f"Largest error in a position or velocity after one step, over {8 * STEPS:,} steps",
        *("Task", "float64: median, worst", "float32: median, 99%, worst", "Not converged"),
    )
    for id in PLANAR:
        usual, other = original(id), original(id)
        changes = originals.changed(other)
        ones = {name: np.ones_like(each) for name, each in changes.items() if "scale" in name}
        played = [every_kind_of_play(id, task, STEPS, 500) for task in (usual, other)]
        cells, unconverged = [], 0
        for x64, quantiles in (True, (0.5, 1)), (False, (0.5, 0.99, 1)):
            errors = []
            with jax.enable_x64(x64):
                for parameters, steps in zip((ones, changes), played, strict=True):
                    inner, timestep = repeat(jaxenv.make(id, **parameters), steps)
                    errors.append(originals.errors(inner, steps))
                    unconverged += np.sum(~timestep.info["converged"])
            cells.append(", ".join(f"{x:.0e}" for x in np.quantile(errors, quantiles)))
        row(id, *cells, unconverged)
