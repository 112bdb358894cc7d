"""The tables of baselines, from the scores on record."""

from statistics import median

import numpy as np

from benchmarks.learning import record, trials
from benchmarks.learning.published import TARGETS, find_published
from benchmarks.learning.record import Result, format_score
from docs.generate.tables import format_table
from jaxenv.learn.experiments.compare import bootstrap_interval, interquartile_mean


def write_targets() -> str:
    header = "Task", "Algorithm", "Score in Gymnasium", "TD3's score", "Minutes"
    return format_table(header, [_target_row(*each) for each in _on_record(trials.fast_trials())])


def write_baselines() -> str:
    header = "`jaxenv train`", "Steps", "Seeds", "IQM (95% interval)", "In the original", "Minutes"
    found = _on_record(trials.fast_trials() + trials.baseline_trials())
    return format_table((*header, "Best published"), [_row(*each) for each in found])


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
        str(len(results)),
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
