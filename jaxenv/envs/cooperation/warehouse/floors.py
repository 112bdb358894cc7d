"""A warehouse's floor: where shelves may stand, and where they are delivered."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxenv.envs.typed_grids import Notation, Row

# A row of cells is one word.
WIDEST, LONGEST = 32, 128
_MOST_GOALS = 16
_WAREHOUSE = Notation("warehouse", "X.G", "X is a shelf, . a corridor, and G a goal")


class Floor(NamedTuple):
    """Whether each cell is a bay for a shelf, by y and x, and the x and y of each goal."""

    is_bay: np.ndarray
    goals: tuple[tuple[int, int], ...]


@functools.lru_cache(maxsize=64)
def regular(shelf_rows: int, shelf_columns: int, column_height: int) -> Floor:
    """Return blocks of shelves, two wide, without the block in front of the two goals."""
    height, width = (column_height + 1) * shelf_rows + 2, 3 * shelf_columns + 1
    _check_size(height, width)
    y, x = np.indices((height, width))
    is_bay = (x % 3 > 0) & (y % (column_height + 1) > 0) & (y < height - 1)
    is_bay[-column_height - 2 :, width // 2 - 1 : width // 2 + 1] = False
    return Floor(is_bay, ((width // 2 - 1, height - 1), (width // 2, height - 1)))


def tidied(layout: str | Sequence[str]) -> str:
    """Return a typed floor's rows in one line, or raise a `ValueError` that names the fault."""
    rows = [Row(line, "".join(text.split())) for line, text in _WAREHOUSE.lines(layout)[0]]
    _check_size(len(rows), len(rows[0].cells))
    for row in rows:
        _WAREHOUSE.check(row, rows[0])
    _WAREHOUSE.places(rows, "shelf", "X")
    if len(_WAREHOUSE.places(rows, "goal", "G")) > _MOST_GOALS:
        raise ValueError(f"the warehouse has over {_MOST_GOALS} goals")
    return "/".join(row.cells.upper() for row in rows)


@functools.lru_cache(maxsize=64)
def typed(layout: str) -> Floor:
    """Return the floor of a `tidied` layout."""
    marks = np.array([list(row) for row in layout.split("/")])
    return Floor(marks == "X", tuple((int(x), int(y)) for y, x in np.argwhere(marks == "G")))


def _check_size(height: int, width: int) -> None:
    if width > WIDEST or height > LONGEST:
        raise ValueError(
            f"the warehouse is too large: it is {width} cells wide and {height} long, and the "
            f"most is {WIDEST} by {LONGEST}"
        )
