"""MiniGrid's tasks: generated grid worlds, seen from the agent's point of view."""

from jaxenv.core.registry import register
from jaxenv.envs.grid.door_key import DoorKey
from jaxenv.envs.grid.empty import Empty
from jaxenv.envs.grid.four_rooms import FourRooms
from jaxenv.envs.grid.lava_gap import LavaGap
from jaxenv.envs.grid.maze import Maze, MazeLevel

register("Maze-v0", Maze)
register("MiniGrid-DoorKey-8x8-v0", DoorKey)
register("MiniGrid-Empty-8x8-v0", Empty)
register("MiniGrid-FourRooms-v0", FourRooms)
register("MiniGrid-LavaGapS7-v0", LavaGap)

__all__ = ["DoorKey", "Empty", "FourRooms", "LavaGap", "Maze", "MazeLevel"]
