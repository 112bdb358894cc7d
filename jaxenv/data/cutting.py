"""Cutting a flat run of steps into episodes."""

from typing import Any

import jax
import numpy as np

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.timestep import View
from jaxenv.data.columns import check_unbatched, column, mask_column
from jaxenv.data.episodes import Episodes, Rows, checked_rows, named_rows
from jaxenv.data.matching import conformed_rows, guessed_spec
from jaxenv.data.views import BLANK, continues, held_spec
from jaxenv.specs import EnvSpec, SpecError
from jaxenv.specs.leaves import FLAG
from jaxenv.specs.membership import as_array


def cut_trajectory(trajectory: Trajectory, spec: EnvSpec, autoreset: bool) -> Episodes:
    check_unbatched(spec)
    steps = _on_host(trajectory)
    leading = np.shape(steps.terminated)
    if len(leading) != 2:
        raise SpecError(f"expected a trajectory with the axes (steps, lanes), got {leading}")
    held = held_spec(spec, View.of(steps))
    rows, successors = (
        checked_rows(spec, Rows(view, steps.action, steps.reward, steps.extras), leading, held)
        for view in (View.of(steps), View.of(steps, "next_"))
    )
    terminated, truncated = (
        column(FLAG, getattr(steps, name), leading, name) for name in ("terminated", "truncated")
    )

    done = terminated | truncated
    kept = np.ones(leading, bool) if autoreset else np.cumsum(done, axis=0) == done
    if steps.time is not None:
        kept &= ~_find_frozen(done, steps.time)
    lane, time = np.nonzero(kept.T)
    return _cut_with_successors(
        spec,
        rows.at((time, lane)),
        successors.at((time, lane)).views,
        terminated[time, lane],
        truncated[time, lane],
        stops=time == leading[0] - 1,
    )


def _find_frozen(done: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A lane that does not restart repeats its ending, and its clock stands still."""
    follows_an_ending = np.insert(done[:-1], 0, False, axis=0)
    stands_still = np.insert(time[:-1] == time[1:], len(time) - 1, False, axis=0)
    return done & (time > 0) & (follows_an_ending | stands_still)


def cut_arrays(
    rows: Rows,
    terminals: Any,
    timeouts: Any = None,
    successors: View | None = None,
    spec: EnvSpec | None = None,
) -> Episodes:
    """Cut arrays of one row a step, as `Dataset.from_arrays` describes."""
    if spec is not None:
        check_unbatched(spec)
    rows, after, terminals, timeouts = _on_host(
        (rows, successors or View(None), terminals, timeouts)
    )
    terminated = flags("terminals", terminals, None)
    count = len(terminated)
    truncated = np.zeros(count, bool) if timeouts is None else flags("timeouts", timeouts, count)
    masks, next_masks = rows.views.action_mask, after.action_mask
    if next_masks is not None and (masks is None or after.observation is None):
        raise ValueError("next_action_masks need both action_masks and next_observations")
    given = {"observations": rows.views.observation, "actions": rows.actions}
    rows = named_rows(_arrays(given | {"rewards": rows.rewards}))
    guess = guessed_spec(rows)
    spec = guess if spec is None else spec

    def fitted(rows: Rows) -> Rows:
        return conformed_rows(rows, guess, spec, count)

    if masks is not None:
        if spec is guess:
            raise ValueError("action masks need a `spec`, which says how many choices there are")
        masks = mask_column(spec.action, masks, (count,), "action_masks")
    steps = fitted(rows)
    steps = steps._replace(views=steps.views.replace(action_mask=masks))
    if after.observation is None:
        return _cut(spec, steps, terminated, truncated)
    seen = column(guess.observation, after.observation, (count,), "next_observations")
    if next_masks is not None:
        next_masks = mask_column(spec.action, next_masks, (count,), "next_action_masks")
    after = fitted(rows._replace(views=View(seen))).views.replace(action_mask=next_masks)
    stops = np.arange(count) == count - 1
    return _cut_with_successors(spec, steps, after, terminated, truncated, stops)


def _cut(spec: EnvSpec, rows: Rows, terminated: np.ndarray, truncated: np.ndarray) -> Episodes:
    """Without successors, a truncated episode's last step can only serve as its final row."""
    (ends,) = np.nonzero(terminated | truncated)
    if not len(ends):
        raise ValueError("no step is flagged as a terminal or a timeout, so there is no episode")
    lengths = np.diff(ends, prepend=-1) - ~terminated[ends]
    rows = _insert_final_rows(rows.at(slice(ends[-1] + 1)), np.flatnonzero(terminated), View(None))
    return Episodes(spec, rows, lengths, terminated[ends], truncated[ends])


def _cut_with_successors(
    spec: EnvSpec,
    rows: Rows,
    successors: View,
    terminated: np.ndarray,
    truncated: np.ndarray,
    stops: np.ndarray,
) -> Episodes:
    if not len(stops):
        raise ValueError("there are no steps")
    last = terminated | truncated | stops
    expected = jax.tree.map(lambda table: table[:-1], successors)
    last[:-1] |= np.logical_not(continues(expected, rows.at(slice(1, None)).views, np))
    (ends,) = np.nonzero(last)
    # A successor whose mask is unknown cannot be bootstrapped from, so it is as good as none.
    lacks_masks = jax.tree.leaves(rows.views.action_mask) and successors.action_mask is None
    has_successor = terminated[ends] | (not lacks_masks)
    lengths, complete = np.diff(ends, prepend=-1) - ~has_successor, ends[has_successor]
    rows = _insert_final_rows(rows, complete, jax.tree.map(lambda x: x[complete], successors))
    return Episodes(spec, rows, lengths, terminated[ends], truncated[ends])


def _insert_final_rows(rows: Rows, ends: np.ndarray, finals: View) -> Rows:
    """Return the rows with a final one after each of `ends`, blank in what is not given."""

    def insert(blank: int, tables: Any, finals: Any) -> Any:
        finals = jax.tree.map(lambda _: blank, tables) if finals is None else finals
        return jax.tree.map(lambda x, final: np.insert(x, ends + 1, final, 0), tables, finals)

    return jax.tree.map(insert, Rows(BLANK, 0, 0, 0), rows, Rows(finals, None, None))


def _on_host(tree: Any) -> Any:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree)):
        raise TypeError(
            "a Dataset's size depends on its values, so build it outside jit; "
            "a ReplayBuffer can be filled inside"
        )
    return jax.tree.map(lambda x: np.asarray(x) if isinstance(x, jax.Array) else x, tree)


def _arrays(trees: dict[str, Any]) -> dict[str, Any]:
    """Return trees of arrays, taking a list as one array: a row for each step."""

    def array(path: Any, part: Any) -> np.ndarray:
        name = path[0].key + jax.tree_util.keystr(path[1:])
        table = np.asarray(as_array(name, part))
        if table.ndim == 0:
            raise SpecError(f"{name}: expected a row for each step, got one number")
        return table

    return jax.tree.map_with_path(array, trees, is_leaf=lambda part: isinstance(part, list))


def flags(name: str, values: Any, count: int | None) -> np.ndarray:
    array = np.asarray(as_array(name, values))
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)) or count not in (None, len(array)):
        raise SpecError(f"{name}: expected one flag for each step, got shape {array.shape}")
    if not np.isin(array, (0, 1)).all():
        raise SpecError(f"{name}: expected flags of 0 or 1, got {np.setdiff1d(array, (0, 1))[0]}")
    return array.reshape(-1).astype(bool)
