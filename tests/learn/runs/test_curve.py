import io

import numpy as np
from PIL import Image

from jaxenv.learn.runs.curve import Line, draw_curves
from jaxenv.render import colours


def line_of(returns):
    """Return the height of the curve in each column, as a share of the picture's."""
    returns = np.array(returns, float)[:, None]
    steps = 100 * np.arange(1, len(returns) + 1)
    line = Line.of("", steps, {"mean_return": returns, "episodes": np.isfinite(returns)})
    with Image.open(io.BytesIO(draw_curves({"": [line]}))) as image:
        is_line = (np.array(image) == colours.BLUE).all(axis=2)
    return 1 - is_line.argmax(axis=0)[is_line.any(axis=0)] / len(is_line)


def test_the_curve_spans_the_picture_whatever_the_returns():
    heights = line_of([-900, np.nan, -700, -600])
    assert heights[0] < 0.2
    assert heights[-1] > 0.8
    assert line_of([np.nan, np.nan]).size == 0
