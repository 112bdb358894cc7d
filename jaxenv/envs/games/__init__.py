"""Single-player games with action masks."""

from jaxenv.core.registry import register
from jaxenv.envs.games.game_2048 import Game2048
from jaxenv.envs.games.snake import Snake

register("Game2048-v0", Game2048)
register("Snake-v0", Snake)

__all__ = ["Game2048", "Snake"]
