"""Looking over an array in an HDF5 file before reading it."""

import math
from typing import Any

import numpy as np

from jaxenv.data.formats.guards import Budget
from jaxenv.specs import EnvSpec
from jaxenv.specs.leaves import Leaf

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SUFFIXES = ".h5", ".hdf5"


def member(group: Any, name: str) -> Any:
    """Return a group's member, refusing a link, which could lead to any other file."""
    link = group.get(name, getlink=True)
    if link is None:
        raise ValueError(f"{_path(group, name)} is missing")
    if type(link).__name__ != "HardLink":
        raise ValueError(f"{_path(group, name)} is a link, and links are not followed")
    return group[name]


def claim(array: Any, budget: Budget) -> None:
    """Count an array against the budget, and see that the file itself holds all of it."""
    name = array.name.lstrip("/")
    if getattr(array, "shape", None) is None:
        raise ValueError(f"{name} is not an array")
    size = math.prod(array.shape) * array.dtype.itemsize
    budget.claim(size, name)
    if array.external or array.is_virtual:
        raise ValueError(f"{name} is stored in other files, which are not followed")
    # HDF5 would fill in zeros for whatever an interrupted writer left out.
    if array.chunks is None:
        written = array.id.get_storage_size() > 0
    else:
        grid = (-(-side // chunk) for side, chunk in zip(array.shape, array.chunks, strict=True))
        written = array.id.get_num_chunks() >= math.prod(grid)
    if size and not written:
        raise ValueError(f"{name} was not written in full")


def check_rewards(spec: EnvSpec, format: str) -> None:
    if not isinstance(spec.reward, Leaf):
        raise ValueError(
            f"{format} holds one array of rewards, not {spec.reward}; "
            "add the parts up, or stack them along an axis"
        )


def storable(table: np.ndarray) -> np.ndarray:
    """Return the table in a dtype that other programs know: float32 for bfloat16 and its kin."""
    return table.astype(storable_dtype(table.dtype), copy=False)


def storable_dtype(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isbuiltin == 1 else np.dtype(np.float32)


def _path(group: Any, name: str) -> str:
    return f"{group.name}/{name}".lstrip("/")
