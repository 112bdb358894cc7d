"""JAX waits for ever in a process forked from one that has run it, as its threads stay behind."""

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
