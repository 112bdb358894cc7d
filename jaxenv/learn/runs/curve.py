"""A learning curve as a PNG. Pillow draws it, which spares users a plotting library."""

import io
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxenv.render import colours

_MOST_POINTS = 200
# Drawn at twice its size and then shrunk, for smooth lines.
_WIDTH, _HEIGHT = 1440, 880
_LEFT, _RIGHT, _TOP, _BOTTOM = 150, 1370, 90, 770


def draw_curve(title: str, steps: np.ndarray, returns: np.ndarray, episodes: np.ndarray) -> bytes:
    """Plot the mean over seeds, in a band from the worst to the best.

    `returns` and `episodes` hold the mean and the number of the episodes that ended in each update,
    with shape `(updates, seeds)`.
    """
    last, (steps, returns) = steps[-1], _pooled(steps, returns, episodes)
    y_ticks = _ticks(returns.min(), returns.max()) if len(steps) else _ticks(0, 1)

    def points(xs: np.ndarray, ys: np.ndarray) -> list[tuple[float, float]]:
        x = np.interp(xs, (0, last), (_LEFT, _RIGHT))
        return list(zip(x, np.interp(ys, y_ticks[[0, -1]], (_BOTTOM, _TOP)), strict=True))

    image = Image.new("RGB", (_WIDTH, _HEIGHT), colours.WHITE)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(28)

    def label(x: float, y: float, text: str, anchor: str) -> None:
        draw.text((x, y), text, colours.DARK, font, anchor)

    for tick in y_ticks:
        start, end = points(np.array([0, last]), np.full(2, tick))
        draw.line([start, end], colours.LIGHT, 2)
        label(_LEFT - 16, start[1], f"{tick:g}", "rm")
    for tick in (ticks := _ticks(0, last))[ticks <= last]:
        label(_LEFT + (_RIGHT - _LEFT) * tick / last, _BOTTOM + 16, f"{tick:,.0f}", "mt")
    seeds = returns.shape[1]
    band = f"; mean, worst and best of {seeds} seeds" if seeds > 1 else ""
    label(_LEFT, _TOP / 2, f"{title}: return in training{band}", "lm")
    label((_LEFT + _RIGHT) / 2, _HEIGHT - 30, "steps", "mm")

    if len(steps):
        outline = points(steps, returns.min(axis=1)) + points(steps, returns.max(axis=1))[::-1]
        draw.polygon(outline, colours.SKY)
        mean = points(steps, returns.mean(axis=1))
        draw.line(mean, colours.BLUE, 5, "curve")
        draw.circle(mean[-1], 7, colours.BLUE)
    else:
        label((_LEFT + _RIGHT) / 2, (_TOP + _BOTTOM) / 2, "no episode has ended", "mm")
    content = io.BytesIO()
    image.reduce(2).save(content, "PNG")
    return content.getvalue()


def _pooled(
    steps: np.ndarray, returns: np.ndarray, episodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pool neighbouring updates, until each seed has ended an episode in each pool."""
    width = math.ceil(len(steps) / _MOST_POINTS)
    counts = np.where(np.isfinite(returns), episodes, 0)
    totals = np.where(counts > 0, returns, 0).astype(float) * counts
    start, ends, means = 0, [], []
    for end in [*range(width, len(steps), width), len(steps)]:
        if (count := counts[start:end].sum(axis=0)).all():
            ends.append(steps[end - 1])
            means.append(totals[start:end].sum(axis=0) / count)
            start = end
    return np.array(ends), np.reshape(means, (-1, returns.shape[1]))


def _ticks(low: float, high: float) -> np.ndarray:
    """Return a few round numbers that span a range."""
    low, high = (low, high) if low < high else (low - 1, high + 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 6)
    return gap * np.arange(math.floor(low / gap), math.ceil(high / gap) + 1)
