"""Telling a termination on the last allowed step from a mere timeout, which EnvPool does not."""

from collections.abc import Callable
from typing import Any

# The families in which the limit does nothing but end an episode. MiniGrid's sets the reward too.
_PLAIN_LIMITS = (
    "envpool.box2d.",
    "envpool.classic_control.",
    "envpool.mujoco.mujoco_gym_",
    "envpool.toy_text.",
)


def keep_last_terminations(pool: Any, limit: int | None) -> Callable[[], None]:
    """Mend a bare pool's flags, and return a function that undoes this.

    Its methods are replaced in place, so that the user's wrappers and pictures follow the change.
    """
    is_mended = "step" in vars(pool)
    methods = {} if limit is None or is_mended else _mended_methods(pool, limit)
    vars(pool).update(methods)

    def restore() -> None:
        while methods:
            delattr(pool, methods.popitem()[0])

    return restore


def _mended_methods(pool: Any, limit: int) -> dict[str, Any]:
    if any(cls.__module__.startswith(_PLAIN_LIMITS) for cls in type(pool).__mro__):
        return _with_a_step_to_spare(pool, limit)
    own_step = pool.step

    def step(*arguments: Any, **options: Any) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = own_step(*arguments, **options)
        if "terminated" in info:  # As in Atari.
            terminated = terminated | (truncated & (info["terminated"] != 0))
        return observation, reward, terminated, truncated, info

    return {"step": step}


def _with_a_step_to_spare(pool: Any, limit: int) -> dict[str, Any]:
    """Return the methods of a copy whose own limit is never reached, so that every end is real."""
    config = pool.spec.config._replace(max_episode_steps=limit + 1)
    copy = type(pool)(type(pool.spec)(config))
    vars(copy).update(vars(pool) | vars(copy))

    def step(*arguments: Any, **options: Any) -> tuple[Any, ...]:
        observation, reward, terminated, _, info = copy.step(*arguments, **options)
        return observation, reward, terminated, info["elapsed_step"] >= limit, info

    return {"step": step, "reset": copy.reset, "render": copy.render, "close": copy.close}
