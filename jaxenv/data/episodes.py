"""Episodes in NumPy: the form that every source is brought to, and every format written from."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.timestep import View
from jaxenv.data.columns import column, extras_spec
from jaxenv.data.views import held_spec, view_column
from jaxenv.specs import EnvSpec, SpecError


class Rows(NamedTuple):
    """An episode of T transitions has T + 1 rows.

    The last holds the final observation, or zeros for a terminal one that was lost. Its action and
    reward are zeros too, unless the source recorded them without the observation that followed.
    """

    views: View
    actions: Any
    rewards: Any
    extras: Any = None

    @property
    def size(self) -> int:
        return len(jax.tree.leaves(self.rewards)[0])

    def at(self, index: Any) -> "Rows":
        return jax.tree.map(lambda table: table[index], self)


class Episode(NamedTuple):
    """With neither flag, the recording stopped before the episode did."""

    rows: Rows
    terminated: bool
    truncated: bool


class Episodes(NamedTuple):
    """Episodes end to end, with the number of transitions and the flags of each."""

    spec: EnvSpec
    rows: Rows
    lengths: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        """The first row of each."""
        return np.cumsum(self.lengths + 1) - self.lengths - 1

    def each(self) -> Iterator[Episode]:
        for i, start in enumerate(self.starts):
            rows = self.rows.at(slice(start, start + self.lengths[i] + 1))
            yield Episode(rows, bool(self.terminated[i]), bool(self.truncated[i]))


def named_rows(arrays: Mapping[str, Any]) -> Rows:
    """Return the rows of arrays that are named as the arguments of `Dataset.from_arrays`."""
    views = View(arrays["observations"], arrays.get("action_masks"))
    return Rows(views, arrays["actions"], arrays["rewards"])


def checked_rows(spec: EnvSpec, rows: Rows, leading: tuple[int, ...], held: View) -> Rows:
    """Return the rows in the spec's dtypes, with the views that `held` specifies, or raise."""
    return Rows(
        view_column(spec, held, rows.views, leading),
        column(spec.action, rows.actions, leading, "actions"),
        column(spec.reward, rows.rewards, leading, "rewards"),
        column(extras_spec(rows.extras, len(leading)), rows.extras, leading, "extras"),
    )


def joined(spec: EnvSpec, episodes: Iterable[Episode]) -> Episodes:
    """Check each episode against the spec, and put them end to end."""
    episodes = list(episodes)
    if not episodes:
        raise ValueError("it holds no episodes")
    held = held_spec(spec, *(episode.rows.views for episode in episodes))
    parts = []
    for number, (rows, _, _) in enumerate(episodes):
        try:
            parts.append(checked_rows(spec, rows, (rows.size,), held))
        except SpecError as error:
            raise SpecError(f"episode {number}: {error}") from None
    return Episodes(
        spec,
        jax.tree.map(lambda *tables: np.concatenate(tables), *parts),
        np.array([rows.size - 1 for rows in parts]),
        np.array([episode.terminated for episode in episodes], bool),
        np.array([episode.truncated for episode in episodes], bool),
    )


def with_blank_row(tree: Any) -> Any:
    """Return each table with a row of zeros at its end."""
    return jax.tree.map(lambda x: np.concatenate([x, np.zeros((1, *x.shape[1:]), x.dtype)]), tree)
