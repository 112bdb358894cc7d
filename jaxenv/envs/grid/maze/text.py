"""A maze as text: a line for each row, and a character for each cell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenv.envs.grid.maze.cells import LARGEST
from jaxenv.envs.typed_grids import Notation, Row

WALL, FLOOR, GOAL, ARROWS = "#", ".", "G", ">v<^"

_DIRECTIONS = {arrow.upper(): direction for direction, arrow in enumerate(ARROWS)} | {"S": 0}
_MAZE = Notation(
    "maze",
    "".join([WALL, FLOOR, GOAL, *_DIRECTIONS]),
    "# is wall, . floor, G the goal, and one of > v < ^ the start and the way it faces",
)


def parse(text: str | Sequence[str], size: int) -> tuple[np.ndarray, Any, int, Any]:
    """Return the walls, start, direction and goal, or raise a `ValueError` that names the line."""
    rows = _rows(text)
    for y, row in enumerate(rows):
        _MAZE.check(row, rows[0])
        if max(y + 1, len(row.cells)) > size:
            side = max(len(rows), len(row.cells))
            cure = f"pass size={side}" if side <= LARGEST else f"no size is above {LARGEST}"
            raise ValueError(f"the maze is too large for size={size} at {row}; {cure}")
    x, y = start = _MAZE.the_one(rows, "start", "".join(_DIRECTIONS))
    walls = np.array([[cell == WALL for cell in row.cells] for row in rows])
    return walls, start, _DIRECTIONS[rows[y].cells[x].upper()], _MAZE.the_one(rows, "goal", GOAL)


def written(walls: np.ndarray, start: Any, direction: int, goal: Any) -> str:
    cells = np.where(walls, WALL, FLOOR)
    cells[start[1], start[0]], cells[goal[1], goal[0]] = ARROWS[direction], GOAL
    return "\n".join(map("".join, cells))


def _rows(text: str | Sequence[str]) -> list[Row]:
    rows, is_one_line = _MAZE.lines(text)
    words = [word for row in rows for word in row.cells.split()]
    # Only where dots are the floor is it plain that the spaces in "# . G" are not.
    if FLOOR in words and all(len(word) == 1 for word in words):
        return [Row(number, "".join(line.split())) for number, line in rows]
    # In a rectangle, uneven spaces at the edges stand for cells, and stripping would shift rows.
    is_rectangle = not is_one_line and len({len(row.cells) for row in rows}) == 1
    indent = min(len(line) - len(line.lstrip()) for _, line in rows)
    return [
        Row(number, line[indent:].rstrip() if is_rectangle else line.strip())
        for number, line in rows
    ]
