"""Tasks whose action is part continuous and part discrete."""

from jaxenv.core.registry import register
from jaxenv.envs.hybrid.courier import Courier

register("Courier-v0", Courier)

__all__ = ["Courier"]
