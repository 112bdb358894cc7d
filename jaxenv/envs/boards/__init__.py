"""Board games for two players. `rules/` knows nothing of `Env`."""

from jaxenv.core.registry import register
from jaxenv.envs.boards.go import Go
from jaxenv.envs.boards.hex import Hex
from jaxenv.envs.boards.in_a_row import ConnectFour, TicTacToe
from jaxenv.envs.boards.othello import Othello

register("ConnectFour-v0", ConnectFour)
register("Go-v0", Go)
register("Hex-v0", Hex)
register("Othello-v0", Othello)
register("TicTacToe-v0", TicTacToe)

__all__ = ["ConnectFour", "Go", "Hex", "Othello", "TicTacToe"]
