"""An algorithm's fields as flags. Which there are depends on the rest of the command."""

import argparse
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any

from jaxenv.cli import flags
from jaxenv.core.params import annotation_of
from jaxenv.learn.algorithms import DEFAULT, choose_fast, find_algorithm
from jaxenv.learn.experiments.config import RunConfig
from jaxenv.learn.settings import our_name_for, settings_of

_PREFIX = "setting:"
# A value of a sweep: text in brackets or quotes may hold commas.
_ITEM = re.compile(r'(?:\[[^\]]*\]+|\([^)]*\)|"[^"]*"|[^,])+')


def add_flags(parser: argparse.ArgumentParser, words: list[str]) -> None:
    found = find_algorithm(_named_in(words))
    kind = found if isinstance(found, type) else type(found)
    group = parser.add_argument_group(
        f"{kind.__name__} settings",
        "The defaults are the task's preset. Another --algorithm has other settings.",
    )
    documents = "\n".join(base.__doc__ or "" for base in reversed(kind.__mro__))
    meanings = dict(re.findall(r"^\s+(\w+): (.+)$", documents, re.MULTILINE))
    for name, field in settings_of(kind).items():
        options: dict[str, Any] = {"type": _reader(field), "metavar": "X"}
        if annotation_of(field) == "bool":
            options = {"action": argparse.BooleanOptionalAction}
        flag, meaning = f"--{name.replace('_', '-')}", meanings.get(name, "").replace("%", "%%")
        try:
            group.add_argument(
                flag, dest=_PREFIX + name, default=argparse.SUPPRESS, help=meaning, **options
            )
        except argparse.ArgumentError:
            raise ValueError(
                f"{kind.__name__}.{name} would be {flag}, which is taken; rename the field"
            ) from None
    parser.set_defaults(fields=settings_of(kind))


def suggest_flag(flag: str, fields: Iterable[str]) -> str:
    """Return a hint if an unknown flag is another library's name for a setting."""
    ours = our_name_for(flag.partition("=")[0].lstrip("-").replace("-", "_"), fields)
    return f"; here it is called --{ours.replace('_', '-')}" if ours else ""


def given(arguments: argparse.Namespace) -> dict[str, Any]:
    pairs = vars(arguments).items()
    return {name.removeprefix(_PREFIX): value for name, value in pairs if name.startswith(_PREFIX)}


def swept(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    """Read each --sweep NAME=A,B, with a field's values as its own flag would read them."""
    values: dict[str, list[Any]] = {}
    for text in arguments.sweep:
        name, _, listed = text.partition("=")
        name, listed = name.strip().lstrip("-").replace("-", "_"), listed.strip()
        field = arguments.fields.get(name.removeprefix("algorithm."))
        read = _reader(field) if field else flags.value
        if read is not flags.widths and re.fullmatch(r"\[[^\[\]]*\]|\([^()]*\)", listed):
            listed = listed[1:-1]
        items = [item for item in _ITEM.findall(listed) if item.strip()]
        if not (name and items) or name in values:
            raise ValueError(f"--sweep takes NAME=A,B, and each name once, got {text!r}")
        try:
            values[name] = [read(item.strip()) for item in items]
        except argparse.ArgumentTypeError as error:
            raise ValueError(f"--sweep {name}: {error}") from None
    return values


def _named_in(words: list[str]) -> str:
    """Return the algorithm that the flags name, or that of the run which they resume."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    early.add_argument("--algorithm")
    early.add_argument("--preset", type=str.lower)
    early.add_argument("--out", type=flags.path)
    early.add_argument("--resume", action="store_true")
    # What goes wrong here goes wrong again later, where it gets its message.
    with contextlib.suppress(argparse.ArgumentError, OSError, ValueError):
        known, others = early.parse_known_args(words)
        if known.algorithm is not None:
            return known.algorithm
        if known.preset == "fast":  # The flags that are not known yet hide which word is the id.
            chosen = (choose_fast(word.strip(), None) for word in others)
            if name := next((name for name, _ in chosen if name), None):
                return name
        if known.resume and known.out:
            return RunConfig.read(known.out).algorithm
    return DEFAULT


def _reader(field: dataclasses.Field[Any]) -> Callable[[str], Any]:
    kind = annotation_of(field)
    if kind.startswith("tuple[int, ...") or (
        kind == "tuple" and set(map(type, _default(field))) == {int}
    ):
        return flags.widths
    if kind == "int":
        return flags.count if field.metadata.get("at_least") == 1 else _whole
    return str.strip if kind == "str" else flags.value


def _default(field: dataclasses.Field[Any]) -> tuple[Any, ...]:
    return field.default if isinstance(field.default, tuple) else ()


def _whole(text: str) -> Any:
    try:
        return flags.count(text)
    except argparse.ArgumentTypeError:
        return flags.value(text)
