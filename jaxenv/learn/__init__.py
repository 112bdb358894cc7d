"""PPO for any spec, and the pieces that it is made from."""

from jaxenv.learn.advantages import advantages
from jaxenv.learn.agent import Agent
from jaxenv.learn.distributions import ActionDistribution
from jaxenv.learn.networks import ActorCritic
from jaxenv.learn.normalisers import RunningStatistics
from jaxenv.learn.ppo import train
from jaxenv.learn.runs.run import load_policy
from jaxenv.learn.settings import Settings, preset

__all__ = [
    "ActionDistribution",
    "ActorCritic",
    "Agent",
    "RunningStatistics",
    "Settings",
    "advantages",
    "load_policy",
    "preset",
    "train",
]
