"""Refusing at once what no memory here could hold.

Linux grants memory that it does not have, and kills the process once too much of it is in use.
"""

import math
from typing import Any

import jax
import psutil


def size_in_bytes(tree: Any) -> int:
    """Return the size of a tree of arrays, or of one value of a spec."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def check_fits_host(size: int, what: str) -> None:
    _check(size, psutil.virtual_memory().total, what)


def check_fits_devices(size: int, what: str) -> None:
    """Raise `ValueError` if all the devices together are too small. A CPU's are its host's."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    on_hosts = psutil.virtual_memory().total * jax.process_count()
    _check(size, limit * jax.device_count() or on_hosts, what)


def _check(size: int, capacity: int, what: str) -> None:
    if size > capacity:
        raise ValueError(
            f"not enough memory: {what} would take over {size / 1e9:,.1f} GB, and there are "
            f"{capacity / 1e9:,.1f} GB; ask for fewer"
        )
