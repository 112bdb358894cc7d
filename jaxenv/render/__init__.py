"""Drawing primitives for an env's `render`."""

from jaxenv.render import colours
from jaxenv.render.canvas import Canvas

__all__ = ["Canvas", "colours"]
