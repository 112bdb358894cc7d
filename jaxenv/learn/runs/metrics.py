"""A run's metrics as a table."""

import csv
import io

import numpy as np

from jaxenv.learn.runs.plan import Plan
from jaxenv.learn.runs.storage import Arrays

METRICS_FILE = "metrics.csv"


def steps_of(plan: Plan, metrics: Arrays) -> np.ndarray:
    """Return the steps that one seed has taken after each update. They can pass 2**32."""
    updates = np.arange(1, len(metrics["episodes"]) + 1, dtype=np.int64)
    return updates * plan.settings.steps_per_update


def as_csv(plan: Plan, metrics: Arrays) -> bytes:
    """Return a row for each update and seed, from arrays of shape `(updates, seeds)`."""
    names = sorted(metrics, key=lambda name: (not name.startswith("mean_return"), name))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["seed", "steps", *names])
    for update, steps in enumerate(steps_of(plan, metrics)):
        for index, seed in enumerate(plan.each_seed):
            values = (metrics[name][update, index] for name in names)
            writer.writerow([seed, steps, *("" if np.isnan(x) else x for x in values)])
    return text.getvalue().encode()
