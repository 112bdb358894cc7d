"""Tasks in which several agents act at once, along a leading axis."""

from jaxenv.core.registry import register
from jaxenv.envs.multi_agent.simple_spread import SimpleSpread
from jaxenv.envs.multi_agent.tag import Tag

register("MPE/SimpleSpread-v0", SimpleSpread)
register("Tag-v0", Tag)

__all__ = ["SimpleSpread", "Tag"]
