"""The ids that installed packages offer, as entry points in the group "jaxenv.envs"."""

import contextlib
from importlib import metadata
from typing import Any

GROUP = "jaxenv.envs"


def offered() -> dict[str, list[metadata.EntryPoint]]:
    """Return the entry points that claim each id. Nothing is imported."""
    claims: dict[str, dict[str, metadata.EntryPoint]] = {}
    # One by one, since `metadata.entry_points` fails for all if any package's list is malformed.
    for package in metadata.distributions():
        with contextlib.suppress(TypeError, ValueError):
            for entry in package.entry_points.select(group=GROUP):
                if ":" not in entry.name:
                    claims.setdefault(entry.name, {}).setdefault(entry.value, entry)
    return {id: list(entries.values()) for id, entries in claims.items()}


def loaded(id: str, entries: list[metadata.EntryPoint]) -> Any:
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
