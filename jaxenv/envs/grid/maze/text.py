"""A maze as text: a line for each row, and a character for each cell."""

import re
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxenv.envs.grid.maze.cells import LARGEST

WALL, FLOOR, GOAL, ARROWS = "#", ".", "G", ">v<^"

_DIRECTIONS = {arrow.upper(): direction for direction, arrow in enumerate(ARROWS)} | {"S": 0}
_LEGEND = "# is wall, . floor, G the goal, and one of > v < ^ the start and the way it faces"
_LONGEST = 2**16


class _Row(NamedTuple):
    line: int
    cells: str

    def __str__(self) -> str:
        return f"line {self.line} ({reprlib.repr(self.cells)})"


def parse(text: str | Sequence[str], size: int) -> tuple[np.ndarray, Any, int, Any]:
    """Return the walls, start, direction and goal, or raise a `ValueError` that names the line."""
    rows = _rows(text)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row.cells):
            if cell.upper() not in (WALL, FLOOR, GOAL, *_DIRECTIONS):
                raise ValueError(f"the maze has {cell!r} at cell {x + 1} of {row}; {_LEGEND}")
        if len(row.cells) != len(rows[0].cells):
            raise ValueError(
                f"the maze must be a rectangle, but {row} has {len(row.cells)} cells "
                f"and {rows[0]} has {len(rows[0].cells)}"
            )
        if max(y + 1, len(row.cells)) > size:
            side = max(len(rows), len(row.cells))
            cure = f"pass size={side}" if side <= LARGEST else f"no size is above {LARGEST}"
            raise ValueError(f"the maze is too large for size={size} at {row}; {cure}")
    x, y = start = _the_one(rows, "start", "".join(_DIRECTIONS))
    walls = np.array([[cell == WALL for cell in row.cells] for row in rows])
    return walls, start, _DIRECTIONS[rows[y].cells[x].upper()], _the_one(rows, "goal", GOAL)


def written(walls: np.ndarray, start: Any, direction: int, goal: Any) -> str:
    cells = np.where(walls, WALL, FLOOR)
    cells[start[1], start[0]], cells[goal[1], goal[0]] = ARROWS[direction], GOAL
    return "\n".join(map("".join, cells))


def _rows(text: str | Sequence[str]) -> list[_Row]:
    text = text if isinstance(text, str) else "\n".join(text)
    if len(text) > _LONGEST:
        raise ValueError(f"the maze is too large: its text has over {_LONGEST:,} characters")
    text = text.removeprefix("\ufeff")
    is_one_line = len(text.strip().splitlines()) == 1  # A shell leaves a typed \n as it is.
    every_line = re.split(r"/|\\n", text.strip()) if is_one_line else text.splitlines()
    lines = {number: line for number, line in enumerate(every_line, start=1) if line.strip()}
    if not lines:
        raise ValueError(f"the maze's text is empty; {_LEGEND}")
    # Only where dots are the floor is it plain that the spaces in "# . G" are not.
    if FLOOR in text and all(len(word) == 1 for line in lines.values() for word in line.split()):
        return [_Row(number, "".join(line.split())) for number, line in lines.items()]
    # In a rectangle, uneven spaces at the edges stand for cells, and stripping would shift rows.
    is_rectangle = not is_one_line and len(set(map(len, lines.values()))) == 1
    indent = min(len(line) - len(line.lstrip()) for line in lines.values())
    return [
        _Row(number, line[indent:].rstrip() if is_rectangle else line.strip())
        for number, line in lines.items()
    ]


def _the_one(rows: list[_Row], name: str, marks: str) -> tuple[int, int]:
    places = [
        (x, y)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row.cells)
        if cell.upper() in marks
    ]
    if not places:
        lines = f"lines {rows[0].line} to {rows[-1].line}" if rows[1:] else rows[0]
        raise ValueError(f"the maze has no {name} in {lines}; {_LEGEND}")
    if places[1:]:
        first, second = (rows[y] for _, y in places[:2])
        raise ValueError(f"the maze has a second {name} in {second}; the first is in {first}")
    return places[0]
