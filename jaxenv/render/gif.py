"""Frames as an animated GIF."""

import base64
import io
import math
from pathlib import Path

import numpy as np

from jaxenv.render import colours

_MARGIN = 2


class GifPath(type(Path())):  # type: ignore[misc]
    """A path that a notebook shows as its animation."""

    def _repr_html_(self) -> str | None:
        if self.suffix.lower() != ".gif" or not (file := self.expanduser()).is_file():
            return None
        return f'<img src="data:image/gif;base64,{base64.b64encode(file.read_bytes()).decode()}">'


def tiled(frames: np.ndarray) -> np.ndarray:
    """Lay out `(time, n, height, width, 3)` as one nearly square grid for each time."""
    time, n = frames.shape[:2]
    if n == 1:
        return frames[:, 0]
    columns = math.ceil(math.sqrt(n))
    rows = math.ceil(n / columns)
    padding = (0, 0), (0, rows * columns - n), (_MARGIN,) * 2, (_MARGIN,) * 2, (0, 0)
    tiles = np.pad(frames, padding, constant_values=colours.GREY[1])
    height, width = tiles.shape[2:4]
    grid = tiles.reshape(time, rows, columns, height, width, 3).swapaxes(2, 3)
    return grid.reshape(time, rows * height, columns * width, 3)


def encode_gif(frames: np.ndarray, fps: float) -> bytes:
    """Return a looping GIF of `(time, height, width, 3)` frames."""
    from PIL import Image  # Imported on use, to keep `import jaxenv` light.

    first, *rest = (
        Image.fromarray(frame).quantize(64, Image.Quantize.FASTOCTREE) for frame in frames
    )
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
    return content.getvalue()
