"""What training logs of its episodes, and a run's table of those logs."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.errors import describe_unknown
from jaxenv.core.struct import Record
from jaxenv.core.tree import select
from jaxenv.core.types import PyTree
from jaxenv.learn.archive import Arrays
from jaxenv.learn.recurrence import sums_within_episodes
from jaxenv.specs import EnvSpec

Metrics: TypeAlias = dict[str, jax.Array]

# The columns that a run's table has beside those about episodes and the algorithm's own.
_COLUMNS = "episodes", "eval_length", "eval_return", "seed", "steps"
_FAMILIES = "eval_return/", "eval_measure/"


class EpisodeTotals(Record):
    """Each lane's sums over its episode so far."""

    reward: PyTree
    length: jax.Array

    def clear(self, where: jax.Array) -> Self:
        return select(where, jax.tree.map(jnp.zeros_like, self), self)


def measure_episodes(
    spec: EnvSpec, totals: EpisodeTotals, trajectory: Trajectory
) -> tuple[EpisodeTotals, Metrics]:
    """Return the totals to go on with, and the means of the episodes that ended, or else zeros."""
    done, (before, structure) = trajectory.done, jax.tree.flatten(totals)
    terms = jax.tree.leaves(EpisodeTotals(trajectory.reward, jnp.ones_like(done)))
    sums = [
        sums_within_episodes(each.astype(first.dtype), 1, done, first)
        for each, first in zip(terms, before, strict=True)
    ]
    totals, history = (jax.tree.unflatten(structure, each) for each in zip(*sums, strict=True))
    returns = flatten_rewards(history.reward, done.shape)
    values = {"mean_return": returns.mean(axis=-1), "mean_length": history.length}
    for name, columns in reward_columns(spec).items():
        values[f"mean_return_{name}"] = returns[..., columns].mean(axis=-1)
    metrics = {name: _mean_at_ends(each, done) for name, each in values.items()}
    return totals, metrics | {"episodes": done.sum()}


def measure_info(trajectory: Trajectory, names: Sequence[str]) -> Metrics:
    """Return the mean of these entries of `info` over all steps, and over episodes' last steps."""
    metrics, done = {}, trajectory.done
    for name in names:
        if name not in trajectory.info:
            known = trajectory.info or ["nothing, as this env has no info"]
            raise ValueError(describe_unknown("entry of info", name, known))
        parts = jax.tree.map(lambda part: part.astype(jnp.float32), trajectory.info[name])
        values = flatten_rewards(parts, done.shape).mean(axis=-1)
        metrics[f"info/{name}"] = values.mean()
        metrics[f"final_info/{name}"] = _mean_at_ends(values, done)
    return metrics


def _mean_at_ends(values: jax.Array, done: jax.Array) -> jax.Array:
    total = jnp.where(done, values.astype(jnp.float32), 0).sum()
    return total / jnp.maximum(done.sum(), 1).astype(total.dtype)


def flatten_rewards(reward: PyTree, leading: tuple[int, ...]) -> jax.Array:
    """Return all the numbers of each reward along one last axis."""
    return jnp.concatenate([part.reshape(*leading, -1) for part in jax.tree.leaves(reward)], -1)


def reward_columns(spec: EnvSpec) -> dict[str, slice]:
    """Return the columns of `flatten_rewards` that each part, team or player has, if any."""
    parts = jax.tree.leaves_with_path(spec.reward)
    sizes: dict[str, int] = {}
    if len(parts) > 1:
        for path, part in parts:
            sizes[jax.tree_util.keystr(path, simple=True, separator="_")] = math.prod(part.shape)
    elif spec.players and parts[0][1].shape == (spec.players,):
        sizes = {f"player_{player}": 1 for player in range(spec.players)}
    elif parts[0][1].shape == (spec.agents,):
        sizes = dict(spec.teams)
    ends = itertools.accumulate(sizes.values())
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def is_over_episodes(name: str) -> bool:
    is_named = name in ("mean_return", "mean_length")
    return is_named or name.startswith(("mean_return_", "final_info/"))


def is_reserved(name: str) -> bool:
    """Return whether the library has a column of this name, which no algorithm may then take."""
    return name in _COLUMNS or name.startswith(_FAMILIES) or is_over_episodes(name)


def mark_gaps(metrics: dict[str, Any], where: Callable[..., Any] = jnp.where) -> dict[str, Any]:
    """Return `metrics` with NaN for each mean over no episodes."""
    return {
        name: where(metrics["episodes"] > 0, values, jnp.nan) if is_over_episodes(name) else values
        for name, values in metrics.items()
    }


def pool_updates(metrics: Arrays) -> Arrays:
    """Return one row from those of several updates. A mean over episodes stays one."""

    def pool(name: str, values: np.ndarray) -> np.ndarray:
        if name == "episodes":
            return values.sum(axis=0)
        if len(values) == 1 and values.dtype.kind != "V":  # A file could not hold a bfloat16.
            return values[0]
        if not is_over_episodes(name):
            return values.mean(axis=0).astype(np.float32)
        weights = metrics["episodes"] / np.maximum(metrics["episodes"].sum(axis=0), 1)
        return (weights * values).sum(axis=0).astype(np.float32)

    return mark_gaps({name: pool(name, values) for name, values in metrics.items()}, np.where)


class History:
    """A run's metrics. Each row has the updates so far, and each metric's value for each member."""

    def __init__(self, rows: Sequence[tuple[int, Arrays]] = ()) -> None:
        self.rows = list(rows)

    @classmethod
    def of_columns(cls, updates: np.ndarray, columns: Arrays) -> Self:
        rows = ({name: each[row] for name, each in columns.items()} for row in range(len(updates)))
        return cls(list(zip(updates.tolist(), rows, strict=True)))

    @property
    def updates(self) -> int:
        return self.rows[-1][0] if self.rows else 0

    def find_overflows(self, row: Arrays) -> Arrays:
        """Return, for each metric, the members whose value was finite and in `row` is infinite."""
        last = self.rows[-1][1] if self.rows else {}
        return {name: np.isfinite(last[name]) & np.isinf(row[name]) for name in row if name in last}

    def row_updates(self) -> np.ndarray:
        return np.array([updates for updates, _ in self.rows], np.int64)

    def columns(self) -> Arrays:
        """Return arrays of shape `(rows, members)`, with NaN where a row lacks a metric."""
        sizes = {name: len(values) for _, row in self.rows for name, values in row.items()}
        gaps = {name: np.full(size, np.nan, np.float32) for name, size in sizes.items()}
        return {n: np.stack([row.get(n, gap) for _, row in self.rows]) for n, gap in gaps.items()}
