"""Flags that several commands share, and how their text becomes values."""

import argparse
import decimal
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from jaxenv.core.files import local_path

Result: TypeAlias = tuple[dict[str, Any], str]
"""What a command found: as an object for --json, and as text."""
Command: TypeAlias = tuple[
    Callable[[argparse.ArgumentParser], None], Callable[[argparse.Namespace], Result]
]

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SUFFIXES = {"k": "e3", "m": "e6"}


def add_id(parser: argparse.ArgumentParser, help: str = "", **options: Any) -> None:
    help = help or "a registered id, or package.module:Class"
    parser.add_argument("id", metavar="ID", help=help, **options)
    add_params(parser)


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--param",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set one of the env's parameters; may be repeated",
    )


def add_choice_of_agent(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run-seed", type=seed, help="which of a run's seeds; default: the first")
    parser.add_argument(
        "--swept",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="which of a sweep's values; may be repeated",
    )
    add_trained_by(parser)


def add_trained_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--algorithm",
        metavar="MODULE:NAME",
        help="the algorithm that trained the run, if the folder cannot say where it is",
    )


def add_tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tune",
        action="store_true",
        help="first time the ways to restart lanes and to unroll steps, and use the fastest",
    )


def path(text: str) -> Path:
    """Read a path. A shell leaves the ~ in --out=~/run as it is."""
    try:
        return local_path(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    """Read a positive whole number, such as 500000, 500,000, 500_000, 5e5, 500k or 0.5M."""
    digits = text.strip().lower()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", digits):
        digits = digits.replace(",", "")
    try:
        number = decimal.Decimal(digits[:-1].rstrip() + _SUFFIXES.get(digits[-1:], digits[-1:]))
        if 1 <= number < 2**63 and number == int(number):
            return int(number)
    except decimal.InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")


def seed(text: str) -> int:
    if not (text.strip().isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"expected a whole number below 2**32, got {text!r}")
    return int(text)


def value(text: str) -> Any:
    """Read a number, true, false, none or JSON; anything else stays text."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    for read in int, float, json.loads:
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    return text


def widths(text: str) -> tuple[int, ...]:
    """Read layer widths, such as 64,64 or [64, 64]; an empty list means no layers."""
    return tuple(map(count, re.findall(r"[^\s,()\[\]]+", text)))


def device_ids(text: str) -> list[int]:
    """Read the numbers of some devices, such as 0 or 2,3."""
    ids = re.findall(r"[^\s,()\[\]]+", text)
    if not ids or not all(id.isdecimal() for id in ids) or len(set(map(int, ids))) < len(ids):
        raise argparse.ArgumentTypeError(f"expected distinct numbers, as in 0,1, got {text!r}")
    return list(map(int, ids))


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, given = text.partition("=")
    if not (equals and name.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value(given)
