"""Gymnasium's toy text tasks."""

import functools

from jaxenv.core.registry import register
from jaxenv.envs.toy_text.blackjack import Blackjack
from jaxenv.envs.toy_text.cliff_walking import CliffWalking
from jaxenv.envs.toy_text.frozen_lake import FrozenLake
from jaxenv.envs.toy_text.taxi import Taxi

register("Blackjack-v1", Blackjack)
register("CliffWalking-v1", CliffWalking)
register("CliffWalkingSlippery-v1", functools.partial(CliffWalking, is_slippery=True))
register("FrozenLake-v1", FrozenLake)
register("FrozenLake8x8-v1", functools.partial(FrozenLake, map_name="8x8", max_steps=200))
register("Taxi-v4", Taxi)

__all__ = ["Blackjack", "CliffWalking", "FrozenLake", "Taxi"]
