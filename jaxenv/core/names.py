"""The message for a mistyped name."""

import difflib
import re
from collections.abc import Iterable


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message that suggests the nearest known name, or else lists them all."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    typed = name.strip().lower()
    nearest = difflib.get_close_matches(typed, by_lowercase, n=1)
    nearest = nearest or [candidate for candidate in by_lowercase if typed and typed in candidate]
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_lowercase[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(sorted(by_lowercase.values()))}"


def unknown_id(kind: str, id: str, known: Iterable[str]) -> str:
    """Return a message that suggests an id only for a slip of the hand.

    Ids that differ in a number or a word are different tasks, however alike they look.
    """
    ids = sorted(known, reverse=True)  # The latest version comes first.
    for is_meant in _is_same_name, _is_one_slip_from:
        for candidate in ids:
            if is_meant(id, candidate):
                return f"unknown {kind} {id!r}; did you mean {candidate!r}?"
    typed = _letters_and_digits(id)
    alike = [each for each in ids[::-1] if typed and typed in _letters_and_digits(each)]
    if alike := alike or difflib.get_close_matches(id, ids):
        others = ", ".join(map(repr, alike))
        return f"unknown {kind} {id!r}; other tasks, with names like it, are {others}"
    return f"unknown {kind} {id!r}; choose from {', '.join(ids[::-1])}"


def _is_same_name(id: str, candidate: str) -> bool:
    unversioned = re.sub(r"[-_]v\d+$", "", candidate)
    return _letters_and_digits(id) in map(_letters_and_digits, (candidate, unversioned))


def _is_one_slip_from(id: str, candidate: str) -> bool:
    typed, right = _letters_and_digits(id), _letters_and_digits(candidate)
    return (
        re.findall(r"\d+", id) == re.findall(r"\d+", candidate)
        and abs(len(typed) - len(right)) <= 1
        and difflib.SequenceMatcher(None, typed, right).ratio() >= 0.85
    )


def _letters_and_digits(id: str) -> str:
    return "".join(filter(str.isalnum, id.lower()))
