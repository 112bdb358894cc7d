"""The built-in environments. Importing a family registers its ids."""

from jaxenv.envs.classic import Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum

__all__ = [
    "Acrobot",
    "CartPole",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
]
