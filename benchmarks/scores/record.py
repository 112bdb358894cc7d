"""`record.jsonl`: a line for each trial and seed, so that days of training can stop and go on."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from jaxenv.core.files import write_atomically

PATH = Path(__file__).with_name("record.jsonl")
MEASURES = "score", "soups"
Result = dict[str, Any]


def read() -> dict[tuple[str, int], Result]:
    """Return the results by their trial's name and seed."""
    results = map(json.loads, PATH.read_text().splitlines() if PATH.exists() else [])
    return {(result["trial"], result["seed"]): result for result in results}


def of(trial_name: str) -> list[Result]:
    return [result for (name, _), result in read().items() if name == trial_name]


def add(result: Result) -> None:
    with FileLock(PATH.with_suffix(".lock")):
        results = read() | {(result["trial"], result["seed"]): result}
        lines = (json.dumps(results[key]) + "\n" for key in sorted(results))
        write_atomically(PATH, "".join(lines).encode(), overwrite=True)


def returns(results: list[Result], prefix: str = "") -> str:
    """Return each seed's return, and then the task's own measure if it has one, as text."""
    measures = ((name, _listed(results, prefix + name)) for name in MEASURES)
    others = "".join(f", {name} {figures}" for name, figures in measures if figures)
    return _listed(results, f"{prefix}return") + others


def minutes(results: list[Result]) -> str:
    """Return the slowest seed's time on one core, as text. The first seed includes compiling."""
    return f"{max(result['processor_seconds'] for result in results) / 60:.1f}"


def _listed(results: list[Result], figure: str) -> str:
    """Return a figure of each seed, as text."""
    return " / ".join(rounded(result[figure]) for result in results if figure in result)


def rounded(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
