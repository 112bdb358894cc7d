"""Environments by id."""

from collections.abc import Callable
from typing import Any

from jaxenv.core.env import Env
from jaxenv.core.names import unknown

_factories: dict[str, Callable[..., Env]] = {}


def register(id: str, factory: Callable[..., Env]) -> None:
    """Make `factory`, usually an `Env` subclass, available to `make`. An id is taken only once."""
    if not isinstance(id, str) or not id or ":" in id:
        raise ValueError(f"an id must be a name without a colon, got {id!r}")
    if not callable(factory):
        raise TypeError(f"the factory of {id!r} must be an Env subclass or a function")
    if _factories.setdefault(id, factory) is not factory:
        raise ValueError(f"{id!r} is already registered; give the new task another version suffix")


def make(id: str, /, **params: Any) -> Env:
    """Return the environment registered as `id`, with `params` in place of its defaults."""
    if id not in _factories:
        raise ValueError(unknown("environment", str(id), _factories))
    env = _factories[id](**params)
    if not isinstance(env, Env):
        raise TypeError(f"the factory of {id!r} returned a {type(env).__name__}, not an Env")
    return env


def registered() -> list[str]:
    """Return the ids, sorted."""
    return sorted(_factories)
