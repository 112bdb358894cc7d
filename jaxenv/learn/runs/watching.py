"""Those who watch a run as it goes: evaluations, trackers, a callback and the progress bar."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv.learn.contract.algorithm import Algorithm
from jaxenv.learn.contract.arrays import Arrays
from jaxenv.learn.contract.loop import Task
from jaxenv.learn.runs import hosts, scores, trackers
from jaxenv.learn.runs.plan import Plan, label
from jaxenv.learn.runs.progress import progress_bar
from jaxenv.learn.runs.run import Options, Report, agent_picker


def report_of(plan: Plan, variant: int, steps: int, metrics: Arrays, agents: Any) -> Report:
    values, agent_at = (
        plan.swept | plan.variants[variant],
        agent_picker(agents, plan.places(variant)),
    )
    return Report(values, list(plan.each_seed), steps, metrics, agent_at)


def evaluator(
    plan: Plan, judges: list[Task], algorithm: Algorithm, every: int | None
) -> Callable[[int, int, Any], Arrays]:
    def measure(before: int, steps: int, agents: Any) -> Arrays:
        if not (every and hosts.is_leader()):
            return {}
        if before // every == steps // every and steps < algorithm.steps:
            return {}
        played = [
            scores.play(task, agent_picker(agents, plan.places(index))(place))
            for index, task in enumerate(judges)
            for place in range(plan.seeds)
        ]
        return {
            "eval_return": np.array([each.returns.mean() for each in played], np.float32),
            "eval_length": np.array([each.lengths.mean() for each in played], np.float32),
        }

    return measure


def reporter(
    plan: Plan, algorithm: Algorithm, out: Path | None, how: Options, held: contextlib.ExitStack
) -> Callable[[int, Arrays, Any], bool]:
    if not hosts.is_leader():
        return lambda *_: False
    watchers = []
    if how.tensorboard and out is not None:
        watchers.append(trackers.to_tensorboard(out))
    if how.wandb is not None:
        watchers.append(held.enter_context(trackers.to_wandb(how.wandb, plan, out)))
    watchers += [how.callback] if how.callback else []
    title, total = (
        f"{plan.id} {label(plan.swept)}".strip(),
        algorithm.updates * plan.steps_per_update,
    )
    show = held.enter_context(progress_bar(title, total, quiet=not how.progress))
    places = [plan.places(index) for index in range(len(plan.variants))]

    def report(steps: int, row: Arrays, agents: Any) -> bool:
        show(steps, row)
        answers = []
        for index, own in enumerate(places if watchers else []):
            metrics = {name: values[own].copy() for name, values in row.items()}
            answers.append(
                [watch(report_of(plan, index, steps, metrics, agents)) for watch in watchers]
            )
        return bool(answers) and all(_is_true(each[-1]) for each in answers)

    return report


def _is_true(answer: Any) -> bool:
    """A callback that happens to return what it last called must not stop a run."""
    is_flag = isinstance(answer, bool | np.bool_ | jax.Array) and np.result_type(answer) == np.bool_
    return is_flag and bool(answer)
