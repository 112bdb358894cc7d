"""Experience as mini-batches: datasets, a replay buffer, and the files that hold them."""

from jaxenv.data.batches import TrajectoryBatch, TransitionBatch
from jaxenv.data.dataset import Dataset
from jaxenv.data.loading import load
from jaxenv.data.replay import ReplayBuffer

__all__ = ["Dataset", "ReplayBuffer", "TrajectoryBatch", "TransitionBatch", "load"]
