"""A maze whose level is data."""

from jaxenv.envs.grid.maze.env import Maze
from jaxenv.envs.grid.maze.level import MazeLevel

__all__ = ["Maze", "MazeLevel"]
