"""What the processes of a run over several hosts do together. For a lone one, it is nothing."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_alone() -> bool:
    return jax.process_count() == 1


def is_leader() -> bool:
    """Return whether this is the one process that writes and reports."""
    return jax.process_index() == 0


def leaders(number: int) -> int:
    """Return the number that the leader passes, once every process has got this far."""
    return number if is_alone() else int(multihost_utils.broadcast_one_to_all(np.int32(number)))


def gathered(tree: Any) -> Any:
    """Return arrays whole, in NumPy, whichever hosts hold their parts. Every process must call."""
    return (
        jax.device_get(tree) if is_alone() else multihost_utils.process_allgather(tree, tiled=True)
    )
