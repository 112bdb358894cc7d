"""Checksums of what a file means, and not of its bytes, so that it may be saved again by others."""

import json
import zlib
from typing import Any

import numpy as np

ATTRIBUTE = "jaxenv_crc32"


def of_json(value: Any) -> int:
    """Return one that ignores spacing, the order of keys, and whether 1.0 is written as 1."""

    def number(text: str) -> float:
        return int(found) if (found := float(text)).is_integer() else found

    plain = json.loads(json.dumps(value), parse_float=number)
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def of_arrays(arrays: dict[str, Any]) -> int:
    """Return one of the arrays' names, dtypes, shapes and values, in any order."""
    return of_json(
        {
            name: [array.dtype.str, array.shape, zlib.crc32(np.ascontiguousarray(array).data)]
            for name, array in zip(arrays, map(np.asarray, arrays.values()), strict=True)
        }
    )


def verify(node: Any, found: int, what: str) -> None:
    """Raise unless an HDF5 group's attribute is the checksum that was `found` for it."""
    if not np.array_equal(node.attrs[ATTRIBUTE], found):
        raise ValueError(
            f"the checksum of {what} fails, so it is damaged; if you changed it on purpose, "
            f"delete the {ATTRIBUTE} attribute of the HDF5 group {node.name}"
        )
