"""The loop on the host around `ppo.update`: many seeds, checkpoints, and stopping at a NaN."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenv.batch.host import HostBatch
from jaxenv.batch.restarts import Schedule
from jaxenv.batch.tuning import UNTUNED, Tuning
from jaxenv.learn import ppo
from jaxenv.learn.episodes import with_gaps
from jaxenv.learn.optimise import TERMS
from jaxenv.learn.ppo import Learner, Task
from jaxenv.learn.runs import checkpoints, hosts
from jaxenv.learn.runs.folder import Folder
from jaxenv.learn.runs.plan import Plan
from jaxenv.learn.runs.run import Run, RunWarning
from jaxenv.learn.runs.storage import Arrays
from jaxenv.learn.settings import Settings

# A checkpoint's groups of the learner's fields, beside those of the agent and the metrics.
_GROUPS = {"learning": ("key_words", "updates", "optimiser", "returns"), "play": ("play", "totals")}
# What must stay finite, with the likeliest cause first. The env's own state need not.
_WATCHED = "observation statistics", "loss", "reward statistics", "weights", "optimiser state"


def train_plan(
    plan: Plan,
    task: Task,
    show: Callable[[int, Arrays], None],
    folder: Folder | None = None,
    mesh: Mesh | None = None,
    tuning: Tuning = UNTUNED,
) -> Run:
    """Train to the plan's end, from the folder's newest checkpoint if it has one.

    `show` gets the steps so far and each seed's metrics after every update. At a NaN or a Ctrl-C,
    the last good update is saved first.
    """
    learner, history = _start(plan, task, folder.load() if folder else None, tuning)
    learner = _placed(learner, mesh)
    last_good = learner, len(history)  # One assignment moves both, so nothing can part them.

    def save() -> None:
        if folder and last_good[1]:
            folder.save(_groups(hosts.gathered(last_good[0]), history[: last_good[1]]))

    try:
        if not hosts.is_alone():  # So that a failure to compile comes where it can be shared.
            _update.lower(learner, task, plan.settings, mesh, tuning).compile()
        while len(history) < plan.settings.updates:
            with hosts.in_step():
                learner, *report = _update(learner, task, plan.settings, mesh, tuning)
                metrics, finite = jax.device_get(report)
            steps = (len(history) + 1) * plan.settings.steps_per_update
            if not finite.all():
                save()
                raise FloatingPointError(_failure(plan, finite, steps, folder if history else None))
            history.append(with_gaps(metrics, np.where))
            last_good = learner, len(history)
            show(steps, history[-1])
            if folder and folder.checkpoint_is_due():
                save()
    except KeyboardInterrupt:
        save()
        raise
    save()
    return Run(plan, jax.device_get(learner.agent), _stacked(history))


def stored_schedule(stored: dict[str, Arrays]) -> Schedule:
    """Return a schedule whose state has the arrays of a checkpoint's.

    The run may have been tuned, or come from a platform on which another schedule is the fastest.
    """
    has_spares = any(name.startswith("play.state.restarts.spare") for name in stored["play"])
    return "spare" if has_spares else "plain"


def _start(
    plan: Plan, task: Task, stored: dict[str, Arrays] | None, tuning: Tuning
) -> tuple[Learner, list[Arrays]]:
    if stored is None:
        return _begin(_seeds(plan), task, plan.settings, tuning.schedule), []
    rows = zip(*stored["metrics"].values(), strict=True)
    history = [dict(zip(stored["metrics"], row, strict=True)) for row in rows]
    return _restored(plan, task, stored), history


def _placed(learner: Learner, mesh: Mesh | None) -> Learner:
    """Return the learner where `_update` leaves it, so that one compiled program serves."""
    if mesh is None:
        return learner
    specs = PartitionSpec(), PartitionSpec(None, mesh.axis_names)
    layout = ppo.learner_layout(*(NamedSharding(mesh, spec) for spec in specs))
    return jax.tree.map(
        lambda whole, sharding: jax.make_array_from_callback(
            whole.shape, sharding, whole.__getitem__
        ),
        jax.device_get(learner),
        jax.tree.broadcast(layout, learner),
    )


@functools.partial(jax.jit, static_argnames="schedule")
def _begin(seeds: jax.Array, task: Task, settings: Settings, schedule: Any) -> Learner:
    return _each_seed(lambda seed: ppo.begin(jax.random.key(seed), task, settings, schedule), seeds)


@functools.partial(jax.jit, static_argnames=("mesh", "tuning"))
def _update(
    learner: Learner, task: Task, settings: Settings, mesh: Mesh | None, tuning: Tuning
) -> tuple[Learner, Any, jax.Array]:
    def one_seed(learner: Learner) -> tuple[Learner, Any, jax.Array]:
        learner, metrics = ppo.update(learner, task, settings, mesh, tuning)
        agent, loss = learner.agent, [metrics[term] for term in TERMS]
        watched = agent.statistics, loss, learner.returns, agent.params, learner.optimiser
        return learner, metrics, jnp.stack([_is_finite(part) for part in watched])

    return _each_seed(one_seed, learner)


def _is_finite(tree: Any) -> jax.Array:
    flags = [jnp.isfinite(leaf).ravel() for leaf in jax.tree.leaves(tree)]
    return jnp.concatenate([jnp.ones(1, bool), *flags]).all()


def _each_seed(function: Callable[[Any], Any], tree: Any) -> Any:
    """Return `vmap(function)(tree)`, but spare a lone seed the vmap, which a host cannot take."""
    if len(jax.tree.leaves(tree)[0]) > 1:
        return jax.vmap(function)(tree)
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], tree)))


def _seeds(plan: Plan) -> np.ndarray:
    return np.array(plan.each_seed, np.uint32)


def _stacked(history: list[Arrays]) -> Arrays:
    return {name: np.stack([row[name] for row in history]) for name in history[0]}


def _fields(learner: Learner, group: str) -> dict[str, Any]:
    return {name: getattr(learner, name) for name in _GROUPS[group]}


def _groups(learner: Learner, history: list[Arrays]) -> dict[str, Arrays]:
    groups = {group: checkpoints.named(_fields(learner, group)) for group in _GROUPS}
    return groups | {"agent": checkpoints.named(learner.agent), "metrics": _stacked(history)}


def _restored(plan: Plan, task: Task, stored: dict[str, Arrays]) -> Learner:
    arguments = _seeds(plan), task, plan.settings, stored_schedule(stored)
    like = _begin.eval_shape(*arguments)
    fields = checkpoints.filled(_fields(like, "learning"), stored["learning"])
    fields["agent"] = checkpoints.filled(like.agent, stored["agent"])
    if not isinstance(task, HostBatch):
        try:
            return like.replace(
                **fields, **checkpoints.filled(_fields(like, "play"), stored["play"])
            )
        except ValueError as error:
            message = f"starting new episodes, as the env's state has changed: {error}"
            warnings.warn(message, RunWarning, stacklevel=1)
    return _begin(*arguments).replace(**fields)


def _failure(plan: Plan, finite: np.ndarray, steps: int, folder: Folder | None) -> str:
    index, part = np.argwhere(~finite)[0]
    kept = f"; the last good checkpoint is in {folder.path}" if folder else ""
    return (
        f"seed {plan.each_seed[index]}'s {_WATCHED[part]} turned NaN or infinite by step "
        f"{steps:,}{kept}. Look for such a value, or a huge one, in the env's observations and "
        "rewards, or lower --learning-rate"
    )
