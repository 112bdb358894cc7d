"""Algorithms for any spec, the contract for your own, and the experiments around them."""

from jaxenv.batch.policies import Acted
from jaxenv.learn.algorithm import Algorithm
from jaxenv.learn.algorithms import PPO, PQN, SAC, fast_preset, preset
from jaxenv.learn.algorithms.ppo_state import Minibatch, Model, PPOState
from jaxenv.learn.distributions import ActionDistribution
from jaxenv.learn.experiments.api import run, sweep
from jaxenv.learn.experiments.compare import Comparison, compare
from jaxenv.learn.experiments.results import Report, Run, load_policy, load_run
from jaxenv.learn.minibatches import scan_minibatches
from jaxenv.learn.networks import ActorCritic, Network
from jaxenv.learn.normalisation import Normaliser, RunningStatistics
from jaxenv.learn.optimisers import gradient_step, optimiser
from jaxenv.learn.policy import Policy
from jaxenv.learn.returns import advantages
from jaxenv.learn.training import TrainState, continue_training, init_training, train

__all__ = [
    "PPO",
    "PQN",
    "SAC",
    "Acted",
    "ActionDistribution",
    "ActorCritic",
    "Algorithm",
    "Comparison",
    "Minibatch",
    "Model",
    "Network",
    "Normaliser",
    "PPOState",
    "Policy",
    "Report",
    "Run",
    "RunningStatistics",
    "TrainState",
    "advantages",
    "compare",
    "continue_training",
    "fast_preset",
    "gradient_step",
    "init_training",
    "load_policy",
    "load_run",
    "optimiser",
    "preset",
    "run",
    "scan_minibatches",
    "sweep",
    "train",
]
