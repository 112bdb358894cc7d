"""Rewards of any shape and structure, for the interfaces that take one number."""

from typing import Any

import jax
import numpy as np

from jaxenv.specs import EnvSpec, SpecError


def has_parts(reward: Any, lane_axes: int = 0) -> bool:
    return not isinstance(reward, np.ndarray) or reward.ndim > lane_axes


def total(reward: Any, lanes: tuple[int, ...] = ()) -> np.ndarray:
    """Return each lane's sum over all agents and parts."""
    sums = [part.reshape(*lanes, -1).sum(axis=-1) for part in jax.tree.leaves(reward)]
    return np.asarray(sum(sums))


def require_one_each(spec: EnvSpec, library: str) -> None:
    """Refuse a reward that `for_each_agent` cannot share out."""
    shapes = (), (spec.agents or spec.players,)
    if any(leaf.shape not in shapes for leaf in jax.tree.leaves(spec.reward)):
        raise SpecError(f"{library} needs one reward for each agent that acts, not {spec.reward}")


def for_each_agent(reward: Any, agents: int, lanes: tuple[int, ...] = ()) -> np.ndarray:
    """Return each agent's sum over the parts. A part that is a single number goes to them all."""
    parts = [part.reshape(*lanes, -1) for part in jax.tree.leaves(reward)]
    return np.broadcast_to(sum(parts), (*lanes, agents))
