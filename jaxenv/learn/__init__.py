"""Algorithms for any spec, the contract for your own, and the experiments around them."""

from jaxenv.learn.algorithms import PPO, PQN, SAC, preset
from jaxenv.learn.algorithms.ppo import Agent
from jaxenv.learn.contract.algorithm import Algorithm
from jaxenv.learn.contract.policy import Policy
from jaxenv.learn.experiments import load_policy, run, sweep
from jaxenv.learn.parts.actor_critic import ActorCritic
from jaxenv.learn.parts.descent import optimiser, scan_minibatches
from jaxenv.learn.parts.distributions import ActionDistribution
from jaxenv.learn.parts.networks import Network, Normaliser
from jaxenv.learn.parts.normalisers import RunningStatistics
from jaxenv.learn.parts.returns import advantages
from jaxenv.learn.runs.run import Report, Run
from jaxenv.learn.training import train

Settings = PPO

__all__ = [
    "PPO",
    "PQN",
    "SAC",
    "ActionDistribution",
    "ActorCritic",
    "Agent",
    "Algorithm",
    "Network",
    "Normaliser",
    "Policy",
    "Report",
    "Run",
    "RunningStatistics",
    "Settings",
    "advantages",
    "load_policy",
    "optimiser",
    "preset",
    "run",
    "scan_minibatches",
    "sweep",
    "train",
]
