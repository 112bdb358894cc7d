"""The built-in algorithms, their short names, and their presets for the built-in tasks."""

import inspect
import tomllib
from importlib import resources
from typing import Any

from jaxenv.core.errors import describe_unknown
from jaxenv.core.registry import import_object
from jaxenv.learn.algorithm import Algorithm
from jaxenv.learn.algorithms.ppo import PPO
from jaxenv.learn.algorithms.pqn import PQN
from jaxenv.learn.algorithms.sac import SAC

BUILT_IN: dict[str, type[Algorithm]] = {"ppo": PPO, "pqn": PQN, "sac": SAC}
DEFAULT = "ppo"
PRESETS = "default", "fast"


def find_algorithm(algorithm: Any) -> Any:
    """Return the class or the instance that a name stands for, or that was given."""
    if not isinstance(algorithm, str):
        kind = algorithm if isinstance(algorithm, type) else type(algorithm)
        if not issubclass(kind, Algorithm):
            raise TypeError(f"expected a learn.Algorithm or the name of one, got {algorithm!r}")
        return algorithm
    if ":" in algorithm:
        return import_object(algorithm.strip(), Algorithm)
    if (name := algorithm.strip().lower()) not in BUILT_IN:
        message = describe_unknown("algorithm", algorithm, BUILT_IN)
        raise ValueError(f"{message} (your own is package.module:Class)")
    return BUILT_IN[name]


def preset(id: str, /, algorithm: Any = DEFAULT, **changes: Any) -> Any:
    """Return an algorithm with its tuned settings for the task `id`, and then these `changes`.

    `algorithm` is "ppo", "pqn", "sac", "package.module:Class", or an `Algorithm`. A subclass of a
    built-in one has that one's presets, but for the fields that it declares itself. Any other task
    or class gets the defaults, and an instance keeps its settings.

    Examples:
        >>> ppo = learn.preset("CartPole-v1", steps=50_000)
        >>> ppo.steps, ppo.lanes
        (50000, 32)
    """
    found = find_algorithm(algorithm)
    if isinstance(found, Algorithm):
        return found.replace(**changes)
    tuned: dict[str, Any] = {}
    for name, base in BUILT_IN.items():
        if issubclass(found, base):
            tuned = _inherited(_read_preset(name, id), found, base)
    return found(**tuned | changes)


def fast_preset(id: str, /, algorithm: Any = None, **changes: Any) -> Any:
    """Return the algorithm and settings that reach a strong score on the task `id` soonest.

    `algorithm` may be a subclass of the one that it picks. A task for which nothing sooner is known
    gets what `preset` gives.
    """
    algorithm, settings = choose_fast(id, algorithm)
    return preset(id, DEFAULT if algorithm is None else algorithm, **settings | changes)


def choose_fast(id: str, algorithm: Any) -> tuple[Any, dict[str, Any]]:
    """Return the fast preset's algorithm, or the one given, and the changes to its own preset."""
    settings = _read_preset("fast", id)
    if (name := settings.pop("algorithm", None)) is None:
        return algorithm, {}
    found = find_algorithm(algorithm or name)
    if not (isinstance(found, type) and issubclass(found, BUILT_IN[name])):
        raise ValueError(
            f"the fast preset of {id} is for {name.upper()} and its subclasses; name such a class, "
            "or no algorithm"
        )
    return algorithm or name, _inherited(settings, found, BUILT_IN[name])


def _inherited(settings: dict[str, Any], kind: type, base: type) -> dict[str, Any]:
    """Return the `settings` of `base`, but for the fields that its subclass declares itself."""
    subclasses = [each for each in kind.__mro__ if each not in base.__mro__]
    own = {field for each in subclasses for field in inspect.get_annotations(each)}
    return {field: value for field, value in settings.items() if field not in own}


def _read_preset(name: str, id: str) -> dict[str, Any]:
    text = resources.files(__package__).joinpath("presets", f"{name}.toml").read_text()
    settings: dict[str, Any] = {}
    for entry in tomllib.loads(text)["preset"]:
        if id in entry.pop("ids"):
            settings |= entry
    return settings
