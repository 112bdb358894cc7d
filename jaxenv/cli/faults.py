"""How an error or a warning becomes the one line that a user sees."""

import contextlib
import inspect
import os
import re
import site
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import jax

from jaxenv.core.env import Env
from jaxenv.core.wrapper import layers
from jaxenv.learn.runs.run import RunWarning
from jaxenv.specs import SpecError

_MISTAKES = ValueError, TypeError, OSError, NotImplementedError, FloatingPointError, ImportError
_NO_MEMORY = re.compile(r"RESOURCE_EXHAUSTED|[Oo]ut of memory|bad_alloc|Cannot allocate memory")


def is_users(error: BaseException) -> bool:
    """Return whether the user can mend it. Any other error is ours, and keeps its traceback."""
    return isinstance(error, _MISTAKES) or _is_memory(error) or _place(error) is not None


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).strip().split("\n\n")[0].splitlines())
    if _is_memory(error):
        size = re.search(r"allocat\w+ ([\d.]+ ?(?:bytes|\w?i?B))", text)
        return (
            f"not enough memory{f' for {size[1]} more' if size else ''}; "
            "ask for fewer lanes, steps, episodes or seeds, or for a smaller env or network"
        )
    if (place := _place(error)) is None:
        return text or type(error).__name__
    text = error.msg if isinstance(error, SyntaxError) else text
    return f"{place}: {type(error).__name__}: {text}".removesuffix(": ")


@contextlib.contextmanager
def warnings_as_lines() -> Iterator[None]:
    def show(message: Warning | str, *_: Any) -> None:
        print("jaxenv: warning:", *str(message).splitlines(), file=sys.stderr)

    with warnings.catch_warnings():
        # Ours tell of a damaged file or a changed task, so no filter may hide them.
        warnings.simplefilter("default", RunWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _is_memory(error: BaseException) -> bool:
    is_from_xla = isinstance(error, jax.errors.JaxRuntimeError | ValueError)
    return isinstance(error, MemoryError) or (is_from_xla and bool(_NO_MEMORY.search(str(error))))


def _place(error: BaseException) -> str | None:
    """Return where in an author's code the error arose, if it did."""
    if isinstance(error, SyntaxError) and error.filename and os.path.exists(error.filename):
        return _at(error.filename, error.lineno)
    frames = list(_frames(error))
    # An installed package is an author's if it has an env, or if an id made us import it.
    packages = {_package(cls.__module__) for cls in _subclasses(Env)}
    imported = (frame for frame, _ in frames if frame.f_code.co_name == "<module>")
    packages.update(_package(frame.f_globals.get("__name__", "")) for frame in [*imported][:1])
    for frame, line in reversed(frames):
        code = frame.f_code
        if _is_authors(frame.f_globals.get("__name__", ""), code.co_filename, packages):
            return f"{_at(code.co_filename, line)}, in {code.co_name}"
    # A hook has returned by the time that its result is refused, so the class has to do.
    for frame, _ in reversed(frames):
        if _is_checking_a_hook(error, frame):
            for layer in reversed(layers(frame.f_locals["env"])):
                if _package(type(layer).__module__) != "jaxenv":
                    return _definition(type(layer))
    return None


def _frames(error: BaseException | None) -> Iterator[tuple[FrameType, int]]:
    """Yield the frames of an error and then of its causes, each from the outside in."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from traceback.walk_tb(error.__traceback__)
        error = error.__cause__


def _is_authors(module: str, file: str, packages: set[str]) -> bool:
    package = _package(module)
    if package == "jaxenv" or package in sys.stdlib_module_names or not os.path.isfile(file):
        return False
    libraries = *site.getsitepackages(), site.getusersitepackages()
    return package in packages or not any(map(Path(file).is_relative_to, libraries))


def _is_checking_a_hook(error: BaseException, frame: FrameType) -> bool:
    is_in_core = frame.f_globals.get("__name__") == Env.__module__
    has_env = is_in_core and isinstance(frame.f_locals.get("env"), Env)
    return has_env and isinstance(error, SpecError | TypeError)


def _definition(cls: type) -> str | None:
    try:
        return f"{_at(inspect.getfile(cls), inspect.getsourcelines(cls)[1])}, in {cls.__name__}"
    except (OSError, TypeError):  # It was made by a program, and has no source.
        return None


def _at(file: str, line: int | None) -> str:
    path = Path(file)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{shown}, line {line}"


def _package(module: str) -> str:
    return module.partition(".")[0]


def _subclasses(cls: type[Any]) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
