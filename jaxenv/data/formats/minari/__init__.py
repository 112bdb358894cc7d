"""Minari datasets, read and written by Minari itself.

Action masks go in each episode's infos, as Gymnasium's envs give them. What else Minari cannot say
goes in one entry of its metadata, which docs/data.md describes.
"""

from pathlib import Path
from types import ModuleType

from jaxenv.core.extras import require

METADATA, HDF5_FILE = "metadata.json", "main_data.hdf5"
MASK_KEY = "action_mask"
NOTES_KEY, NOTES_VERSION = "jaxenv", 1


def data_folder(path: Path) -> Path | None:
    """Return the folder with a dataset's files, given the dataset, that folder or a file in it."""
    folders = [path.parent] if path.name in (METADATA, HDF5_FILE) else [path / "data", path]
    return next((folder for folder in folders if (folder / METADATA).is_file()), None)


def module(name: str) -> ModuleType:
    """Return `reading` or `writing`, which import the extra's libraries."""
    for library in "minari", "h5py":
        require(library, "minari")
    return require(f"{__name__}.{name}", "minari")
