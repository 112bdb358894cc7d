"""Classic control against gymnax, and against the simulators that Python steps."""

import statistics
from typing import Any

import numpy as np

import jaxenv
from benchmarks.harness import counts
from benchmarks.harness.baselines import KEY_TYPES, make_gymnax
from benchmarks.harness.speed import SpeedTable, describe_race, get_rates, time_vector_env
from benchmarks.harness.tables import Cell, Report, cell, millions, ratio
from jaxenv.batch.timing import contender, race, race_workloads, rollout_workload, scan_workload

IDS = "CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"
LANES, FEW_LANES, STEPS = 4096, 64, 128


def report_speed(report: Report) -> None:
    for n in LANES, FEW_LANES:
        table = SpeedTable(report, f"Classic control, {n:,} lanes", n, STEPS)
        for id in IDS:
            table.race_task(id, jaxenv.make(id), {"gymnax": make_gymnax(id, n)})
        table.add_geometric_means()
    _report_other_contenders(report)


def report_counts(report: Report) -> None:
    table = counts.KernelTable(report, "classic control")
    for id in IDS:
        table.count_task(id, jaxenv.make(id), {"gymnax": make_gymnax(id, counts.LANES)})
    table.add_geometric_means()


def _report_other_contenders(report: Report) -> None:
    import envpool
    import gymnasium

    id = "CartPole-v1"
    env = jaxenv.make(id)
    batch, spec = jaxenv.Batch(env, LANES), env.spec.action
    baselines = {f"gymnax, {impl} keys": make_gymnax(id, LANES, impl) for impl in KEY_TYPES}
    workloads = {"jaxenv": rollout_workload(batch, STEPS)} | {
        name: scan_workload(baseline, spec, LANES, STEPS) for name, baseline in baselines.items()
    }
    drawing = get_rates(race_workloads(workloads, LANES, STEPS))
    drawn = get_rates(race({"jaxenv": contender(batch), **baselines}, spec, LANES, STEPS))
    drawn["Gymnasium's NumPy vector env"] = _measure_rate(gymnasium.make_vec(id, LANES))
    drawn["EnvPool"] = _measure_rate(envpool.make_gymnasium(id, num_envs=LANES))

    def compare_rate(rates: dict[str, float], name: str) -> Cell | None:
        if name not in rates:
            return None
        return cell("{}, {}", millions(rates[name]), ratio(rates["jaxenv"] / rates[name]))

    table = report.add_table(
        f"{id}, {LANES:,} lanes: other contenders (M steps/s, and our ratio)",
        *("Contender", "`rollout`", "Actions drawn beforehand"),
        method=f"{describe_race(STEPS)} Gymnasium and EnvPool run afterwards, from a Python loop.",
    )
    for name in drawn:
        table.add_row(name, compare_rate(drawing, name), compare_rate(drawn, name))


def _measure_rate(vector_env: Any, rounds: int = 5) -> float:
    actions = np.random.default_rng(0).integers(2, size=(STEPS, LANES))
    vector_env.reset()
    seconds = [time_vector_env(vector_env, actions) for _ in range(rounds)]
    return actions.size / statistics.median(seconds)
