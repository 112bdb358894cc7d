"""How fast a task's pictures are to be shown."""

from jaxenv.core.env import Env
from jaxenv.core.wrapper import layers

USUAL_FPS = 20


def render_fps(env: Env) -> int:
    """Return the outermost `render_fps` that is declared. A simulated body plays in real time."""
    for layer in layers(env):
        if hasattr(type(layer), "render_fps"):
            return layer.render_fps  # type: ignore[attr-defined]
        if hasattr(type(layer), "dt") and hasattr(layer, "frame_skip"):
            return max(1, round(1 / layer.dt))  # type: ignore[attr-defined]
    return USUAL_FPS
