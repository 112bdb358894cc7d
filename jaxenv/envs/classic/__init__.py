"""Gymnasium's classic control tasks."""

from jaxenv.core.registry import register
from jaxenv.envs.classic.acrobot import Acrobot
from jaxenv.envs.classic.cartpole import CartPole
from jaxenv.envs.classic.mountain_car import MountainCar, MountainCarContinuous
from jaxenv.envs.classic.pendulum import Pendulum

register("Acrobot-v1", Acrobot)
register("CartPole-v1", CartPole)
register("MountainCar-v0", MountainCar)
register("MountainCarContinuous-v0", MountainCarContinuous)
register("Pendulum-v1", Pendulum)

__all__ = ["Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum"]
