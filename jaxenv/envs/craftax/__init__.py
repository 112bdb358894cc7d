"""Craftax's two games, `classic` and `full`. In each, begin with `env`, and then `turn`.

The files beside them hold what both games have alike.
"""

from jaxenv.core.registry import register
from jaxenv.envs.craftax.classic.env import CraftaxClassic
from jaxenv.envs.craftax.full.env import Craftax

register("Craftax-Classic-Symbolic-v1", CraftaxClassic)
register("Craftax-Symbolic-v1", Craftax)

__all__ = ["Craftax", "CraftaxClassic"]
