"""Specs and data that came apart: guessing a spec, comparing two, and giving data another."""

from typing import Any

import jax
import numpy as np

from jaxenv.core.timestep import View
from jaxenv.data.columns import check_unbatched
from jaxenv.data.episodes import Episodes, Rows, checked_rows
from jaxenv.data.views import held_spec
from jaxenv.specs import Box, Discrete, EnvSpec, MultiDiscrete, SpecError
from jaxenv.specs.comparison import differing
from jaxenv.specs.leaves import Leaf, Spec, is_float
from jaxenv.specs.masks import mask_spec
from jaxenv.specs.trees import dtype_of, filled, leaves


def guessed_spec(rows: Rows) -> EnvSpec:
    """Return unbounded boxes, but for integer actions, which are choices up to the largest seen."""

    def box(table: np.ndarray) -> Box:
        native = table.dtype if table.dtype.isnative else table.dtype.newbyteorder()
        return Box(-np.inf, np.inf, table.shape[1:], jax.dtypes.canonicalize_dtype(native.type))

    def action(table: np.ndarray) -> Leaf:
        if table.dtype.kind not in "iu" or table.ndim > 2 or not table.size or table.min() < 0:
            return box(table)
        sizes = [int(largest) + 1 for largest in table.reshape(len(table), -1).max(axis=0)]
        return Discrete(sizes[0]) if len(sizes) == 1 else MultiDiscrete(sizes)

    def reward(table: np.ndarray) -> Box:
        return Box(-np.inf, np.inf, () if table.shape[1:] == (1,) else table.shape[1:])

    return EnvSpec(
        observation=jax.tree.map(box, rows.views.observation),
        action=jax.tree.map(action, rows.actions),
        reward=jax.tree.map(reward, rows.rewards),
    )


def differences(found: EnvSpec, expected: EnvSpec) -> list[str]:
    """Return a line for each part that is missing or differs in anything but a `Box`'s bounds."""
    return [
        _difference(*each)
        for part in _compared(found.global_state, expected.global_state)
        for each in differing(getattr(found, part), getattr(expected, part), part, _essence)
    ]


def conformed(episodes: Episodes, spec: EnvSpec) -> Episodes:
    check_unbatched(spec)
    rows = conformed_rows(episodes.rows, episodes.spec, spec, episodes.rows.size)
    return episodes._replace(spec=spec, rows=rows)


def conformed_rows(rows: Rows, found: EnvSpec, spec: EnvSpec, count: int) -> Rows:
    """Return rows of the spec `found` in the trees, shapes and dtypes of `spec`.

    Parts pair up in tree order, unless both specs name them and the names differ. Axes of length 1
    may come and go, and whole floats may become integers. Anything else raises `SpecError`.
    Players, deaths and global states stay only if `spec` declares them.
    """
    held = held_spec(spec, rows.views)
    misfits = [
        line
        for part in _compared(held.global_state)
        for line in _misfits(part, getattr(found, part), getattr(spec, part))
    ]
    if held.action_mask is not None and not misfits and _misfits("", _masks(found), _masks(spec)):
        misfits.append(_difference("action masks", found.action, spec.action))
    if misfits:
        raise SpecError("the data does not fit the spec: " + "; ".join(misfits))

    reshaped = Rows(
        View(*map(_reshaped, held.as_kwargs().values(), rows.views.as_kwargs().values())),
        _reshaped(spec.action, rows.actions),
        _reshaped(spec.reward, rows.rewards),
        rows.extras,
    )
    return checked_rows(spec, reshaped, (count,), held)


def _compared(*global_states: Spec) -> list[str]:
    """Name the parts of a spec that must agree. The reward's shape counts players and agents."""
    shared = all(each is not None for each in global_states)
    return ["observation", "action", "reward"] + ["global_state"] * shared


def _masks(spec: EnvSpec) -> Spec:
    return tuple(leaves(mask_spec(spec.action)))


def _essence(leaf: Any) -> Any:
    return (leaf.shape, dtype_of(leaf)) if isinstance(leaf, Box) else leaf


def _difference(path: str, found: Any, expected: Any) -> str:
    return f"{path} is {found} in the data and {expected} in the spec"


def _misfits(name: str, found: Spec, expected: Spec) -> list[str]:
    ours, theirs = jax.tree.leaves_with_path(found), jax.tree.leaves_with_path(expected)
    names = [[_names(path) for path, _ in side] for side in (ours, theirs)]
    both_named = all(any(side) for side in names) and len(ours) > 1
    if len(ours) != len(theirs) or (both_named and names[0] != names[1]):
        return [_difference(name, found, expected)]
    return [
        _difference(name + jax.tree_util.keystr(path), old, new)
        for (_, old), (path, new) in zip(ours, theirs, strict=True)
        if _squeezed(old.shape) != _squeezed(new.shape) or (name != "reward" and _scaled(old, new))
    ]


def _names(path: tuple[Any, ...]) -> list[str]:
    steps = [step for step in path if not isinstance(step, jax.tree_util.SequenceKey)]
    return [jax.tree_util.keystr((step,), simple=True) for step in steps]


def _scaled(old: Leaf, new: Leaf) -> bool:
    """Bytes are not silently taken for floats: a picture's scale would be out by 255."""
    return old.dtype == np.uint8 and is_float(new.dtype)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _reshaped(spec: Spec, tree: Any) -> Any:
    def reshape(leaf: Leaf, table: np.ndarray) -> np.ndarray:
        if is_float(table.dtype) and not is_float(leaf.dtype):
            whole = (table == np.round(table)) & (np.abs(table) < 2**31)
            table = table.astype(np.int32) if whole.all() else table
        return table.reshape(len(table), *leaf.shape)

    return filled(spec, map(reshape, leaves(spec), jax.tree.leaves(tree)))
