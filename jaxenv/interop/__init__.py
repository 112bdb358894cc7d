"""Adapters to other ecosystems. Each is one module behind an extra, imported on first use."""

import importlib
from types import ModuleType

_MODULES = (
    "brax",
    "craftax",
    "dm_env",
    "envpool",
    "gymnasium",
    "gymnax",
    "jaxmarl",
    "jumanji",
    "mjx",
    "mlagents",
    "ns3gym",
    "pettingzoo",
    "pgx",
)


def __getattr__(name: str) -> ModuleType:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
