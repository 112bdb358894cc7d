"""`load`: telling the formats apart, and opening any of them."""

from pathlib import Path
from typing import Literal

from jaxenv.core.files import PathLike, local_path
from jaxenv.data.columns import check_unbatched
from jaxenv.data.dataset import Dataset, from_episodes
from jaxenv.data.formats import d3rlpy, hdf5, minari, npz
from jaxenv.data.formats.guards import MAX_BYTES, Budget, blamed_on
from jaxenv.data.formats.unity import demos
from jaxenv.data.matching import conformed
from jaxenv.specs import EnvSpec


def load(
    path: PathLike,
    *,
    spec: EnvSpec | None = None,
    max_bytes: int = MAX_BYTES,
    generation: Literal["A", "B", "C"] | None = None,
    channels: Literal["first", "last"] | None = None,
) -> Dataset:
    """Open a Minari folder, a d3rlpy or D4RL HDF5 file, an .npz file, or Unity's .demo files.

    A file that is cut short, foreign or inconsistent raises `ValueError`.

    Args:
        path: The file or folder.
        spec: An env's spec, to give the data its trees, shapes and dtypes. Parts pair up in tree
            order and axes of length 1 may come and go; the error names each part that cannot fit.
        max_bytes: Refuse, before allocating it, data that claims to be larger; 4 GiB by default.
        generation: For Unity: how records line up, where a file does not show it.
        channels: For Unity: where a picture's channel axis is, where a file does not show it.
    """
    path, budget = local_path(path), Budget(max_bytes)
    if spec is not None:
        check_unbatched(spec)
    format = format_of(path)
    if format != "unity" and (generation or channels):
        raise ValueError(f"{path}: `generation` and `channels` are only for Unity demonstrations")
    with blamed_on(path):
        if format == "unity":
            episodes = demos.read(path, budget, generation, channels, spec)
        elif format == "minari":
            episodes = minari.module("reading").read(minari.data_folder(path), budget, spec)
        elif format == "npz":
            episodes = npz.read(path, budget, spec)
        else:
            episodes = d3rlpy.read(path, budget)
        return from_episodes(episodes if spec is None else conformed(episodes, spec))


def format_of(path: Path) -> str:
    """Return "minari", "d3rlpy", "npz" or "unity"."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    with blamed_on(path):
        if minari.data_folder(path):
            return "minari"
    if path.is_dir():
        if demos.files_in(path):
            return "unity"
        raise ValueError(
            f"{path}: it holds neither Minari's data/metadata.json or data/main_data.hdf5, "
            "nor .demo files"
        )
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise ValueError(f"{path}: the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise ValueError(f"{path}: this is a Git LFS pointer; fetch the data with git lfs pull")
    if start.startswith(npz.SIGNATURE):
        return "npz"
    if start.startswith(hdf5.SIGNATURE) or path.suffix.lower() in hdf5.SUFFIXES:
        return "d3rlpy"
    if path.suffix.lower() == npz.SUFFIX:
        return "npz"
    if path.suffix.lower() == demos.SUFFIX:
        return "unity"
    raise ValueError(
        f"{path}: this is not an HDF5 file, a .demo file or a Minari folder, nor an .npz file"
    )
