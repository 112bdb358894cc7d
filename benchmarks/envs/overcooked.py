"""Overcooked against JaxMARL's port, on each of its layouts."""

import warnings

import jaxenv
from benchmarks.harness.baselines import import_jaxmarl, make_jaxmarl
from benchmarks.harness.speed import SpeedTable
from benchmarks.harness.tables import Report

LANES, STEPS = 1024, 32
JAXMARL_NAMES = {
    "cramped_room": "cramped_room",
    "asymmetric_advantages": "asymm_advantages",
    "coordination_ring": "coord_ring",
    "forced_coordination": "forced_coord",
    "counter_circuit": "counter_circuit",
}


def report_speed(report: Report) -> None:
    import_jaxmarl()
    from jaxmarl.environments.overcooked import overcooked_layouts

    table = SpeedTable(report, f"Overcooked, {LANES:,} lanes", LANES, STEPS, reuse=True)
    for name, theirs in JAXMARL_NAMES.items():
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            baseline = make_jaxmarl("overcooked", LANES, layout=overcooked_layouts[theirs])
        env = jaxenv.make("Overcooked-v0", layout=name)
        table.race_task(f"Overcooked-v0, {name}", env, {"JaxMARL": baseline})
