"""Run folders side by side: which runs are one method, how each scores, and what is unfair."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxenv.learn.contract import records
from jaxenv.learn.runs import reading, scores, statistics
from jaxenv.learn.runs.curve import Line
from jaxenv.learn.runs.history import steps_of
from jaxenv.learn.runs.plan import PLAN_FILE, Plan, label, settings_and_params
from jaxenv.learn.runs.run import RunWarning

# Budgets are rounded up to whole updates, whose sizes differ.
_BUDGET_TOLERANCE = 1.05


@dataclasses.dataclass(frozen=True)
class Entry:
    """One variant of one run folder."""

    folder: Path
    plan: Plan
    variant: dict[str, Any]
    returns: list[float]
    steps: int
    line: Line

    @property
    def params(self) -> dict[str, Any]:
        return self.plan.params | settings_and_params(self.variant, self.plan.settings)[1]

    def has_task_of(self, other: "Entry") -> bool:
        if self.plan.id != other.plan.id:
            return False
        if not (self.plan.env and other.plan.env):
            return self.params == other.params
        mine, theirs = (
            each.plan.env | settings_and_params(each.variant, each.plan.settings)[1]
            for each in (self, other)
        )
        return not records.changed(mine, theirs)


def compare(folders: Iterable[Path]) -> tuple[list[dict[str, Any]], dict[str, list[Line]]]:
    """Return a summary of each method, best first, and the curves by task."""
    methods: dict[str, list[Entry]] = {}
    for folder in {each.resolve(): each for each in folders}.values():
        entries = [entry for run in _runs_in(folder) for entry in _entries(run)]
        is_mixed = len({entry.plan.recipe.name for entry in entries}) > 1
        for entry in entries:
            algorithm = entry.plan.recipe.name if is_mixed else ""
            words = str(folder), algorithm, label(entry.plan.swept | entry.variant)
            methods.setdefault(" ".join(filter(None, words)), []).append(entry)

    known: dict[str, Entry] = {}
    table = {name: _by_task(entries, known) for name, entries in methods.items()}
    _warn_if_unfair(table)
    summaries = _summaries(table)
    panels: dict[str, list[Line]] = {task: [] for task in known}
    for name, by_task in table.items():
        for task, entries in by_task.items():
            panels[task] += [entry.line._replace(name=name) for entry in entries]
    return sorted(summaries, key=lambda each: -each["iqm"]), panels


def _runs_in(folder: Path) -> list[Path]:
    """Return the folder if it is a run, or else the runs in it, and those in its sweeps."""
    if (folder / PLAN_FILE).exists():
        return [folder]
    found = [path.parent for path in folder.glob(f"*/{PLAN_FILE}")]
    deeper = (path.parent for path in folder.glob(f"*/*/{PLAN_FILE}"))
    found += [path for path in deeper if path.parent not in found]
    if not found:
        raise FileNotFoundError(f"{folder} is not a run folder, and holds none")
    return sorted(found)


def _entries(folder: Path) -> Iterator[Entry]:
    plan = Plan.read(folder)
    groups = reading.open_checkpoint(folder, plan, None)[0].groups
    steps, variants = steps_of(plan, groups), plan.variants
    stored = scores.stored_returns(folder, plan, int(steps[-1]))
    each_returns = stored or _fresh_returns(folder, plan)
    for index, (variant, returns) in enumerate(zip(variants, each_returns, strict=True)):
        if not np.isfinite(returns).all():
            raise ValueError(f"{folder} has a score that is NaN or infinite")
        metrics = {name: rows[:, plan.places(index)] for name, rows in groups["metrics"].items()}
        yield Entry(folder, plan, variant, returns, int(steps[-1]), Line.of("", steps, metrics))


def _fresh_returns(folder: Path, plan: Plan) -> list[list[float]]:
    return [each["seed_returns"] for each in scores.of_folder(folder, plan)]


def _by_task(entries: list[Entry], known: dict[str, Entry]) -> dict[str, list[Entry]]:
    """Group a method's runs by task, and add each new task to `known`, under a name of its own."""
    by_task: dict[str, list[Entry]] = {}
    for entry in entries:
        name = next((name for name, other in known.items() if entry.has_task_of(other)), None)
        if name is None:
            name = f"{entry.plan.id} {label(entry.params)}".strip()
            name = f"{name} (as in {entry.folder})" if name in known else name
            known[name] = entry
        for other in by_task.setdefault(name, []):
            shares_seeds = set(entry.plan.each_seed) & set(other.plan.each_seed)
            if shares_seeds or entry.plan.settings != other.plan.settings:
                raise ValueError(
                    f"{other.folder} and {entry.folder} are not more seeds of one method on "
                    f"{name}; name each of them, rather than the folder that holds both"
                )
        by_task[name].append(entry)
    return by_task


def _warn_if_unfair(table: dict[str, dict[str, list[Entry]]]) -> None:
    doubts = []
    if len({frozenset(by_task) for by_task in table.values()}) > 1:
        each = (f"{name} has {', '.join(by_task)}" for name, by_task in table.items())
        doubts.append(f"the tasks differ: {'; '.join(each)}")
    for task in dict.fromkeys(task for by_task in table.values() for task in by_task):
        budgets = [(name, entry.steps) for name in table for entry in table[name].get(task, [])]
        if max(steps for _, steps in budgets) > _BUDGET_TOLERANCE * min(s for _, s in budgets):
            each = (f"{name} took {steps:,} steps" for name, steps in dict.fromkeys(budgets))
            doubts.append(f"the budgets on {task} differ: {'; '.join(each)}")
    for name, by_task in table.items():
        if len({len(_returns(entries)) for entries in by_task.values()}) > 1:
            doubts.append(f"{name} has more seeds on some tasks, which so weigh more")
    for doubt in doubts:
        warnings.warn(doubt, RunWarning, stacklevel=1)


def _summaries(table: dict[str, dict[str, list[Entry]]]) -> Iterator[dict[str, Any]]:
    raw = {name: {task: _returns(each) for task, each in table[name].items()} for name in table}
    # Returns on different tasks have no common unit.
    is_normalised = any(len(by_task) > 1 for by_task in raw.values())

    def normalised(task: str, returns: np.ndarray) -> np.ndarray:
        every = np.concatenate([by_task[task] for by_task in raw.values() if task in by_task])
        return (returns - every.min()) / (np.ptp(every) or 1) if is_normalised else returns

    for name, by_task in raw.items():
        strata = [normalised(task, returns) for task, returns in by_task.items()]
        low, high = statistics.interval(strata) if min(map(len, strata)) > 1 else (None, None)
        yield {
            "name": name,
            "iqm": float(statistics.interquartile_mean(np.concatenate(strata))),
            "low": low,
            "high": high,
            "normalised": is_normalised,
            "steps": max(entry.steps for entries in table[name].values() for entry in entries),
            "returns": {task: returns.tolist() for task, returns in by_task.items()},
        }


def _returns(entries: list[Entry]) -> np.ndarray:
    return np.concatenate([entry.returns for entry in entries])
