"""Proximal policy optimisation, for one agent, for teams, and for players who take turns."""

from jaxenv.learn.algorithms.ppo.agent import Agent
from jaxenv.learn.algorithms.ppo.algorithm import PPO

__all__ = ["PPO", "Agent"]
