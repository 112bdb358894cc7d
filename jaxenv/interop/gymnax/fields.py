"""Reading and changing the params of a gymnax-style env: a dataclass, a named tuple or a dict."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

# What packages call a limit that counts steps. A "time_limit" may be in seconds.
_LIMITS = (
    "max_steps_in_episode",
    "max_timesteps",
    "max_steps",
    "max_episode_steps",
    "max_episode_length",
    "episode_length",
)


def values(params: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(params):
        return {f.name: getattr(params, f.name) for f in dataclasses.fields(params) if f.init}
    if hasattr(params, "_asdict"):
        return params._asdict()
    if params is None or isinstance(params, Mapping):
        return dict(params or {})
    raise TypeError(
        f"params must be a dataclass, a named tuple or a dict, got a {type(params).__name__}"
    )


def changed(params: Any, changes: dict[str, Any]) -> Any:
    if dataclasses.is_dataclass(params):
        return dataclasses.replace(params, **changes)  # type: ignore[type-var]
    return None if params is None else type(params)(**values(params) | changes)


def limit_name(params: Any) -> str | None:
    return next((name for name in _LIMITS if name in values(params)), None)


def limit(params: Any) -> int | None:
    """Return the time limit, unless there is none, or it is one that an int32 cannot count to."""
    steps = values(params).get(limit_name(params) or "")
    return math.ceil(steps) if steps is not None and 0 < steps < 2**31 - 1 else None


def with_limit(params: Any, steps: Any) -> Any:
    if (name := limit_name(params)) is None or steps is None:
        return params
    is_float = isinstance(values(params)[name], float)
    return changed(params, {name: steps * 1.0 if is_float else steps})


def can_be_traced(params: Any, name: str) -> bool:
    """Return whether a field holds floats or arrays, and not sizes, switches or names."""
    if dataclasses.is_dataclass(params):
        marks = {field.name: field.metadata for field in dataclasses.fields(params)}[name]
        if marks.get("static") or not marks.get("pytree_node", True):
            return False
    value = values(params)[name]
    leaves = jax.tree.leaves(value)
    if jax.tree_util.all_leaves([value]):
        return isinstance(value, float) or np.ndim(value) > 0
    only_floats = isinstance(value, tuple | list) and all(isinstance(x, float) for x in leaves)
    return only_floats or any(isinstance(leaf, np.ndarray | jax.Array) for leaf in leaves)
