"""FrozenLake's named maps, and the reading of a user's own."""

import reprlib
from typing import Any

NAMED = {
    "4x4": ("SFFF", "FHFH", "FFFH", "HFFG"),
    "8x8": (
        "SFFFFFFF",
        "FFFFFFFF",
        "FFFHFFFF",
        "FFFFFHFF",
        "FFFHFFFF",
        "FHHFFFHF",
        "FHFFHFHF",
        "FFFHFFFG",
    ),
}

_TILES = {"S": "start", "F": "frozen", "H": "hole", "G": "goal"}


def parse(desc: Any) -> tuple[str, ...]:
    """Return a map's rows in capitals, without blank lines or padding, or raise `ValueError`."""
    lines = desc.splitlines() if isinstance(desc, str) else desc
    if not isinstance(lines, list | tuple):
        raise ValueError(
            f"FrozenLake.desc must be a list of rows or one string, got {reprlib.repr(desc)}"
        )
    rows = tuple(filter(None, map(_letters, lines)))
    for number, row in enumerate(rows, start=1):
        if strange := [letter for letter in row if letter not in _TILES]:
            known = ", ".join(f"{letter} ({name})" for letter, name in _TILES.items())
            raise ValueError(
                f"FrozenLake.desc has {strange[0]!r} in row {number}; "
                f"write one row a line, with the letters {known}"
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"FrozenLake.desc must be a rectangle, but row {number} has {len(row)} tiles "
                f"and row 1 has {len(rows[0])}"
            )
    for letter in "SG":
        if not any(letter in row for row in rows):
            raise ValueError(f"FrozenLake.desc has no {_TILES[letter]}; mark one with {letter}")
    return rows


def _letters(line: Any) -> str:
    if isinstance(line, tuple) and all(isinstance(letter, str) for letter in line):
        line = " ".join(line)
    if not isinstance(line, str):
        raise ValueError(f"FrozenLake.desc's rows must be strings, got {reprlib.repr(line)}")
    words = line.removeprefix("\ufeff").upper().split()
    # "S F F G" is plainly one row, but "SF FG" may be two, so its space stays and is refused.
    return ("" if all(len(word) == 1 for word in words) else " ").join(words)
