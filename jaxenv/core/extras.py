"""Importing a library that only one of the extras installs."""

import importlib
from types import ModuleType


def require(module_name: str, extra: str) -> ModuleType:
    """Return a module, or raise an `ImportError` with the line that installs it."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name or module_name}, which is not installed; "
            f'in a clone of jaxenv, run: pip install ".[{extra}]"'
        ) from error
