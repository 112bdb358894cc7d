"""MinAtar's five miniature Atari games."""

from jaxenv.core.registry import register
from jaxenv.envs.minatar.asterix import Asterix
from jaxenv.envs.minatar.breakout import Breakout
from jaxenv.envs.minatar.freeway import Freeway
from jaxenv.envs.minatar.seaquest import Seaquest
from jaxenv.envs.minatar.space_invaders import SpaceInvaders

register("MinAtar/Asterix-v1", Asterix)
register("MinAtar/Breakout-v1", Breakout)
register("MinAtar/Freeway-v1", Freeway)
register("MinAtar/Seaquest-v1", Seaquest)
register("MinAtar/SpaceInvaders-v1", SpaceInvaders)

__all__ = ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"]
