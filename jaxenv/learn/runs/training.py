"""The loop on the host: reports, evaluations, checkpoints, and stopping at a NaN."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxenv.batch.host import HostBatch
from jaxenv.batch.restarts import Schedule
from jaxenv.batch.tuning import UNTUNED, Tuning
from jaxenv.learn.contract.arrays import Arrays, filled, name_of, named
from jaxenv.learn.contract.loop import Learner
from jaxenv.learn.runs import hosts, programs, signals
from jaxenv.learn.runs.folder import Folder
from jaxenv.learn.runs.history import History, pooled
from jaxenv.learn.runs.plan import Plan, label
from jaxenv.learn.runs.programs import Members
from jaxenv.learn.runs.run import RunWarning

# A checkpoint's groups of the learner's fields, beside those of the agents and the history.
_GROUPS = {"learning": ("key_words", "updates", "state"), "play": ("play", "totals")}


@dataclasses.dataclass(frozen=True)
class _Moment:
    learner: Learner
    agents: Any
    rows: int


def train_plan(
    plan: Plan,
    members: Members,
    measure: Callable[[int, int, Any], Arrays],
    report: Callable[[int, Arrays, Any], bool],
    folder: Folder | None = None,
    mesh: Mesh | None = None,
    tuning: Tuning = UNTUNED,
) -> tuple[Any, History]:
    """Train to the plan's end, from the folder's newest checkpoint if it has one.

    For each row of the history, `measure(steps before, steps, agents)` may add metrics, and then
    `report(steps, metrics, agents)` says whether to stop. Whatever else ends the run early, the
    last good row is saved first. SIGTERM and SIGHUP wait for the row in progress.
    """
    algorithm, stored = members.algorithm, folder.load() if folder else None
    if stored:
        learner = _restored(members, stored)
    else:
        learner = programs.begin(members, schedule=tuning.schedule)
    history = History.from_checkpoint(stored) if stored else History([])
    # All that a checkpoint holds changes in one assignment, so a Ctrl-C cannot save half a step.
    good = _Moment(learner, stored and programs.agents(learner, members), len(history.rows))
    learner = programs.placed(learner, mesh)

    def save() -> None:
        if folder and good.rows:
            folder.save(_groups(good, History(history.rows[: good.rows])))

    advance = functools.partial(programs.advance, mesh=mesh, tuning=tuning)
    if history.updates < algorithm.updates:
        # Here a failure can be shared with other processes, and a signal need not wait.
        programs.advance.lower(learner, members, 1, mesh=mesh, tuning=tuning).compile()
    stops = False
    with signals.deferred(*signals.TERMINATING if folder else ()) as received, _saving(save):
        while (done := history.updates) < algorithm.updates and not (stops or received):
            count = min(algorithm.updates_per_report, algorithm.updates - done)
            with hosts.in_step():
                learner, agents, *rest = advance(learner, members, count)
                metrics, spoilt = jax.device_get(rest)
            row = pooled({name: values.T[:count] for name, values in metrics.items()})
            before, steps = (each * plan.steps_per_update for each in (done, done + count))
            if failure := _failure(plan, learner, row, spoilt):
                save()
                kept = f"; the last good checkpoint is in {folder.path}" if folder and done else ""
                raise FloatingPointError(
                    f"{failure} turned NaN or infinite by step {steps:,}{kept}. Look for such a "
                    "value, or a huge one, in the env's observations and rewards, or lower the "
                    "learning rate"
                )
            row |= measure(before, steps, agents)
            history.rows.append((done + count, row))
            good = _Moment(learner, agents, len(history.rows))
            stops = bool(hosts.from_leader(report(steps, row, agents)))
            if folder and folder.checkpoint_is_due():
                save()
    return good.agents, history


def stored_schedule(stored: dict[str, Arrays]) -> Schedule:
    """Return a schedule whose state has the arrays of a checkpoint's.

    The run may have been tuned, or come from a platform on which another schedule is the fastest.
    """
    has_spares = any(name.startswith("play.state.restarts.spare") for name in stored["play"])
    return "spare" if has_spares else "plain"


@contextlib.contextmanager
def _saving(save: Callable[[], None]) -> Iterator[None]:
    """Save when the block ends, however it does. If that save is interrupted, save again."""
    try:
        yield
        save()
    except (KeyboardInterrupt, SystemExit):
        save()
        raise
    except Exception:
        if hosts.is_alone():  # A save takes every process, and the others know of no failure.
            save()
        raise


def _fields(learner: Learner, group: str) -> dict[str, Any]:
    return {name: getattr(learner, name) for name in _GROUPS[group]}


def _groups(moment: _Moment, history: History) -> dict[str, Arrays]:
    trees = {group: _fields(moment.learner, group) for group in _GROUPS} | {"agent": moment.agents}
    arrays = {group: named(tree, hosts.gathered) for group, tree in trees.items()}
    return arrays | history.groups()


def _restored(members: Members, stored: dict[str, Arrays]) -> Learner:
    schedule = stored_schedule(stored)
    like = programs.begin.eval_shape(members, schedule=schedule)
    try:
        fields = filled(_fields(like, "learning"), stored["learning"])
    except ValueError as error:
        raise ValueError(f"the checkpoint does not fit the algorithm's state: {error}") from None
    if not isinstance(members.task, HostBatch):
        try:
            return like.replace(**fields, **filled(_fields(like, "play"), stored["play"]))
        except ValueError as error:
            message = f"starting new episodes, as the env's state has changed: {error}"
            warnings.warn(message, RunWarning, stacklevel=1)
    return programs.begin(members, schedule=schedule).replace(**fields)


def _failure(plan: Plan, learner: Learner, row: Arrays, spoilt: np.ndarray) -> str | None:
    """Name what is no longer finite, in the first member that has any such thing."""
    losses = [name for name in row if "loss" in name]
    is_bad = np.column_stack([spoilt, *(~np.isfinite(row[name]) for name in losses)])
    if not is_bad.any():
        return None
    paths = (("state", *path) for path, _ in jax.tree.leaves_with_path(learner.state))
    member, part = np.argwhere(is_bad)[0]
    variant, seed = plan.members[member]
    name = [*(name_of(path[:3]) for path in paths), *losses][part]
    return f"{f'with {label(variant)}, ' if variant else ''}seed {seed}'s {name}"
