"""Showing a task to a person in a terminal."""

import inspect
import re
from typing import Any

import jax
import numpy as np
from PIL import Image
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text

from jaxenv.core.env import Env
from jaxenv.core.wrapper import layers
from jaxenv.envs.boards import notation
from jaxenv.envs.boards.game import BoardGame

_FEW_NUMBERS = 16
_LINES_BELOW = 4
_SHADES = np.array(list("@%#*+=-:. "))


class Screen:
    """It shows a board as a diagram, and else the task's picture or, without one, its numbers."""

    def __init__(self, env: Env) -> None:
        self.env, self.console = env, Console(markup=False, highlight=False, emoji=False)
        self.render: Any = jax.jit(env.render)

    def say(self, text: str, end: str = "\n") -> None:
        self.console.print(text, end=end, soft_wrap=True)

    def explain_actions(self) -> None:
        """Say what the task's own docstring does."""
        about = inspect.getdoc(layers(self.env)[-1]) or ""
        topics = "Players|End" if isinstance(self.env, BoardGame) else "Agents|Action|End"
        for found in re.finditer(rf"^- ((?:{topics}):.*(?:\n  .*)*)", about, re.M):
            self.console.print(" ".join(found[1].split()))

    def show(self, inner: Any, observation: Any) -> None:
        if isinstance(self.env, BoardGame):
            return self.say(notation.diagram(self.env, inner))
        try:
            self._draw(np.asarray(self.render(inner)))
            is_drawn = True
        except NotImplementedError:
            is_drawn = False
        parts = jax.tree.leaves_with_path(observation)
        if not is_drawn or sum(np.size(part) for _, part in parts) <= _FEW_NUMBERS:
            for path, part in parts:
                numbers = np.array2string(np.asarray(part) + 0, precision=3, suppress_small=True)
                self.say(f"observation{jax.tree_util.keystr(path)}: {numbers}")
        return None

    def _draw(self, frame: np.ndarray) -> None:
        """A character is two pixels, one above the other."""
        height, width = frame.shape[:2]
        lines = max(self.console.height - _LINES_BELOW, 8)
        scale = min(self.console.width / width, 2 * lines / height)
        size = max(int(width * scale), 1), 2 * max(int(height * scale / 2), 1)
        pixels = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BOX))
        for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
            line = Text()
            if self.console.color_system is None or self.console.no_color:
                brightness = np.mean([upper, lower], axis=(0, 2)) / 256
                line.append("".join(_SHADES[(brightness * len(_SHADES)).astype(int)]))
            else:
                for top, bottom in zip(upper.tolist(), lower.tolist(), strict=True):
                    line.append(
                        "▀", Style(color=Color.from_rgb(*top), bgcolor=Color.from_rgb(*bottom))
                    )
            self.console.print(line, soft_wrap=True)
