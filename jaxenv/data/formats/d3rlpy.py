"""d3rlpy's HDF5 files: its episode dump, version 2.1, and the flat layout of 1.x and of D4RL."""

import io
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv import specs
from jaxenv.core.errors import require
from jaxenv.core.files import check_writable, write_atomically
from jaxenv.core.timestep import View
from jaxenv.data.cutting import cut_arrays, flags
from jaxenv.data.episodes import Episodes, Rows
from jaxenv.data.formats import checksums, flat, hdf5
from jaxenv.data.formats.guards import Budget
from jaxenv.data.matching import conformed
from jaxenv.data.views import PLURALS
from jaxenv.specs.trees import leaves

VERSION = "2.1"
COLUMNS = "observations", "actions", "rewards", "terminated"
# An attribute, which d3rlpy ignores. The format itself has no trees, bounds or numbers of choices.
SPEC_ATTRIBUTE = "jaxenv_spec"


def read(path: Path, budget: Budget) -> Episodes:
    with require("h5py", "d3rlpy").File(path, "r") as file:
        if "num_episodes" in file or ("version" in file and "observations" not in file):
            episodes = _read_dump(file, budget)
        elif "observations" in file:
            episodes = _read_flat(file, budget)
        elif "episode_0" in file:
            raise ValueError("it holds Minari's episodes, which need the name main_data.hdf5")
        else:
            raise ValueError(
                "this HDF5 file has neither d3rlpy's num_episodes nor flat observations; "
                f"it has {', '.join(itertools.islice(file, 8)) or 'nothing'}"
            )
        if SPEC_ATTRIBUTE in file.attrs:
            return conformed(episodes, specs.from_json(file.attrs[SPEC_ATTRIBUTE]))
        return episodes


def check_destination(spec: specs.EnvSpec, path: Path, overwrite: bool) -> None:
    """Raise whatever `write` would, short of a full disk."""
    require("h5py", "d3rlpy")
    hdf5.check_rewards(spec, "d3rlpy")
    if len(leaves(spec.action)) != 1:
        raise ValueError(f'd3rlpy holds one array of actions, not {spec.action}; use "minari"')
    if spec.reward.shape not in ((), (1,)):
        raise ValueError(f'd3rlpy holds one reward a step, not {spec.reward.shape}; use "minari"')
    check_writable(path, overwrite)


def write(episodes: Episodes, path: Path, overwrite: bool) -> None:
    check_destination(episodes.spec, path, overwrite)
    beside = episodes.rows.views.replace(observation=None).as_kwargs()
    lost = [PLURALS[name].replace("_", " ") for name in beside if beside[name] is not None]
    if jax.tree.leaves(episodes.rows.extras):
        lost.append("policy's extras")
    if lost:
        warnings.warn(
            f'{path} will lack the {" and ".join(lost)}; "minari" keeps them', stacklevel=3
        )
    h5py, content = require("h5py", "d3rlpy"), io.BytesIO()
    arrays = _dump_arrays(episodes)
    with h5py.File(content, "w") as file:  # In memory, since HDF5 can crash when a write fails.
        file.update(arrays)
        file["version"], file["columns"] = VERSION, np.array(COLUMNS, h5py.string_dtype())
        file.attrs[SPEC_ATTRIBUTE] = specs.to_json(episodes.spec)
        file.attrs[checksums.ATTRIBUTE] = _checksum(file, arrays)
    write_atomically(path, content.getvalue(), overwrite=overwrite)


def _dump_arrays(episodes: Episodes) -> dict[str, Any]:
    arrays: dict[str, Any] = {"num_episodes": len(episodes.lengths)}
    for k, (rows, terminated, _) in enumerate(episodes.each()):
        # A timed-out episode's last row is no transition there, so it takes our final row.
        rows = rows.at(slice(-1)) if terminated else rows
        parts = jax.tree.leaves(rows.views.observation)
        for i, part in enumerate(parts):
            arrays[f"observations_{k}" + f"_{i}" * (len(parts) > 1)] = _two_axes(part)
        arrays[f"actions_{k}"] = _two_axes(*jax.tree.leaves(rows.actions))
        arrays[f"rewards_{k}"] = _two_axes(rows.rewards)
        arrays[f"terminated_{k}"] = terminated
    return arrays


def _checksum(file: Any, arrays: dict[str, Any]) -> int:
    return checksums.of_json([file.attrs.get(SPEC_ATTRIBUTE), checksums.of_arrays(arrays)])


def _two_axes(table: np.ndarray) -> np.ndarray:
    return hdf5.storable(table[:, None] if table.ndim == 1 else table)


def _array(file: Any, name: str, budget: Budget) -> np.ndarray:
    array = hdf5.member(file, name)
    hdf5.claim(array, budget)
    if array.shape and array.dtype.hasobject:  # Its items could be of any size.
        raise ValueError(f"{name}: expected an array of numbers, got items of variable length")
    return np.asarray(array[()])


def _read_dump(file: Any, budget: Budget) -> Episodes:
    if (version := _array(file, "version", budget).astype(str).tolist()) != VERSION:
        raise ValueError(f"it has d3rlpy's format version {version}, and only {VERSION} is read")
    arrays = {}

    def array(name: str) -> np.ndarray:
        arrays[name] = _array(file, name, budget)
        return arrays[name]

    count = array("num_episodes").tolist()
    if not (isinstance(count, int) and count > 0):
        raise ValueError(f"num_episodes must be at least 1, got {count}")
    if f"rewards_{count}" in file:
        raise ValueError(f"num_episodes is {count}, but it holds more")

    parts: list[Rows] = []
    for k in range(count):
        parts.append(_read_episode(file, k, array))
        if (found := _row_shapes(parts[k])) != (expected := _row_shapes(parts[0])):
            raise ValueError(f"episode {k} has rows of {found}, and episode 0 of {expected}")
    terminated = np.array([array(f"terminated_{k}") for k in range(count)])
    if terminated.shape != (count,) or not np.isin(terminated, (0, 1)).all():
        raise ValueError("each episode's `terminated` must be one flag")
    if checksums.ATTRIBUTE in file.attrs:
        checksums.verify(file, _checksum(file, arrays), "its arrays and spec")

    rows = jax.tree.map(lambda *tables: np.concatenate(tables), *parts)
    ends = np.cumsum([len(part.rewards) for part in parts]) - 1
    terminals, timeouts = np.zeros((2, len(rows.rewards)), bool)
    terminals[ends], timeouts[ends] = terminated, np.logical_not(terminated)
    return cut_arrays(rows, terminals, timeouts)


def _read_episode(file: Any, k: int, array: Callable[[str], np.ndarray]) -> Rows:
    names: Any = f"observations_{k}"
    if names not in file and f"{names}_0" in file:
        numbered = (f"observations_{k}_{i}" for i in itertools.count())
        names = tuple(itertools.takewhile(file.__contains__, numbered))
    names = Rows(View(names), f"actions_{k}", f"rewards_{k}")
    rows = jax.tree.map(array, names)
    lengths = [table.shape[:1] for table in jax.tree.leaves(rows)]
    if len(set(lengths)) > 1 or lengths[0] in ((), (0,)):
        shapes = (f"{name} {file[name].shape}" for name in jax.tree.leaves(names))
        raise ValueError(f"these must have one length, of at least 1: {', '.join(shapes)}")
    return rows


def _row_shapes(rows: Rows) -> list[tuple[int, ...]]:
    return [table.shape[1:] for table in jax.tree.leaves(rows)]


def _read_flat(file: Any, budget: Budget) -> Episodes:
    required = "observations", "actions", "rewards", "terminals"
    optional = "timeouts", "episode_terminals", "next_observations"
    arrays = {
        name: _array(file, name, budget)
        for name in (*required, *(name for name in optional if name in file))
    }
    flat.check_lengths(arrays)
    if "timeouts" in arrays:
        terminals, timeouts = (
            flags(name, arrays[name], None) for name in ("terminals", "timeouts")
        )
        if (both := terminals & timeouts).any():
            raise ValueError(
                f"row {both.argmax()} is both a terminal and a timeout, which d3rlpy forbids; "
                "Dataset.from_arrays takes such a row for a terminal"
            )
    return flat.cut(arrays)
