"""How far one step of each planar task lands from MuJoCo's, from MuJoCo's own states."""

import itertools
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


def on_a_slippery_floor(id: str, friction_scale: float, steps: int) -> originals.Steps:
    """Return play with full torques, with MuJoCo's solver run until it can do no better."""
    task = original(id)
    model, option = task.model, task.model.opt
    # MuJoCo takes the larger of the floor's friction and a link's.
    usual = np.maximum(model.geom_friction[1:, 0], model.geom_friction[0, 0])
    model.geom_friction[:, 0] = 0, *usual * friction_scale
    option.tolerance, option.ls_tolerance = 0, 1e-9
    return record(task, [thrashing(task, size=1)], steps, episode=400)


def report() -> None:
    _report_tasks()
    _report_slippery_floors()


def _report_slippery_floors() -> None:
    heading(
        f"Largest error after one step on a slippery floor, over {STEPS:,} steps of full torque",
        *("Task", "friction_scale", "float64: worst", "float32: median, 99%, worst"),
        "Not converged",
    )
    for id, scale in itertools.product(WALKERS, (0.1, 0.01, 0.0001)):
        steps, cells, unconverged = on_a_slippery_floor(id, scale, STEPS), [], 0
        for x64, quantiles in (True, [1]), (False, [0.5, 0.99, 1]):
            with jax.enable_x64(x64):
                inner, timestep = repeat(jaxenv.make(id, friction_scale=scale), steps)
            found = np.quantile(originals.errors(inner, steps), quantiles)
            cells.append(", ".join(f"{x:.0e}" for x in found))
            unconverged += np.sum(~timestep.info["converged"])
        row(id, str(scale), *cells, unconverged)


def _report_tasks() -> None:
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
