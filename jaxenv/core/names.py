"""The message for a mistyped name."""

import difflib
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
