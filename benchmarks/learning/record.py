"""The record of training: a line for each trial and seed, and the package's curves of baselines."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from benchmarks.learning.trials import Trial
from jaxenv import learn
from jaxenv.core.files import write_atomically
from jaxenv.learn.experiments import baselines

CURVE_POINTS = 40
PATH = Path(__file__).parents[1] / "results" / "scores.jsonl"
MEASURES = "score", "soups"
Result = dict[str, Any]


def read_results() -> dict[tuple[str, int], Result]:
    """Return the results by their trial's name and seed."""
    results = map(json.loads, PATH.read_text().splitlines() if PATH.exists() else [])
    return {(result["trial"], result["seed"]): result for result in results}


def find_results(trial_name: str) -> list[Result]:
    return [result for (name, _), result in read_results().items() if name == trial_name]


def add_result(result: Result) -> None:
    with FileLock(PATH.with_suffix(".lock")):
        results = read_results() | {(result["trial"], result["seed"]): result}
        lines = (json.dumps(results[key]) + "\n" for key in sorted(results))
        write_atomically(PATH, "".join(lines).encode(), overwrite=True)


def add_curve(trial: Trial, run: learn.Run, score: float) -> None:
    """Keep a seed's returns in training, pooled into a few points, beside those of its settings."""
    path = Path(str(baselines.FOLDER)) / (re.sub(r"\W+", "-", trial.name) + ".json")
    episodes, returns = (run.metrics[name][:, 0] for name in ("episodes", "mean_return"))
    pools = np.array_split(np.arange(len(returns)), min(CURVE_POINTS, len(returns)))
    curve = [
        float(f"{np.average(np.nan_to_num(returns[rows]), weights=episodes[rows]):.4g}")
        if episodes[rows].any()
        else None
        for rows in pools
    ]
    config = dataclasses.asdict(run._config)
    kept = {name: config[name] for name in ("id", "params", "algorithm", "settings")}
    name = " ".join([trial.algorithm, *(f"{name}={x}" for name, x in trial.changes.items())])
    about = {"name": name, "config": kept, "row_steps": [int(run.row_steps[x[-1]]) for x in pools]}
    with FileLock(PATH.with_suffix(".lock")):
        earlier = json.loads(path.read_text()) if path.exists() else {}
        seeds = earlier.pop("seeds") if earlier | about == earlier else {}
        seeds[str(run.seeds[0])] = {"score": score, "curve": curve}
        text = json.dumps(about | {"seeds": dict(sorted(seeds.items()))}, separators=(",", ":"))
        write_atomically(path, f"{text}\n".encode(), overwrite=True)


def collect_returns(results: list[Result], prefix: str = "") -> dict[str, list[float]]:
    """Return each seed's return, and then the task's own measure if it has one."""
    found = {
        name: [result[prefix + name] for result in results if prefix + name in result]
        for name in ("return", *MEASURES)
    }
    return {name: figures for name, figures in found.items() if figures}


def format_means(results: list[Result]) -> str:
    return ", ".join(
        ("" if name == "return" else f"{name} ") + format_score(float(np.mean(figures)))
        for name, figures in collect_returns(results).items()
    )


def format_score(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def slowest_minutes(results: list[Result]) -> float:
    """Return the slowest seed's processor time. The first seed includes compiling."""
    return max(result["processor_seconds"] for result in results) / 60
