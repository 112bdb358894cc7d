"""How an error or a warning becomes the one line that a user sees."""

import contextlib
import inspect
import os
import re
import site
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import jax

import jaxenv
from jaxenv.core.env import Env
from jaxenv.learn.contract.algorithm import Algorithm
from jaxenv.learn.runs.run import RunWarning

_MISTAKES = ValueError, TypeError, OSError, NotImplementedError, ArithmeticError, ImportError
_NO_MEMORY = re.compile(r"RESOURCE_EXHAUSTED|[Oo]ut of memory|bad_alloc|Cannot allocate memory")
_HOOKS = {"observation": "observe"} | dict.fromkeys(["state", "reward", "terminated"], "transition")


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
    # An installed package is an author's if it has an env or an algorithm, or was just imported.
    authored = *_subclasses(Env), *_subclasses(Algorithm)
    packages = {cls.__module__.partition(".")[0] for cls in authored}
    imported = (frame for frame, _ in frames if frame.f_code.co_name == "<module>")
    packages.update(map(_package, [*imported][:1]))
    for frame, line in reversed(frames):
        code = frame.f_code
        if _is_authors(code.co_filename, is_an_envs=_package(frame) in packages):
            return f"{_at(code.co_filename, line)}, in {code.co_name}"
    return _named_hook(str(error))


def _named_hook(message: str) -> str | None:
    """Find the hook that a message blames. It has returned by the time its result is refused."""
    found = re.match(r"(\w+)(?:'s |\.)(\w+)|Can't instantiate abstract class (\w+)", message)
    if found is None:
        return None
    name, word = found[1] or found[3], found[2]
    for cls in reversed([cls for cls in _subclasses(Env) if cls.__name__ == name]):
        blamed: Any = getattr(cls, _HOOKS.get(word, word), None) if word else cls
        with contextlib.suppress(OSError, TypeError):  # A parameter, say, has no source.
            file, line = inspect.getfile(blamed), inspect.getsourcelines(blamed)[1]
            if _is_authors(file, is_an_envs=True):
                return f"{_at(file, line)}, in {blamed.__name__}"
    return None


def _frames(error: BaseException | None) -> Iterator[tuple[FrameType, int]]:
    """Yield the frames of an error and then of its causes, each from the outside in."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from traceback.walk_tb(error.__traceback__)
        error = error.__cause__


def _is_authors(file: str, is_an_envs: bool) -> bool:
    path = Path(file)
    if path.is_relative_to(Path(jaxenv.__file__).parent) or not os.path.isfile(file):
        return False
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return is_an_envs or not any(map(path.is_relative_to, libraries))


def _at(file: str, line: int | None) -> str:
    path = Path(file)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{shown}, line {line}"


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def _subclasses(cls: type[Any]) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
