"""Gymnasium's MuJoCo tasks whose bodies move in a plane."""

from jaxenv.core.registry import register
from jaxenv.envs.planar.half_cheetah import HalfCheetah
from jaxenv.envs.planar.hopper import Hopper
from jaxenv.envs.planar.inverted_double_pendulum import InvertedDoublePendulum
from jaxenv.envs.planar.inverted_pendulum import InvertedPendulum
from jaxenv.envs.planar.reacher import Reacher
from jaxenv.envs.planar.swimmer import Swimmer
from jaxenv.envs.planar.walker2d import Walker2d

register("HalfCheetah-v5", HalfCheetah)
register("Hopper-v5", Hopper)
register("InvertedDoublePendulum-v5", InvertedDoublePendulum)
register("InvertedPendulum-v5", InvertedPendulum)
register("Reacher-v5", Reacher)
register("Swimmer-v5", Swimmer)
register("Walker2d-v5", Walker2d)

__all__ = [
    "HalfCheetah",
    "Hopper",
    "InvertedDoublePendulum",
    "InvertedPendulum",
    "Reacher",
    "Swimmer",
    "Walker2d",
]
