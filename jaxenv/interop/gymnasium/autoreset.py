"""Finding out when a vector env really restarts its lanes."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import (
    AsyncVectorEnv,
    AutoresetMode,
    VectorEnv,
    VectorObservationWrapper,
    VectorWrapper,
)

AnyVectorEnv: TypeAlias = VectorEnv[Any, Any, Any]


def known_mode(env: AnyVectorEnv) -> AutoresetMode | None:
    """Return the mode, unless all that tells it is metadata, which other envs may have rewritten.

    Gymnasium 1.3 keeps a vector env's mode in the metadata of its lanes' class.
    """
    for wrapper in _wrappers(env):
        own = wrapper.metadata.get("autoreset_mode")
        if own is not None and own != wrapper.env.metadata.get("autoreset_mode"):
            return None  # It may restart lanes itself, or have copied the metadata long ago.
    mode = getattr(env.unwrapped, "autoreset_mode", None)
    return None if mode is None else AutoresetMode(mode)


def declared_mode(env: AnyVectorEnv) -> AutoresetMode:
    return AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def require_wrapped_endings(env: AnyVectorEnv) -> None:
    """Refuse a same-step env under a wrapper that changes every observation but the last."""
    for wrapper in _wrappers(env):
        knows = getattr(wrapper, "autoreset_mode", None) is AutoresetMode.SAME_STEP
        if isinstance(wrapper, VectorObservationWrapper) and not knows:
            raise ValueError(
                f"{env.unwrapped} restarts lanes in the same step, so {type(wrapper).__name__} "
                "would miss each episode's last observation; wrap each lane's env instead"
            )


def cancel_restarts(env: AnyVectorEnv, done: np.ndarray) -> None:
    """Keep a finished lane from restarting again, in place of its first step after a reset.

    Only a worker without shared memory would, so it is given that dummy step now.
    """
    base = env.unwrapped
    if not isinstance(base, AsyncVectorEnv) or base.shared_memory:
        return
    if base.autoreset_mode is AutoresetMode.NEXT_STEP:
        for lane in np.flatnonzero(done):
            base.parent_pipes[lane].send(("step", None))
        lanes = zip(base.parent_pipes, done, strict=True)
        base._raise_if_errors([pipe.recv()[1] if asked else True for pipe, asked in lanes])


def _wrappers(env: AnyVectorEnv) -> Iterator[VectorWrapper]:
    while isinstance(env, VectorWrapper):
        yield env
        env = env.env
