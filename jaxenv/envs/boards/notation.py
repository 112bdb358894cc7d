"""Boards and moves as text, for a person at a terminal."""

import string

import numpy as np

from jaxenv.envs.boards.game import BoardGame, BoardState
from jaxenv.envs.boards.go import Go
from jaxenv.envs.boards.hex import Hex
from jaxenv.envs.boards.in_a_row import ConnectFour

MARKS = "XO"


def move_names(game: BoardGame) -> list[str]:
    """Return a name such as "d3" for each action. Those of Connect Four are its columns'."""
    grid, letters = game._rules.grid, _letters(game)
    if isinstance(game, ConnectFour):
        return list(letters)
    cells = [f"{letter}{row + 1}" for row in range(grid.rows) for letter in letters]
    return [*cells, "swap" if isinstance(game, Hex) else "pass"][: game._rules.actions]


def diagram(game: BoardGame, state: BoardState) -> str:
    stones = np.asarray(game._stones(state))
    marks = np.select([stones[..., 0], stones[..., 1]], list(MARKS), ".")
    lines = [
        " " * row * isinstance(game, Hex)
        + ("  " if isinstance(game, ConnectFour) else f"{row + 1:2}")
        + " ".join(["", *cells])
        for row, cells in enumerate(marks)
    ]
    return "\n".join(
        ["   " + " ".join(_letters(game)), *lines[:: -1 if isinstance(game, Go) else 1]]
    )


def _letters(game: BoardGame) -> str:
    """Go's columns go without an i."""
    letters = string.ascii_lowercase.replace("i", "" if isinstance(game, Go) else "i")
    return letters[: game._rules.grid.columns]
