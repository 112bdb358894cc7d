"""Orbax checkpoints, each a folder that is named for the number of updates made.

A checkpoint holds named groups of named arrays, so that it can be read with no class of ours.
"""

import tempfile
import urllib.parse
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxenv.core.files import PARTIAL_PREFIX

Arrays: TypeAlias = dict[str, np.ndarray]

FOLDER = "checkpoints"
# The one before the newest stays, as another process may be reading it.
_KEPT = 2


def named(tree: Any) -> Arrays:
    """Return a tree's arrays by their paths. Orbax cannot store an empty one."""
    return {
        _name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size
    }


def filled(like: Any, arrays: Arrays) -> Any:
    """Undo `named` for a tree with the shapes of `like`, or raise `ValueError`."""

    def stored(path: Any, leaf: Any) -> np.ndarray:
        if not leaf.size:
            return np.zeros(leaf.shape, leaf.dtype)
        found = arrays.get(_name(path))
        if found is None or found.shape != leaf.shape:
            shape = "no such array" if found is None else f"shape {found.shape}"
            raise ValueError(f"{_name(path)} needs shape {leaf.shape}; the checkpoint has {shape}")
        return found.astype(leaf.dtype)

    if extra := arrays.keys() - {_name(path) for path, _ in jax.tree.leaves_with_path(like)}:
        raise ValueError(f"nothing has a place for the checkpoint's {min(extra)}")
    return jax.tree.map_with_path(stored, like)


def newest(run_folder: Path) -> int:
    """Return the updates behind the newest whole checkpoint, or 0 if there is none."""
    return max(_whole(run_folder), default=0)


def save(run_folder: Path, updates: int, groups: dict[str, Arrays]) -> None:
    """Write a checkpoint, which takes its name only once whole, and then remove stale ones."""
    folder = run_folder.resolve() / FOLDER
    folder.mkdir(exist_ok=True)
    # How Orbax marks a checkpoint as whole depends on its version and on the file system.
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder.parent) as partial:
        new = Path(partial, "new")
        _checkpointer().save(new, groups)
        new.rename(folder / str(updates))
        for stale in map(str, _whole(run_folder)[:-_KEPT]):
            (folder / stale).rename(Path(partial, stale))


def load(run_folder: Path, updates: int) -> dict[str, Arrays]:
    path = run_folder.resolve() / FOLDER / str(updates)
    try:
        return _checkpointer().restore(path)
    except Exception as error:  # Orbax passes on a failed read as a bare Exception.
        raise ValueError(f"the checkpoint {path} is damaged: {str(error)[:200]}") from error


def _whole(run_folder: Path) -> list[int]:
    return sorted(
        int(path.name) for path in run_folder.glob(f"{FOLDER}/*") if path.name.isdecimal()
    )


def _name(path: Any) -> str:
    steps = (jax.tree_util.keystr((step,), simple=True) for step in path)
    return ".".join(urllib.parse.quote(step, safe="").replace(".", "%2E") for step in steps)


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # It takes a second, which a run with no folder is spared.

    # Only whole arrays reach here, so Orbax has no need to wait for other processes.
    own = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)
