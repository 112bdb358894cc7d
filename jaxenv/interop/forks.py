"""JAX in the worker processes that other libraries start, one for each env.

It waits for ever in a process forked from one that has run it, as its threads stay behind. And
wherever it starts, it claims 75% of a GPU's memory, so a second worker would find none.
"""

import multiprocessing
import os

_importer = os.getpid()
_user: int | None = None


def is_forked() -> bool:
    return os.getpid() != _importer


def claim_jax() -> bool:
    """Note that an adapter runs JAX in this process, unless one did before it was forked."""
    global _user
    _user = _user or os.getpid()
    return _user == os.getpid()


def require_working_jax() -> None:
    if not claim_jax():
        raise RuntimeError(
            "this process was forked after JAX had started, so JAX would hang in it; start workers "
            'with the "spawn" context, or use to_gymnasium_vector, which needs none'
        )


def _take_gpu_memory_only_as_needed() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


# JAX reads this as it starts, which may be before an adapter is made. A spawned worker has its name
# while it still imports the main script, and its `parent_process` only later.
if multiprocessing.current_process().name != "MainProcess":
    _take_gpu_memory_only_as_needed()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_take_gpu_memory_only_as_needed)
