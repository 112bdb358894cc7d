"""Craftax-Classic, with a file for each part of the game. Begin with `env`, and then `turn`."""

from jaxenv.core.registry import register
from jaxenv.envs.craftax.env import CraftaxClassic

register("Craftax-Classic-Symbolic-v1", CraftaxClassic)

__all__ = ["CraftaxClassic"]
