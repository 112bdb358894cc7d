"""Saving episodes as a Minari dataset, whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from minari import __version__ as minari_version
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from jaxenv import specs
from jaxenv.core.files import PARTIAL_PREFIX
from jaxenv.core.views import view_spec
from jaxenv.data.episodes import Episodes
from jaxenv.data.formats import hdf5, minari
from jaxenv.data.formats.minari import infos, spaces
from jaxenv.specs import EnvSpec


def check_destination(spec: EnvSpec, path: Path, overwrite: bool) -> None:
    """Raise whatever `write` would, short of a full disk."""
    hdf5.check_rewards(spec, "Minari")
    if any((path / "data" / name).is_file() for name in (minari.METADATA, minari.HDF5_FILE)):
        if not overwrite:
            raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it")
    elif path.exists() and (not path.is_dir() or not all(map(_is_partial, path.iterdir()))):
        raise FileExistsError(f"{path} exists, and is not a Minari dataset; choose another name")


def write(episodes: Episodes, path: Path, overwrite: bool) -> None:
    spec = episodes.spec
    check_destination(spec, path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Minari cannot measure a dataset at a relative path.
    beside = (path if path.exists() else path.parent).absolute()
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=beside) as folder:
        new, old = Path(folder, "new", "data"), Path(folder, "old")
        new.parent.mkdir()
        storage = MinariStorage.new(
            new,
            spaces.space_of(spec.observation),
            spaces.space_of(spec.action),
            jpeg_encoding=False,
        )
        storage.update_episodes(_buffers(episodes))
        storage.update_metadata(
            {
                "dataset_id": _dataset_id(path),
                "minari_version": minari_version,
                minari.NOTES_KEY: _notes(episodes),
            }
        )
        for name in minari.METADATA, minari.HDF5_FILE:
            with (new / name).open("ab") as file:
                os.fsync(file.fileno())
        check_destination(spec, path, overwrite)
        if path.exists():
            _swap_in(new, path / "data", old)
        else:
            new.parent.rename(path)


def _is_partial(path: Path) -> bool:
    return path.name.startswith(PARTIAL_PREFIX)


def _swap_in(new: Path, target: Path, old: Path) -> None:
    try:
        if target.exists():
            target.rename(old)
        new.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise


def _dataset_id(path: Path) -> str:
    """Return the id by which Minari knows a folder under its root, or else one from the name."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    path = path.resolve()
    name = path.relative_to(root).as_posix() if root in path.parents else path.name
    name = re.sub(r"[^-\w/]", "_", name)
    return name if re.search(r".-v\d+$", name) else f"{name}-v0"


def _buffers(episodes: Episodes) -> Iterator[EpisodeBuffer]:
    spec = episodes.spec
    observation, action = spaces.storable_spec(spec.observation), spaces.storable_spec(spec.action)
    for rows, terminated, truncated in episodes.each():
        steps = rows.at(slice(-1))
        is_last = np.arange(len(steps.rewards)) == len(steps.rewards) - 1
        yield EpisodeBuffer(
            observations=spaces.to_minari(spec.observation, observation, rows.views.observation),
            actions=spaces.to_minari(spec.action, action, steps.actions),
            rewards=hdf5.storable(steps.rewards),
            terminations=is_last & terminated,
            # Minari's own collector calls an unfinished episode truncated, too.
            truncations=is_last & (truncated or not terminated),
            infos=infos.to_infos(rows.views),
        )


def _notes(episodes: Episodes) -> dict[str, Any]:
    finals = episodes.rows.at(episodes.starts + episodes.lengths)
    tables = [hdf5.storable(table) for table in jax.tree.leaves((finals.actions, finals.rewards))]
    recorded = np.any([table.any(axis=tuple(range(1, table.ndim))) for table in tables], axis=0)
    return {
        # The oldest that will do, so that older releases open what they can.
        "version": 2 if view_spec(episodes.spec).extras() else 1,
        "spec": specs.to_json(episodes.spec),
        "unfinished": np.flatnonzero(~episodes.terminated & ~episodes.truncated).tolist(),
        "final_steps": {
            str(number): [table[number].tolist() for table in tables]
            for number in np.flatnonzero(recorded)
        },
    }
