"""Reading a grid that someone has typed: a line for each row, and a character for each cell."""

import re
import reprlib
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST = 2**16


class Row(NamedTuple):
    line: int
    cells: str

    def __str__(self) -> str:
        return f"line {self.line} ({reprlib.repr(self.cells)})"


class Notation(NamedTuple):
    """What a kind of grid is called, its characters in upper case, and what they mean in words."""

    name: str
    characters: str
    legend: str

    def lines(self, text: str | Sequence[str]) -> tuple[list[Row], bool]:
        """Return the rows that are not blank, and whether they were all typed on one line."""
        try:
            text = text if isinstance(text, str) else "\n".join(text)
        except TypeError:
            raise TypeError(f"the {self.name} must be text, got {reprlib.repr(text)}") from None
        if len(text) > _LONGEST:
            raise ValueError(
                f"the {self.name} is too large: its text has over {_LONGEST:,} characters"
            )
        text = text.removeprefix("\ufeff")
        is_one_line = len(text.strip().splitlines()) == 1  # A shell leaves a typed \n as it is.
        every_line = re.split(r"/|\\n", text.strip()) if is_one_line else text.splitlines()
        rows = [Row(number, line) for number, line in enumerate(every_line, 1) if line.strip()]
        if not rows:
            raise ValueError(f"the {self.name}'s text is empty; {self.legend}")
        return rows, is_one_line

    def check(self, row: Row, first: Row) -> None:
        """Raise `ValueError` unless `row` has only known characters, and as many as the `first`."""
        for x, cell in enumerate(row.cells):
            if cell.upper() not in set(self.characters):
                raise ValueError(
                    f"the {self.name} has {cell!r} at cell {x + 1} of {row}; {self.legend}"
                )
        if len(row.cells) != len(first.cells):
            raise ValueError(
                f"the {self.name} must be a rectangle, but {row} has {len(row.cells)} cells "
                f"and {first} has {len(first.cells)}"
            )

    def places(self, rows: list[Row], name: str, marks: str) -> list[tuple[int, int]]:
        """Return the x and y of each cell that has one of `marks`. There must be one."""
        found = [
            (x, y)
            for y, row in enumerate(rows)
            for x, cell in enumerate(row.cells)
            if cell.upper() in marks
        ]
        if not found:
            lines = f"lines {rows[0].line} to {rows[-1].line}" if rows[1:] else rows[0]
            raise ValueError(f"the {self.name} has no {name} in {lines}; {self.legend}")
        return found

    def the_one(self, rows: list[Row], name: str, marks: str) -> tuple[int, int]:
        place, *others = self.places(rows, name, marks)
        if others:
            first, second = rows[place[1]], rows[others[0][1]]
            raise ValueError(
                f"the {self.name} has a second {name} in {second}; the first is in {first}"
            )
        return place
