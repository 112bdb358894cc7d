"""Runs side by side: which are one method, how each scores, and what is unfair."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxenv.core.errors import describe_unknown
from jaxenv.core.files import PathLike, check_writable, local_path, write_atomically
from jaxenv.learn.experiments import RunWarning, checkpoints, plot
from jaxenv.learn.experiments.baselines import Baseline, read_baselines
from jaxenv.learn.experiments.config import CONFIG_FILE, RunConfig, label
from jaxenv.learn.experiments.plot import Curve, Panel
from jaxenv.learn.experiments.results import Run, runs_of
from jaxenv.learn.settings import Values, changed_names

Source: TypeAlias = Run | PathLike
Scored: TypeAlias = Run | Baseline
RunsByTask: TypeAlias = dict[str, list[Scored]]

# Budgets are rounded up to whole updates, whose sizes differ.
_BUDGET_TOLERANCE = 1.05
_RESAMPLES, _NUMBERS_AT_ONCE = 50_000, 2**22


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. It prints as a table, and a notebook shows its curves.

    Attributes:
        methods: A dict for each method, best first: its `name`; the interquartile mean of its
            seeds' scores, `iqm`; the `low` and `high` ends of that one's 95% interval over seeds,
            or `None` with one seed; and its `returns` by task.
    """

    methods: list[dict[str, Any]]
    _runs: dict[str, RunsByTask] = dataclasses.field(repr=False)

    def plot(
        self,
        path: PathLike,
        column: str | None = None,
        *,
        references: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Draw a panel for each task, with each method's mean and its 95% interval over seeds.

        Args:
            path: A file that ends in .png, or in .pdf or .svg, which need the extra `plot`.
            column: Any column of the metrics; by default the return in training.
            references: Scores to draw as lines, by name. With several tasks, such a dict for each.
            overwrite: Whether to replace the file if it exists.
        """
        format = figure_format(path)
        check_writable(path, overwrite)
        write_atomically(
            path, plot.draw(self._panels(column, references), format), overwrite=overwrite
        )
        return local_path(path)

    def __str__(self) -> str:
        rows = [("run", "IQM", "95% interval over seeds", "tasks", "seeds", "steps")]
        for each in self.methods:
            interval = "needs 2 seeds" if each["low"] is None else "{low:.5g} to {high:.5g}"
            seeds = sorted({len(returns) for returns in each["returns"].values()})
            counts = str(len(each["returns"])), "/".join(map(str, seeds)), f"{each['steps']:,}"
            rows.append((each["name"], f"{each['iqm']:.5g}", interval.format(**each), *counts))
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        if self.methods[0]["normalised"]:
            lines.append("on each task, the worst seed here scores 0 and the best 1")
        return "\n".join(lines)

    def _repr_png_(self) -> bytes:
        return plot.draw_png(self._panels(None, None))

    def _panels(self, column: str | None, references: Mapping[str, Any] | None) -> list[Panel]:
        curves: dict[str, list[Curve]] = {}
        for name, by_task in self._runs.items():
            for task, runs in by_task.items():
                curves.setdefault(task, []).extend(_curves(name, runs, column))
        scores = _references_by_task(dict(references or {}), list(curves))
        return [Panel(task, each, scores.get(task, {})) for task, each in curves.items()]


def compare(
    runs: Iterable[Source] | Mapping[str, Source | Iterable[Source]], *, baselines: bool = False
) -> Comparison:
    """Score methods against each other, by the interquartile mean of their seeds' final scores.

    Args:
        runs: `Run`s or folders. Each run, and each combination of a sweep, is a method. A folder
            of runs is a method for each algorithm in it, and pools its tasks. A dict names the
            methods, and each of its values may be a list of several tasks' runs.
        baselines: Whether to add the manual's baselines on the same tasks.
    """
    methods = _group_by_method(runs)
    if not methods:
        raise ValueError("there is no run to compare")
    if baselines:
        methods |= _baselines_beside([run for each in methods.values() for run in each])
    tasks: dict[str, Scored] = {}
    table = {name: _group_by_task(each, tasks) for name, each in methods.items()}
    _warn_if_unfair(table)
    return Comparison(sorted(_summarise(table), key=lambda each: -each["iqm"]), table)


def figure_format(path: PathLike) -> str:
    if (format := Path(path).suffix.lower().removeprefix(".")) not in plot.FORMATS:
        raise ValueError(f"a figure's name must end in .png, .pdf or .svg, got {path}")
    return format


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Return the mean along the last axis, without the lowest quarter and the highest."""
    cut = (count := scores.shape[-1]) // 4
    return np.sort(scores)[..., cut : count - cut].mean(axis=-1)


def bootstrap_interval(strata: list[np.ndarray]) -> tuple[float, float]:
    """Return its 95% interval over seeds, stratified by task as in Agarwal et al. (2021)."""
    generator, at_once = np.random.default_rng(0), _NUMBERS_AT_ONCE // sum(map(len, strata)) + 1
    means = []
    for start in range(0, _RESAMPLES, at_once):
        count = min(at_once, _RESAMPLES - start)
        drawn = [generator.choice(scores, (count, len(scores))) for scores in strata]
        means.append(interquartile_mean(np.concatenate(drawn, axis=1)))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)


def _baselines_beside(runs: list[Scored]) -> dict[str, list[Scored]]:
    methods: dict[str, list[Scored]] = {}
    for baseline in (known := read_baselines()):
        if any(_is_same_task(baseline, run) for run in runs):
            methods.setdefault(f"baseline {baseline.name}", []).append(baseline)
    if not methods:
        tasks = ", ".join(sorted({_name_task(each) for each in known}))
        raise ValueError(
            f"there is no baseline on {_name_task(runs[0])}; there are some on {tasks}"
        )
    return methods


def _group_by_method(given: Any) -> dict[str, list[Scored]]:
    methods: dict[str, list[Scored]] = {}
    for name, sources in given.items() if isinstance(given, Mapping) else _name_each(given):
        runs = [run for source in _as_list(sources) for run in _open(source)]
        is_mixed = len({run._config.algorithm_config.name for run in runs}) > 1
        for run in runs:
            algorithm = run._config.algorithm_config.name if is_mixed else ""
            words = str(name), algorithm, label(run.values)
            methods.setdefault(" ".join(filter(None, words)), []).append(run)
    return methods


def _name_each(given: Any) -> Iterator[tuple[str, Source]]:
    sources = _as_list(given)
    once = {each if isinstance(each, Run) else local_path(each).resolve(): each for each in sources}
    for each in once.values():
        is_run = isinstance(each, Run)
        yield str(each.folder or each._config.algorithm_config.name if is_run else each), each


def _as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _open(source: Source) -> list[Run]:
    """Return a run, or those of a run folder, or those of the runs and the sweeps in a folder."""
    if isinstance(source, Run):
        return [source]
    folder = local_path(source)
    found = [path.parent for path in folder.glob(CONFIG_FILE)]
    if not found:
        found = [path.parent for path in folder.glob(f"*/{CONFIG_FILE}")]
        deeper = (path.parent for path in folder.glob(f"*/*/{CONFIG_FILE}"))
        found += [path for path in deeper if path.parent not in found]
    if not found:
        raise FileNotFoundError(f"{folder} is not a run folder, and holds none")
    stored = (
        (each, checkpoints.latest_valid(each, RunConfig.read(each))) for each in sorted(found)
    )
    return [run for each, checkpoint in stored for run in runs_of(each, checkpoint)]


def _group_by_task(runs: list[Scored], known: dict[str, Scored]) -> RunsByTask:
    """Group a method's runs by task, and add each new task to `known`, under a name of its own."""
    by_task: RunsByTask = {}
    for run in runs:
        name = next((name for name, other in known.items() if _is_same_task(run, other)), None)
        if name is None:
            name = _name_task(run)
            name = f"{name} (as in {run.folder or len(known) + 1})" if name in known else name
            known[name] = run
        for other in by_task.setdefault(name, []):
            if set(run.seeds) & set(other.seeds) or run._config.settings != other._config.settings:
                both = f"{other.folder} and {run.folder}" if run.folder else "two runs"
                raise ValueError(
                    f"{both} are not more seeds of one method on {name}; name each of them, "
                    "rather than a folder that holds both, or pass a dict of names"
                )
        by_task[name].append(run)
    return by_task


def _name_task(run: Scored) -> str:
    return f"{run._config.id} {label(_params(run))}".strip()


def _params(run: Scored) -> Values:
    return run._config.params | run._config.split(run.values)[1]


def _is_same_task(first: Scored, second: Scored) -> bool:
    if first._config.id != second._config.id:
        return False
    if not (first._config.env and second._config.env):
        return _params(first) == _params(second)
    records = (run._config.env | run._config.split(run.values)[1] for run in (first, second))
    return not changed_names(*records)


def _warn_if_unfair(table: dict[str, RunsByTask]) -> None:
    doubts = []
    if len({frozenset(by_task) for by_task in table.values()}) > 1:
        each = (f"{name} has {', '.join(by_task)}" for name, by_task in table.items())
        doubts.append(f"the tasks differ: {'; '.join(each)}")
    for task in dict.fromkeys(task for by_task in table.values() for task in by_task):
        budgets = [(name, run.steps) for name in table for run in table[name].get(task, [])]
        if max(steps for _, steps in budgets) > _BUDGET_TOLERANCE * min(s for _, s in budgets):
            each = (f"{name} took {steps:,} steps" for name, steps in dict.fromkeys(budgets))
            doubts.append(f"the budgets on {task} differ: {'; '.join(each)}")
    for name, by_task in table.items():
        if len({len(_returns(runs)) for runs in by_task.values()}) > 1:
            doubts.append(f"{name} has more seeds on some tasks, which so weigh more")
        if count := sum(len(run.diverged) for runs in by_task.values() for run in runs):
            doubts.append(f"{count} of {name}'s seeds diverged, and count as they were before")
    for doubt in doubts:
        warnings.warn(doubt, RunWarning, stacklevel=1)


def _summarise(table: dict[str, RunsByTask]) -> Iterator[dict[str, Any]]:
    raw = {name: {task: _returns(each) for task, each in table[name].items()} for name in table}
    # Returns on different tasks have no common unit.
    is_normalised = any(len(by_task) > 1 for by_task in raw.values())

    def normalise(task: str, returns: np.ndarray) -> np.ndarray:
        every = np.concatenate([by_task[task] for by_task in raw.values() if task in by_task])
        return (returns - every.min()) / (np.ptp(every) or 1) if is_normalised else returns

    for name, by_task in raw.items():
        strata = [normalise(task, returns) for task, returns in by_task.items()]
        low, high = bootstrap_interval(strata) if min(map(len, strata)) > 1 else (None, None)
        yield {
            "name": name,
            "iqm": float(interquartile_mean(np.concatenate(strata))),
            "low": low,
            "high": high,
            "normalised": is_normalised,
            "steps": max(run.steps for runs in table[name].values() for run in runs),
            "returns": {task: returns.tolist() for task, returns in by_task.items()},
        }


def _returns(runs: list[Scored]) -> np.ndarray:
    for run in runs:
        if not np.isfinite(run.score.get("seed_returns", np.nan)).all():
            raise ValueError(
                f"{run.folder or 'a run'} has no score, or one that is NaN or infinite"
            )
    return np.concatenate([run.score["seed_returns"] for run in runs], dtype=float)


def _curves(name: str, runs: list[Scored], column: str | None) -> list[Curve]:
    """Return one curve for the seeds of all the runs, if their rows are the same."""
    first = runs[0]
    if isinstance(first, Baseline) and column not in (None, "mean_return"):
        raise ValueError(f"the baselines hold only mean_return; draw {column} without them")
    if not all(np.array_equal(run.row_steps, first.row_steps) for run in runs):
        return [Curve.of(name, run.row_steps, run.metrics, column) for run in runs]
    shared = (each for each in first.metrics if all(each in run.metrics for run in runs))
    metrics = {each: np.hstack([run.metrics[each] for run in runs]) for each in shared}
    return [Curve.of(name, first.row_steps, metrics, column)]


def _references_by_task(given: dict[str, Any], tasks: list[str]) -> dict[str, dict[str, float]]:
    if not all(isinstance(each, Mapping) for each in given.values()):
        if len(tasks) > 1:
            raise ValueError(f"with several tasks, give references for each by name, from {tasks}")
        given = {tasks[0]: given}
    for task in given.keys() - set(tasks):
        raise ValueError(describe_unknown("task", task, tasks))
    return {task: {name: float(x) for name, x in each.items()} for task, each in given.items()}
