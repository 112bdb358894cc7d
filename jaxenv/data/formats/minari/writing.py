"""Saving episodes as a Minari dataset, whole or not at all."""

import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import jax
import numpy as np
from minari import __version__ as minari_version
from minari.serialization import serialize_space

from jaxenv import specs
from jaxenv.core.files import PARTIAL_PREFIX, staging_folder, write_synced
from jaxenv.core.timestep import view_spec
from jaxenv.data.columns import extras_spec
from jaxenv.data.episodes import Episodes
from jaxenv.data.formats import checksums, hdf5, minari
from jaxenv.data.formats.minari import infos, layout, spaces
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
    check_destination(episodes.spec, path, overwrite)
    metadata = _metadata(episodes, path)
    content = _hdf5_content(episodes, metadata)
    metadata["dataset_size"] = round(len(content) / 1e6, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with staging_folder(path, path if path.exists() else path.parent) as folder:
        new = folder / "new" / "data"
        write_synced(new / minari.HDF5_FILE, content)
        write_synced(new / minari.METADATA, json.dumps(metadata).encode())
        check_destination(episodes.spec, path, overwrite)
        if path.exists():
            _swap_in(new, path / "data", folder / "old")
        else:
            new.parent.rename(path)


def _metadata(episodes: Episodes, path: Path) -> dict[str, Any]:
    return {
        "total_episodes": len(episodes.lengths),
        "total_steps": int(episodes.lengths.sum()),
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "observation_space": serialize_space(spaces.space_of(episodes.spec.observation)),
        "action_space": serialize_space(spaces.space_of(episodes.spec.action)),
        "dataset_id": _dataset_id(path),
        "minari_version": minari_version,
        minari.NOTES_KEY: _notes(episodes),
    }


def _hdf5_content(episodes: Episodes, metadata: dict[str, Any]) -> bytes:
    """Minari's own writer needs a file on the disk, and HDF5 crashes when that is full."""
    content = io.BytesIO()
    with h5py.File(content, "w", track_order=True) as file:
        file.attrs[checksums.ATTRIBUTE] = layout.metadata_checksum(metadata)
        for number, episode in enumerate(_stored_episodes(episodes)):
            group = file.create_group(f"episode_{number}")
            group.attrs.update(id=number, total_steps=len(episode["rewards"]))
            group.attrs[checksums.ATTRIBUTE] = layout.episode_checksum(episode, number)
            for name, array in layout.members(episode, group.name):
                if array is None:
                    file.create_group(name)
                else:
                    file[name] = array
    return content.getvalue()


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


def _stored_episodes(episodes: Episodes) -> Iterator[dict[str, Any]]:
    spec = episodes.spec
    observation, action = spaces.storable_spec(spec.observation), spaces.storable_spec(spec.action)
    for rows, terminated, truncated in episodes.each():
        steps = rows.at(slice(-1))
        is_last = np.arange(len(steps.rewards)) == len(steps.rewards) - 1
        yield {
            "observations": spaces.to_minari(spec.observation, observation, rows.views.observation),
            "actions": spaces.to_minari(spec.action, action, steps.actions),
            "rewards": hdf5.storable(steps.rewards),
            "terminations": is_last & terminated,
            # Minari's own collector calls an unfinished episode truncated, too.
            "truncations": is_last & (truncated or not terminated),
            "infos": infos.to_infos(rows),
        }


def _notes(episodes: Episodes) -> dict[str, Any]:
    finals = episodes.rows.at(episodes.starts + episodes.lengths)
    tables = [hdf5.storable(table) for table in jax.tree.leaves((finals.actions, finals.rewards))]
    recorded = np.any([table.any(axis=tuple(range(1, table.ndim))) for table in tables], axis=0)
    notes = {
        # The oldest that will do, so that older releases open what they can.
        "version": 2 if view_spec(episodes.spec).extras() else 1,
        "spec": specs.to_json(episodes.spec),
        "unfinished": np.flatnonzero(~episodes.terminated & ~episodes.truncated).tolist(),
        "final_steps": {
            str(number): [table[number].tolist() for table in tables]
            for number in np.flatnonzero(recorded)
        },
    }
    if episodes.rows.extras is None:
        return notes
    return notes | {"version": 3, "extras": specs.to_json(extras_spec(episodes.rows.extras, 1))}
