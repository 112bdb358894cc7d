"""How far one step of each MuJoCo task lands from MuJoCo's, from MuJoCo's own states."""

import itertools

import jax
import mujoco
import numpy as np

import jaxenv
from benchmarks.checks.mujoco_reference import (
    MUJOCO_IDS,
    WALKERS,
    make_original,
    measure_errors,
    randomise_parameters,
    record_mixed_play,
    record_slippery_play,
    replay_steps,
)
from benchmarks.harness.tables import Report, series

STEPS = 4000
_METHOD = "Each step starts from MuJoCo's own state, whose solver runs until it can do no better."


def report_errors(report: Report) -> None:
    if mujoco.mj_version() < 4_002_000:
        raise RuntimeError(f"the tasks follow MuJoCo 4.2 and later, not {mujoco.__version__}")
    _report_tasks(report)
    _report_slippery_floors(report)


def _report_tasks(report: Report) -> None:
    table = report.add_table(
        f"Errors against MuJoCo (the largest in a position or velocity, in {8 * STEPS:,} steps)",
        *("Task", "float64: median, worst", "float32: median, 99%, worst", "Not converged"),
        method=f"{_METHOD} Four kinds of play each run with the usual parameters and others.",
    )
    for id in MUJOCO_IDS:
        usual, other = make_original(id), make_original(id)
        changes = randomise_parameters(other)
        ones = {name: np.ones_like(each) for name, each in changes.items() if "scale" in name}
        played = [record_mixed_play(id, task, STEPS, 500) for task in (usual, other)]
        cells, unconverged = [], 0
        for x64, quantiles in (True, (0.5, 1)), (False, (0.5, 0.99, 1)):
            errors = []
            with jax.enable_x64(x64):
                for parameters, steps in zip((ones, changes), played, strict=True):
                    inner, timestep = replay_steps(jaxenv.make(id, **parameters), steps)
                    errors.append(measure_errors(inner, steps))
                    unconverged += np.sum(~timestep.info["converged"])
            cells.append(series("{:.0e}", np.quantile(errors, quantiles)))
        table.add_row(id, *cells, unconverged)


def _report_slippery_floors(report: Report) -> None:
    table = report.add_table(
        f"Errors on a slippery floor (the largest, in {STEPS:,} steps of full torque)",
        *("Task", "friction_scale", "float64: worst", "float32: median, 99%, worst"),
        "Not converged",
        method=_METHOD,
    )
    for id, scale in itertools.product((*WALKERS, "Ant-v5"), (0.1, 0.01, 0.0001)):
        steps, cells, unconverged = record_slippery_play(id, scale, STEPS), [], 0
        for x64, quantiles in (True, [1]), (False, [0.5, 0.99, 1]):
            with jax.enable_x64(x64):
                inner, timestep = replay_steps(jaxenv.make(id, friction_scale=scale), steps)
            cells.append(series("{:.0e}", np.quantile(measure_errors(inner, steps), quantiles)))
            unconverged += np.sum(~timestep.info["converged"])
        table.add_row(id, scale, *cells, unconverged)
