"""`History`: a run's metrics, a row for each report, and the table that is written from them."""

import csv
import io
from typing import Self

import numpy as np

from jaxenv.learn.contract.arrays import Arrays
from jaxenv.learn.contract.episodes import is_over_episodes, with_gaps
from jaxenv.learn.runs.plan import Plan, label

METRICS_FILE = "metrics.csv"


class History:
    """Each row holds the updates made so far, and for each metric a value for each member."""

    def __init__(self, rows: list[tuple[int, Arrays]]) -> None:
        self.rows = rows

    @classmethod
    def from_checkpoint(cls, groups: dict[str, Arrays]) -> Self:
        metrics = groups["metrics"]
        rows = (dict(zip(metrics, row, strict=True)) for row in zip(*metrics.values(), strict=True))
        return cls(list(zip(groups["rows"]["updates"].tolist(), rows, strict=True)))

    @property
    def updates(self) -> int:
        return self.rows[-1][0] if self.rows else 0

    def groups(self) -> dict[str, Arrays]:
        """Return arrays of shape `(rows, members)`, with NaN where a row lacks a metric."""
        names = dict.fromkeys(name for _, row in self.rows for name in row)
        gap = np.full(len(self.rows[0][1]["episodes"]), np.nan, np.float32)
        metrics = {name: np.stack([row.get(name, gap) for _, row in self.rows]) for name in names}
        updates = np.array([updates for updates, _ in self.rows], np.int64)
        return {"metrics": metrics, "rows": {"updates": updates}}


def pooled(metrics: Arrays) -> Arrays:
    """Return one row from those of several updates. A mean over episodes stays one."""
    if len(counts := metrics["episodes"]) == 1:
        return with_gaps({name: values[0] for name, values in metrics.items()}, np.where)
    weights = counts / np.maximum(counts.sum(axis=0), 1)
    row = {
        name: (weights * values).sum(axis=0) if is_over_episodes(name) else values.mean(axis=0)
        for name, values in metrics.items()
    }
    row = {name: values.astype(np.float32) for name, values in row.items()}
    return with_gaps(row | {"episodes": counts.sum(axis=0)}, np.where)


def steps_of(plan: Plan, groups: dict[str, Arrays]) -> np.ndarray:
    """Return the steps that one seed has taken at each row. They can pass 2**32."""
    return groups["rows"]["updates"].astype(np.int64) * plan.steps_per_update


def as_csv(plan: Plan, groups: dict[str, Arrays]) -> bytes:
    metrics = groups["metrics"]
    names = sorted(metrics, key=lambda name: (not name.startswith("mean_return"), name))
    swept = [
        [label({name: value}).removeprefix(f"{name}=") for name, value in variant.items()]
        for variant, _ in plan.members
    ]
    text, seeds = io.StringIO(), [seed for _, seed in plan.members]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["seed", "steps", *(f"sweep:{name}" for name in plan.sweep), *names])
    for row, steps in enumerate(steps_of(plan, groups)):
        for member, seed in enumerate(seeds):
            values = (metrics[name][row, member] for name in names)
            writer.writerow([seed, steps, *swept[member], *("" if x != x else x for x in values)])
    return text.getvalue().encode()
