"""`Dataset`: whole episodes on the device."""

import functools
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.files import PathLike, local_path
from jaxenv.core.params import freeze_static
from jaxenv.core.timestep import View
from jaxenv.core.tree import take
from jaxenv.data import cutting, matching, packing, store
from jaxenv.data.batches import TrajectoryBatch, TransitionBatch
from jaxenv.data.columns import check_unbatched
from jaxenv.data.episodes import Episodes, Rows
from jaxenv.data.formats import writer
from jaxenv.data.store import INDEX, Step, Store, positive, return_spec
from jaxenv.data.views import after_blank_row
from jaxenv.specs import Box, EnvSpec, SpecError
from jaxenv.specs.membership import as_array
from jaxenv.specs.trees import dtype_of


class _Future(NamedTuple):
    rows_left: Any
    return_to_go: Any


class Dataset(Store):
    """Episodes to sample inside `jit`. Pass it as an argument: a closure would compile it in.

    Transitions are numbered episode by episode. Make one with `load`, `from_trajectory` or
    `from_arrays`.

    Attributes:
        lengths: The number of transitions in each episode.
        returns: Each episode's undiscounted return, of shape `(num_episodes, *reward.shape)`.
            A tree of rewards gives a tree of returns.
        terminated: Whether each episode terminated.
        truncated: Whether each was cut short. With neither flag, the recording stopped first.
    """

    lengths: jax.Array
    returns: Any
    terminated: jax.Array
    truncated: jax.Array
    _transition_rows: jax.Array

    @classmethod
    def from_trajectory(
        cls, trajectory: Trajectory, spec: EnvSpec, *, autoreset: bool = True
    ) -> "Dataset":
        """Cut a rollout into episodes, lane by lane. Every transition is kept, with any extras.

        Args:
            trajectory: From `rollout`.
            spec: The env's spec. Players, deaths and global states are kept if it declares them
                and the trajectory has them.
            autoreset: False keeps only each lane's first episode. The steps of a frozen lane are
                dropped in any case, unless the trajectory lacks its `time`.
        """
        return from_episodes(cutting.cut_trajectory(trajectory, spec, autoreset))

    @classmethod
    def from_arrays(
        cls,
        observations: Any,
        actions: Any,
        rewards: Any,
        terminals: Any,
        timeouts: Any = None,
        *,
        next_observations: Any = None,
        action_masks: Any = None,
        next_action_masks: Any = None,
        spec: EnvSpec | None = None,
    ) -> "Dataset":
        """Cut arrays of one row a step into episodes, after each terminal or timeout.

        With `next_observations` every row is a transition. Without them, a timed-out episode's last
        row serves only as what follows the row before, and rows after the last flag are dropped.
        That row is no transition either if there are `action_masks` but no `next_action_masks`.
        Observations and actions may be dicts and tuples of arrays. Without a `spec`, integer
        actions are taken for choices up to the largest seen, and all else for unbounded boxes.

        Raises:
            SpecError: `observations`, `actions`, `rewards`, `terminals`, `timeouts` and
                `action_masks` differ in length, or one does not fit the spec.
            ValueError: No episode ends, there are masks but no spec, or there are
                `next_action_masks` without both `action_masks` and `next_observations`.
        """
        rows = Rows(View(observations, action_masks), actions, rewards)
        successors = View(next_observations, next_action_masks)
        return from_episodes(cutting.cut_arrays(rows, terminals, timeouts, successors, spec))

    @property
    def num_episodes(self) -> int:
        return len(self.lengths)

    @property
    def num_transitions(self) -> int:
        return len(self._transition_rows)

    @property
    def masked(self) -> bool:
        """Whether it holds action masks."""
        return self._views.action_mask is not None

    @property
    def extras(self) -> tuple[str, ...]:
        """Which of "player", "alive" and "global_state" it holds. Its spec may declare more."""
        return tuple(self._views.extras())

    def transitions(
        self, indices: Any, n_steps: int = 1, gamma: Any = 0.99, *, frames: int = 1
    ) -> TransitionBatch:
        """Return the transitions that start at `indices`.

        `n_steps`, `gamma` and `frames` are as in `sample_transitions`. An index out of range raises
        `IndexError` or, if it is traced, is clamped.
        """
        n_steps, frames = positive("n_steps", n_steps), positive("frames", frames)
        return store.transitions(self, self._numbers(indices), gamma, n_steps, frames)

    def trajectories(self, indices: Any, length: int, *, frames: int = 1) -> TrajectoryBatch:
        """Return the slices of `length` steps whose last steps are the transitions at `indices`.

        `frames` and a bad index are as in `transitions`.
        """
        length, frames = positive("length", length), positive("frames", frames)
        return store.trajectories(self, self._numbers(indices), length, frames)

    def check(self, spec: EnvSpec) -> None:
        """Raise `SpecError`, naming each observation or action that differs from an env's spec.

        Paths, shapes, dtypes and numbers of choices count. The bounds of a `Box` do not. A global
        state counts if both specs declare one.
        """
        check_unbatched(spec)
        if lines := matching.differences(self.spec, spec):
            raise SpecError("\n  ".join(["the dataset differs from the spec:", *lines]))

    def save(
        self,
        path: PathLike,
        format: Literal["minari", "d3rlpy"] = "minari",
        *,
        overwrite: bool = False,
    ) -> Path:
        """Write a Minari folder or a d3rlpy HDF5 file, whole or not at all, and return its path.

        Raises:
            FileExistsError: It exists, and `overwrite` is not set.
            ValueError: The `format` cannot hold this spec's actions or rewards, or these extras.
            ImportError: The format's extra is not installed.
        """
        path = local_path(path)
        writer(format).write(to_episodes(self), path, overwrite)
        return path

    def __repr__(self) -> str:
        return f"Dataset(num_episodes={self.num_episodes}, num_transitions={self.num_transitions})"

    # A step's number is its row. An episode's final row is no transition, so its timestep is 0.

    def _numbers(self, indices: Any) -> jax.Array:
        indices = as_array("indices", indices)
        if indices.size and indices.dtype.kind not in "iu":
            raise TypeError(f"indices must be integers, got {indices.dtype}")
        if not isinstance(indices, jax.core.Tracer):
            indices = np.asarray(indices)
            if (outside := (indices < 0) | (indices >= self.num_transitions)).any():
                raise IndexError(
                    f"indices must be from 0 to {self.num_transitions - 1}, "
                    f"got {indices[outside][0]}"
                )
        return take(self._transition_rows, indices.astype(np.int32))

    @property
    def _stride(self) -> int:
        return 1

    @property
    def _step_spec(self) -> Step:
        spec = self.spec
        future = _Future(INDEX, return_spec(spec))
        return Step(INDEX, INDEX, INDEX, spec.action, spec.reward, future)

    def _draw(self, key: jax.Array, n: int, frames: int) -> tuple[jax.Array, dict[str, Any]]:
        return take(self._transition_rows, store.draw(key, n, self.num_transitions)), {}

    def _draw_sequences(
        self, key: jax.Array, n: int, frames: int, length: int
    ) -> tuple[jax.Array, dict[str, Any]]:
        count = self.num_transitions
        indices = store.draw(key, n, count)[None]
        if length > 1:  # The first episode follows the last, so that no step is drawn less often.
            indices += (np.arange(length, dtype=np.int32) % count - count)[:, None]
            indices = jnp.where(indices < 0, indices + count, indices)
        return take(self._transition_rows, indices), {}

    def _rows(self, numbers: jax.Array, real: Any) -> jax.Array:
        return jnp.where(real, numbers, 0)

    def _successors(self, numbers: jax.Array, steps: Step) -> tuple[jax.Array, jax.Array]:
        return numbers + 1, steps.own.rows_left == 1

    def _following(self, numbers: jax.Array, offsets: jax.Array) -> Step:
        rows_left = self._read(numbers).own.rows_left
        return self._read(numbers[..., None] + offsets, offsets <= rows_left[..., None])

    def _returns_to_go(self, ends: jax.Array, slices: Step) -> Any:
        return slices.own.return_to_go


def from_episodes(episodes: Episodes) -> Dataset:
    """Return a dataset of the episodes that have any transition."""
    spec, rows, lengths, terminated, truncated = episodes
    if not lengths.any():
        raise ValueError("it holds no transitions: each needs an observation that follows it")
    if not (kept := lengths > 0).all():
        rows = rows.at(np.repeat(kept, lengths + 1))
        episodes = Episodes(spec, rows, lengths[kept], terminated[kept], truncated[kept])
        spec, rows, lengths, terminated, truncated = episodes
    if rows.size >= INDEX.n:
        raise ValueError(f"a Dataset holds fewer than {INDEX.n:,} observations")

    row = np.arange(1, rows.size + 1, dtype=np.int32)
    timestep = row - np.repeat(episodes.starts, lengths + 1).astype(np.int32)
    rows_left = np.repeat(lengths + 1, lengths + 1).astype(np.int32) - timestep
    is_terminal = (rows_left == 1) & np.repeat(terminated, lengths + 1)
    returns_to_go = jax.tree.map(
        functools.partial(_returns_to_go, episodes), return_spec(spec), rows.rewards
    )
    steps = Step(
        observation_row=row,
        successor_row=np.where(is_terminal, 0, row + 1),
        timestep=np.where(rows_left > 0, timestep, 0),
        action=rows.actions,
        reward=rows.rewards,
        own=_Future(rows_left, returns_to_go),
    )
    tables: dict[str, Any] = {
        "_views": after_blank_row(rows.views),
        "_steps": np.insert(packing.pack(steps, np), 0, 0, axis=0),
        "_extras": jax.tree.map(lambda table: np.insert(table, 0, 0, axis=0), rows.extras),
        "_transition_rows": row[rows_left > 0],
        "lengths": lengths.astype(np.int32),
        "returns": jax.tree.map(lambda sums: sums[episodes.starts], returns_to_go),
        "terminated": terminated,
        "truncated": truncated,
    }
    return Dataset(_spec=freeze_static(spec), **jax.device_put(tables))


def to_episodes(dataset: Dataset) -> Episodes:
    host = jax.device_get(dataset)
    steps = packing.unpack(host._step_spec, host._steps)
    rows = Rows(host._views, steps.action, steps.reward, host._extras)
    return Episodes(
        host.spec, rows.at(slice(1, None)), host.lengths, host.terminated, host.truncated
    )


def _returns_to_go(episodes: Episodes, leaf: Box, rewards: np.ndarray) -> np.ndarray:
    """Sum in float64, and episode by episode, so that no NaN or rounding passes between them."""
    sums, starts = np.empty(rewards.shape, dtype_of(leaf)), episodes.starts
    order = np.argsort(episodes.lengths)
    lengths, firsts = np.unique(episodes.lengths[order], return_index=True)
    for length, alike in zip(lengths, np.split(order, firsts[1:]), strict=True):
        backwards = starts[alike, None] + np.arange(length, -1, -1)
        with np.errstate(over="ignore", invalid="ignore"):
            sums[backwards] = rewards[backwards].cumsum(axis=1, dtype=np.float64)
    return sums
