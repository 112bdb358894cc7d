"""Write the tables of docs/baselines.md from the scores on record.

Run it from the repository's root: python -m docs.make_baselines
"""

import re
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.learning import record, trials
from benchmarks.learning.published import TARGETS, find_published
from benchmarks.learning.record import Result, format_score
from docs.make_reference import markdown_table
from jaxenv.core.files import write_atomically
from jaxenv.learn.experiments.compare import bootstrap_interval, interquartile_mean

PAGE = Path(__file__).with_name("baselines.md")
_COLUMNS = "`jaxenv train`", "Steps", "Seeds", "IQM (95% interval)", "In the original", "Minutes"


def page() -> str:
    """Return the page with today's tables, each after the comment that names it."""
    tables = {
        "targets": markdown_table(
            ("Task", "Algorithm", "Score in Gymnasium", "TD3's score", "Minutes"),
            [_target_row(*each) for each in _on_record(trials.fast_trials())],
        ),
        "baselines": markdown_table(
            (*_COLUMNS, "Best published"),
            [_row(*each) for each in _on_record(trials.fast_trials() + trials.baseline_trials())],
        ),
    }
    marked = re.compile(r"(<!-- (\w+): made by [^\n]*\n\n)(?:\|.*\n)*")
    return marked.sub(lambda found: f"{found[1]}{tables[found[2]]}\n", PAGE.read_text("utf-8"))


def _on_record(wanted: list[trials.Trial]) -> list[tuple[trials.Trial, list[Result]]]:
    return [(trial, found) for trial in wanted if (found := record.find_results(trial.name))]


def _target_row(trial: trials.Trial, results: list[Result]) -> tuple[str, ...]:
    return (
        trial.id,
        type(trial.settings).__name__,
        format_score(median(each["original_return"] for each in results)),
        format_score(TARGETS[trial.id]),
        f"{median(each['seconds'] for each in results) / 60:.1f}",
    )


def _row(trial: trials.Trial, results: list[Result]) -> tuple[str, ...]:
    published = find_published(trial)
    return (
        f"`{' '.join(trial.arguments)}`",
        f"{trial.settings.steps:,}",
        ", ".join(str(each["seed"]) for each in results),
        _summarise(record.collect_returns(results), with_interval=True),
        _summarise(record.collect_returns(results, "original_"), with_interval=False),
        f"{record.slowest_minutes(results):.1f}",
        f"{published.score:,} ({published.source})" if published else "",
    )


def _summarise(measures: dict[str, list[float]], with_interval: bool) -> str:
    parts = []
    for name, scores in measures.items():
        text = format_score(float(interquartile_mean(np.array(scores))))
        if name != "return":
            text = f"{name} {text}"
        elif with_interval and len(scores) > 1:
            text += " ({} to {})".format(*map(format_score, bootstrap_interval([np.array(scores)])))
        parts.append(text)
    return ", ".join(parts)


if __name__ == "__main__":
    write_atomically(PAGE, page().encode(), overwrite=True)
    print(f"wrote {PAGE}")
