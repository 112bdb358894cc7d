"""Environments by id: our own, those that a user registers, and those of installed packages."""

import contextlib
import importlib
import inspect
from collections.abc import Callable
from importlib import metadata
from typing import Any

from jaxenv.core.blame import blame
from jaxenv.core.env import Env
from jaxenv.core.errors import describe_unknown, describe_unknown_id, suggest_id

_SUITES = "brax", "craftax", "gymnax", "jaxmarl", "jumanji", "pgx"
# Gymnasium imports the package before a colon, so papers' settings have "rware:rware-tiny-2ag-v2".
_ORIGINALS = "lbforaging", "minigrid", "rware"

Factory = Callable[..., Env]

_factories: dict[str, Factory] = {}
_readers: list[Callable[[str], Factory | None]] = []

# Installed packages offer their ids as entry points in this group.
ENTRY_POINT_GROUP = "jaxenv.envs"


def register(id: str, factory: Callable[..., Env]) -> None:
    """Make `factory`, usually an `Env` subclass, available to `make` as `id`.

    Raises:
        ValueError: The id has a colon, or is taken by another factory.
    """
    if not isinstance(id, str) or not id or ":" in id:
        raise ValueError(f"an id must be a name without a colon, got {id!r}")
    if not callable(factory):
        raise TypeError(f"the factory of {id!r} must be an Env subclass or a function")
    if _factories.setdefault(id, factory) is not factory:
        raise ValueError(f"{id!r} is already registered; give the new task another version suffix")


def register_reader(read: Callable[[str], Factory | None]) -> None:
    """Let `read` answer for a family of ids that `registered` does not list.

    It returns the factory of exactly that task, or `None` for an id that is not of its family. For
    a task that we lack, it raises a `ValueError` that says what we have and how that differs.
    """
    _readers.append(read)


def make(id: str, /, **params: Any) -> Env:
    """Return the environment registered as `id`, with `params` in place of its defaults.

    The originals' other ids for the same games, such as "MiniGrid-DoorKey-5x5-v0", are made too.
    "gymnax:ID", "jaxmarl:ID", "jumanji:ID", "pgx:ID", "brax:ID" and "craftax:ID" name a
    task that needs an extra. Any other id of the form "package.module:Name" imports an `Env`
    subclass, or an instance of one.

    Raises:
        ValueError: The id is unknown, or a parameter's value is impossible.
        TypeError: A parameter's name is unknown.
        ImportError: The id needs an extra. The message has the line that installs it.

    Examples:
        >>> env = jaxenv.make("CartPole-v1", gravity=1.6)
        >>> state, timestep = env.reset(key)
        >>> timestep.observation.shape
        (4,)
    """
    if parts := {name: params.pop(name) for name in list(params) if "." in name}:
        return make(id, **params).replace(**parts)
    if isinstance(id, str) and ":" in id:
        return _make_prefixed(id, params)
    env = _construct(_factories[id] if id in _factories else _find_unlisted(id), params)
    if not isinstance(env, Env):
        raise TypeError(f"the factory of {id!r} returned a {type(env).__name__}, not an Env")
    return env


def registered() -> list[str]:
    """Return the ids, sorted, with those that installed packages offer."""
    return sorted(_factories.keys() | find_plugins().keys())


def import_object(source: str, kind: type) -> Any:
    """Return the subclass or instance of `kind` that "package.module:Name" names.

    The text may come from a run folder, so it never gets to name an arbitrary function.
    """
    module_name, _, name = source.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]):
        raise ValueError(f"{source!r} is not of the form package.module:Class")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise ValueError(f"cannot import {source!r}: {error}") from error
    if not hasattr(module, name):
        raise ValueError(
            describe_unknown(
                f"name in {module_name}", name, [n for n in vars(module) if n[0] != "_"]
            )
        )
    found = getattr(module, name)
    if not (isinstance(found, kind) or (isinstance(found, type) and issubclass(found, kind))):
        raise TypeError(
            f"{source!r} must be an {kind.__name__} subclass or instance, "
            f"not a {type(found).__name__}"
        )
    return found


def ids_of(kind: type) -> list[str]:
    """Return the registered ids whose factory is this class, or a `partial` of it."""
    return [id for id, factory in _factories.items() if getattr(factory, "func", factory) is kind]


def find_plugins() -> dict[str, list[metadata.EntryPoint]]:
    """Return the entry points that claim each id. Nothing is imported."""
    claims: dict[str, dict[str, metadata.EntryPoint]] = {}
    # One by one, since `metadata.entry_points` fails for all if any package's list is malformed.
    for package in metadata.distributions():
        with contextlib.suppress(TypeError, ValueError):
            for entry in package.entry_points.select(group=ENTRY_POINT_GROUP):
                if ":" not in entry.name:
                    claims.setdefault(entry.name, {}).setdefault(entry.value, entry)
    return {id: list(entries.values()) for id, entries in claims.items()}


def load_plugin(id: str, entries: list[metadata.EntryPoint]) -> Any:
    """Import what the one entry point of an id names."""
    sources = [f"{each.value} in the package {getattr(each.dist, 'name', '')}" for each in entries]
    if len(entries) > 1:
        raise ValueError(f"{id!r} is claimed by {' and by '.join(sources)}; uninstall one")
    try:
        return entries[0].load()
    except (Exception, SystemExit) as error:
        raise ImportError(
            f"cannot load {id!r} from {sources[0]}: {type(error).__name__}: {error}"
        ) from error


def _construct(factory: Factory, params: dict[str, Any]) -> Env:
    # A class that lacks a hook is its author's mistake, and a bad parameter is the caller's.
    with blame(factory) if inspect.isabstract(factory) else contextlib.nullcontext():
        return factory(**params)


def _find_unlisted(id: str) -> Factory:
    if id in (offered := find_plugins()):
        return _plugin_factory(id, load_plugin(id, offered[id]))
    for read in _readers:
        if factory := read(str(id)):
            return factory
    known = [*_factories, *offered]
    message = describe_unknown_id("environment", str(id), known)
    if suggest_id(str(id), known) is None:
        prefixes = ", ".join(f"{suite}:" for suite in sorted([*_SUITES, "gymnasium"]))
        message += f". Another suite's own task takes its prefix, one of {prefixes}"
    raise ValueError(message)


def _plugin_factory(id: str, found: Any) -> Factory:
    if id in _factories:  # Its module has registered it.
        return _factories[id]
    if not (isinstance(found, Env) or callable(found)):
        raise TypeError(
            f"the entry point of {id!r} must name an Env, its class or a function that makes one, "
            f"not a {type(found).__name__}"
        )
    return found.replace if isinstance(found, Env) else found


def _make_prefixed(id: str, params: dict[str, Any]) -> Env:
    prefix, _, name = id.partition(":")
    if prefix in _SUITES:
        adapter = importlib.import_module(f"jaxenv.interop.{prefix}")
        return getattr(adapter, f"from_{prefix}_id")(name, **params)
    if prefix in _ORIGINALS and not name.isidentifier():
        return make(name, **params)
    if prefix == "gymnasium":
        raise ValueError(
            f"{id!r} keeps its own state, so it is a HostBatch and not an Env; train on it, or use "
            f"jaxenv.interop.gymnasium.from_gymnasium_id({name!r}, n)"
        )
    if name in _factories and not name.isidentifier():
        raise ValueError(f"there is no {id!r}: {name!r} needs no prefix")
    found = import_object(id, Env)
    return found.replace(**params) if isinstance(found, Env) else _construct(found, params)
