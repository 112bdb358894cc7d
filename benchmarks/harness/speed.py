"""The table that races a family of tasks against its baselines, and the other shared timers."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.harness.baselines import make_upper_bound, tune_baseline
from benchmarks.harness.tables import Report, cell, millions, pair, ratio, series
from jaxenv.batch.timing import (
    Contender,
    Timing,
    contender,
    race,
    race_workloads,
    reusing_outputs,
    rollout_workload,
    scan_workload,
)
from jaxenv.specs.leaves import Spec

REUSE = " Against `rollout`, each contender writes over the arrays of its last round."


class SpeedTable:
    """A row for each task: `rollout` and a bare scan, beside the baselines and the upper bound."""

    def __init__(self, report: Report, title: str, n: int, steps: int, reuse: bool = False) -> None:
        self.n, self.steps, self.reuse = n, steps, reuse
        self.ratios: list[tuple[float, float, float]] = []
        self.table = report.add_table(
            f"{title} (M steps/s; pairs are ours / the fastest baseline's)",
            *("Task", "`rollout`", "Baselines", "Ratio", "Tuned baseline", "Tuned ratio"),
            *("Own scan", "Upper bound", "Compile, s", "Memory, MB"),
            method=describe_race(steps) + REUSE * reuse,
        )

    def race_task(self, name: str, env: jaxenv.Env, baselines: Mapping[str, Contender]) -> None:
        n, steps = self.n, self.steps
        batch, spec = jaxenv.Batch(env, n), env.spec.action
        tuned = self._tune_fastest(list(baselines.values()), spec)
        workloads = {"jaxenv": rollout_workload(batch, steps)} | {
            name: scan_workload(entry, spec, n, steps)
            for name, entry in {**baselines, "tuned": tuned}.items()
        }
        if self.reuse:
            workloads = {name: reusing_outputs(each) for name, each in workloads.items()}
        timings = race_workloads(workloads, n, steps)
        rates = get_rates(timings)
        fastest = max(baselines, key=rates.__getitem__)
        best_rate = max(rates[fastest], rates["tuned"])

        scans = {"jaxenv": contender(batch), "upper bound": make_upper_bound(env, n), **baselines}
        scan_rates = get_rates(race(scans, spec, n, steps))
        over_fastest, over_best = rates["jaxenv"] / rates[fastest], rates["jaxenv"] / best_rate
        over_scans = scan_rates["jaxenv"] / max(scan_rates[each] for each in baselines)
        self.ratios.append((over_fastest, over_best, over_scans))

        ours, theirs = timings["jaxenv"], timings[fastest]
        self.table.add_row(
            name,
            millions(rates["jaxenv"]),
            series("{}", [cell("{} {}", each, millions(rates[each])) for each in baselines]),
            ratio(over_fastest),
            cell("{} (`{}`, {})", millions(best_rate), tuned.key_impl, tuned.unroll),
            ratio(over_best),
            cell("{}, {}", millions(scan_rates["jaxenv"]), ratio(over_scans)),
            millions(scan_rates["upper bound"]),
            pair("{:.2f}", ours.compile_seconds, theirs.compile_seconds),
            pair("{:.3g}", ours.peak_bytes / 1e6, theirs.peak_bytes / 1e6),
        )

    def add_geometric_means(self) -> None:
        self.table.add_note(
            "Geometric means: `rollout` {:.1f}x, against the tuned baseline {:.1f}x, "
            "own scan {:.1f}x",
            *geometric_means(self.ratios),
        )

    def _tune_fastest(self, baselines: list[Contender], spec: Spec) -> Contender:
        costs = functools.partial(time_variants, spec=spec, n=self.n, steps=self.steps, rounds=5)
        found = costs(baselines)
        return tune_baseline(baselines[found.index(min(found))], costs, unrolls=(2, 4))


def describe_race(steps: int, play: str = "random steps") -> str:
    """Return the method of a table whose contenders take turns."""
    return f"Contenders take turns at {steps:,} {play} in each lane, and the median round counts."


def get_rates(timings: Mapping[str, Timing]) -> dict[str, float]:
    return {name: timing.steps_per_second for name, timing in timings.items()}


def geometric_means(rows: Sequence[Sequence[float]]) -> list[float]:
    """Return that of each column."""
    return [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]


def time_variants(
    variants: Sequence[Contender], spec: Spec, n: int, steps: int, rounds: int
) -> list[float]:
    """Return each one's seconds for a step, in a loop that draws actions from `spec`."""
    workloads = {str(i): scan_workload(each, spec, n, steps) for i, each in enumerate(variants)}
    return [1 / rate for rate in get_rates(race_workloads(workloads, n, steps, rounds)).values()]


def time_vector_env(vector_env: Any, actions: np.ndarray) -> float:
    """Return the seconds that a Python loop takes to step it with each row of actions."""
    start = time.perf_counter()
    for action in actions:
        vector_env.step(action)
    return time.perf_counter() - start


def time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    """Return its result, and the seconds until that was ready."""
    start = time.perf_counter()
    return jax.block_until_ready(function()), time.perf_counter() - start
