"""What suits the platform that JAX runs on by default. None of it changes a result."""

from typing import NamedTuple

import jax


class Tuning(NamedTuple):
    """How to loop.

    Attributes:
        branches_are_cheap: Whether skipping a little work repays the test for it.
        unroll: How many steps of a rollout share one pass of its loop.
    """

    branches_are_cheap: bool
    unroll: int


# A GPU's loops and branches are driven from the host, which waits for each test.
_TUNINGS = {"cpu": Tuning(True, 1), "gpu": Tuning(False, 2)}


def tuning() -> Tuning:
    return _TUNINGS.get(jax.default_backend(), Tuning(False, 1))
