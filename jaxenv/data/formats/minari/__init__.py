"""Minari datasets, which Minari itself reads for us.

Action masks, players, deaths, global states and a policy's extras go in each episode's infos. What
else Minari cannot say goes in one entry of its metadata, as docs/reference/file-formats.md says.
"""

from pathlib import Path
from types import ModuleType

from jaxenv.core.errors import require

METADATA, HDF5_FILE = "metadata.json", "main_data.hdf5"
NOTES_KEY, NOTES_VERSIONS = "jaxenv", (1, 2, 3)


def data_folder(path: Path) -> Path | None:
    """Return the folder with a dataset's files, given the dataset, that folder or a file in it."""
    folders = [path.parent] if path.name in (METADATA, HDF5_FILE) else [path / "data", path]
    return next(filter(_holds_dataset, folders), None)


def _holds_dataset(folder: Path) -> bool:
    if (folder / METADATA).is_file():
        return True
    if not (folder / HDF5_FILE).is_file():
        return False
    # Minari 0.4 wrote this file alone. A d3rlpy file might have the same name.
    with require("h5py", "minari").File(folder / HDF5_FILE, "r") as file:
        return "observations" not in file and "num_episodes" not in file


def module(name: str) -> ModuleType:
    """Return `reading` or `writing`, which import the extra's libraries."""
    for library in "minari", "h5py":
        require(library, "minari")
    return require(f"{__name__}.{name}", "minari")
