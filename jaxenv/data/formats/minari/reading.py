"""Opening a Minari dataset, with its claims checked first."""

import contextlib
import io
import math
from collections.abc import Generator
from pathlib import Path
from typing import Any

import h5py
import jax
import numpy as np
from minari.dataset.minari_storage import MinariStorage, is_image_space
from minari.serialization import deserialize_space
from PIL import Image

from jaxenv import specs
from jaxenv.core.timestep import View
from jaxenv.data.columns import column
from jaxenv.data.episodes import Episode, Episodes, Rows, joined, with_blank_row
from jaxenv.data.formats import checksums, hdf5, minari
from jaxenv.data.formats.guards import Budget, blamed_on
from jaxenv.data.formats.minari import infos, layout, spaces
from jaxenv.specs import EnvSpec
from jaxenv.specs.leaves import Spec
from jaxenv.specs.trees import leaves

_MAX_DEPTH = 64


def read(folder: Path, budget: Budget, wanted: EnvSpec | None) -> Episodes:
    source = minari.METADATA if (folder / minari.METADATA).is_file() else minari.HDF5_FILE
    with blamed_on(source):
        metadata = _metadata(folder / source, budget)
        count, steps = (_total(metadata, name) for name in ("total_episodes", "total_steps"))
        storage = _storage(folder, metadata, wanted)
        notes = metadata.get(minari.NOTES_KEY)
        if notes and notes["version"] not in minari.NOTES_VERSIONS:
            raise ValueError(
                f"its jaxenv entry has version {notes['version']!r}, "
                f"and this jaxenv reads up to version {minari.NOTES_VERSIONS[-1]}; upgrade jaxenv"
            )
        spec = specs.from_json(notes["spec"]) if notes else _spec(storage)
        extras = specs.from_json(notes["extras"]) if notes and "extras" in notes else None

    if storage.FORMAT == "hdf5":
        with blamed_on(minari.HDF5_FILE):
            _claim_every_array(storage, count, source, budget)
    else:
        row_bytes = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in leaves(spec))
        budget.claim((steps + count) * row_bytes, f"{steps:,} steps")
        if not (folder / str(count - 1)).is_dir():
            raise ValueError(f"episode {count - 1} is missing")

    episodes = []
    # A kept error would keep the file open, and so bar its repair.
    with contextlib.closing(_verified_episodes(storage, metadata, count)) as each_stored:
        for number, stored in enumerate(each_stored):
            with blamed_on(f"episode {number}"):
                episodes.append(_episode(stored, storage, spec, extras, is_ours=bool(notes)))
    result = joined(spec, episodes)
    if (found := (len(result.lengths), int(result.lengths.sum()))) != (count, steps):
        raise ValueError(f"{source} counts {count, steps} episodes and steps, not {found}")
    if notes:
        _apply(notes, result)
    return result


def _verified_episodes(storage: Any, metadata: Any, count: int) -> Generator[dict[str, Any]]:
    """Yield the episodes, having checked each, and the metadata, against any checksum of ours."""
    episodes = storage.get_episodes(range(count))
    if storage.FORMAT != "hdf5":
        yield from episodes
        return
    with contextlib.closing(episodes), h5py.File(storage.data_path / minari.HDF5_FILE, "r") as file:
        if checksums.ATTRIBUTE in file.attrs:
            checksums.verify(file, layout.metadata_checksum(metadata), minari.METADATA)
        for episode in episodes:
            number = episode.pop("id")
            if checksums.ATTRIBUTE in (group := file[f"episode_{number}"]).attrs:
                found = layout.episode_checksum(episode, number)
                checksums.verify(group, found, f"episode {number}")
            yield episode


def _metadata(path: Path, budget: Budget) -> Any:
    if path.name == minari.METADATA:
        budget.claim(path.stat().st_size, "its text")
        return MinariStorage.read_raw_metadata(path.parent)
    # Up to 0.4, the metadata were attributes of the HDF5 file.
    with h5py.File(path, "r") as file:
        if "total_episodes" not in file.attrs:
            raise ValueError(f"it has no metadata of its own, and {minari.METADATA} is missing")
        names = "total_episodes", "total_steps", *layout.SPACES
        found = {
            name: np.asarray(file.attrs[name]).tolist() for name in names if name in file.attrs
        }
    return found | {"data_format": "hdf5", "jpeg_encoding": False}


def _apply(notes: dict[str, Any], episodes: Episodes) -> None:
    episodes.truncated[notes["unfinished"]] = False
    final_rows = episodes.starts + episodes.lengths
    tables = jax.tree.leaves((episodes.rows.actions, episodes.rows.rewards))
    for number, values in notes["final_steps"].items():
        for table, value in zip(tables, values, strict=True):
            table[final_rows[int(number)]] = value


def _total(metadata: Any, name: str) -> int:
    total = metadata.get(name) if isinstance(metadata, dict) else None
    if type(total) is not int or total < 1:
        raise ValueError(f"{name} must be an integer of at least 1, got {total!r}")
    return total


def _storage(folder: Path, metadata: dict[str, Any], wanted: EnvSpec | None) -> Any:
    if all(name in metadata for name in layout.SPACES):
        if "jpeg_encoding" in metadata and (folder / minari.METADATA).is_file():
            return MinariStorage.read(folder)
        both = [deserialize_space(metadata[name]) for name in layout.SPACES]
    elif wanted is not None:
        both = [spaces.space_of(wanted.observation), spaces.space_of(wanted.action)]
    else:
        raise ValueError(
            "it names no spaces, and Minari would find them by running code that it names; "
            "pass the env's spec"
        )
    # Private to Minari, so only the datasets that need it depend on it.
    from minari.dataset._storages import get_minari_storage

    kind, is_jpeg = get_minari_storage(metadata["data_format"]), metadata.get("jpeg_encoding")
    if is_jpeg is None:
        is_jpeg = kind.FORMAT != "hdf5" or not _has_plain_pictures(folder, *both)
    return kind(folder, *both, is_jpeg)


def _has_plain_pictures(folder: Path, observation_space: Any, action_space: Any) -> bool:
    """Minari began to encode pictures some releases before its metadata began to say so."""

    def is_plain(node: Any, space: Any) -> bool:
        if is_image_space(space):
            return bool(node.shape[1:] == space.shape)
        parts = _parts(space)
        return any(is_plain(hdf5.member(node, name), parts[name]) for name in parts if name in node)

    with blamed_on(minari.HDF5_FILE), h5py.File(folder / minari.HDF5_FILE, "r") as file:
        by_name = {"observations": observation_space, "actions": action_space}
        return is_plain(hdf5.member(file, "episode_0"), by_name)


def _parts(space: Any) -> Any:
    """Return a space's parts, by the names of their HDF5 members."""
    return layout.children(space if isinstance(space, dict) else getattr(space, "spaces", {}))


def _spec(storage: Any) -> EnvSpec:
    return EnvSpec(
        spaces.numeric_spec(storage.observation_space, "observation"),
        spaces.numeric_spec(storage.action_space, "action"),
    )


def _claim_every_array(storage: Any, count: int, source: str, budget: Budget) -> None:
    """Claim every array that Minari will read, at the size that it will have when decoded."""

    seen: set[int] = set()

    def claim(node: Any, space: Any, depth: int) -> None:
        if not isinstance(node, h5py.Group):
            hdf5.claim(node, budget)
            if storage.jpeg_encoding and is_image_space(space):
                _claim_pictures(node, space.shape, budget)
            return
        if depth > _MAX_DEPTH:
            raise ValueError(f"its groups nest deeper than the limit of {_MAX_DEPTH} levels")
        if hash(node.id) in seen:
            raise ValueError(f"the group {node.name} is linked to twice")
        seen.add(hash(node.id))  # Not the id itself, which would keep the group open.
        parts = _parts(space)
        for name in node:
            claim(hdf5.member(node, name), parts.get(name), depth + 1)

    by_name = {"observations": storage.observation_space, "actions": storage.action_space}
    with h5py.File(storage.data_path / minari.HDF5_FILE, "r") as file:
        if len(file) != count:
            raise ValueError(f"it has {len(file)} episodes, and {source} counts {count}")
        for number in range(count):
            claim(hdf5.member(file, f"episode_{number}"), by_name, 0)


def _claim_pictures(files: Any, shape: tuple[int, ...], budget: Budget) -> None:
    budget.claim(len(files) * math.prod(shape), files.name)
    # Minari makes room for them all by the size of the first.
    if (size := Image.open(io.BytesIO(files[0]), formats=["JPEG"]).size[::-1]) != shape[:2]:
        raise ValueError(f"{files.name} has a picture of {size} for a space of {shape}")


def _episode(
    stored: dict[str, Any], storage: Any, spec: EnvSpec, extras: Spec, is_ours: bool
) -> Episode:
    observations = spaces.numeric_values(storage.observation_space, stored["observations"])
    actions = spaces.numeric_values(storage.action_space, stored["actions"])
    rewards = np.asarray(stored["rewards"])
    flags = [np.asarray(stored[name]) for name in ("terminations", "truncations")]
    steps = len(rewards)
    if any(flag.shape != (steps,) for flag in flags):
        raise ValueError(f"it has {steps} rewards, but flags of shapes {[f.shape for f in flags]}")
    if (early := np.logical_or(*flags)[:-1]).any():
        raise ValueError(f"it ends at step {early.argmax()}, but has {steps} steps")

    if is_ours:
        observations = spaces.from_minari(spec.observation, observations)
        actions = spaces.from_minari(spec.action, actions)
        beside = infos.from_infos(spec, extras, stored["infos"] or {}, steps + 1)
    else:
        rewards = rewards[:, 0] if rewards.shape[1:] == (1,) else rewards
        beside = infos.from_foreign_infos(spec, stored["infos"] or {}, steps + 1)
    noted = column(extras, beside.pop("extras", None), (steps + 1,), "extras")
    rows = Rows(
        View(observations, **beside), with_blank_row(actions), with_blank_row(rewards), noted
    )
    return Episode(rows, *(bool(flag[-1:].any()) for flag in flags))
