"""Learning curves as a PNG. Pillow draws them, which spares users a plotting library."""

import io
import itertools
import math
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxenv.learn.contract.arrays import Arrays
from jaxenv.render import colours

_MOST_POINTS, _MOST_NAMED = 200, 32
# Drawn at twice its size and then shrunk, for smooth lines.
_WIDTH, _HEIGHT, _LEGEND_ROW = 1440, 880, 40
_LEFT, _RIGHT, _TOP, _BOTTOM = 150, 1370, 90, 770
_COLOURS = (
    *(colours.BLUE, colours.ORANGE, colours.GREEN, colours.RED),
    *(colours.DARK, colours.PINK, colours.SKY, colours.GREY),
)


class Line(NamedTuple):
    """The returns of each seed, of shape `(points, seeds)`, and the steps of the whole run."""

    name: str
    what: str
    steps: np.ndarray
    returns: np.ndarray
    last: int

    @classmethod
    def of(cls, name: str, steps: np.ndarray, metrics: Arrays) -> Self:
        """Take the returns in training. In self-play those cancel out, so evaluations serve."""
        what, returns, counts = "return in training", metrics["mean_return"], metrics["episodes"]
        if (first := metrics.get("mean_return_player_0")) is not None:
            what, returns = "player 0's return in self-play", first
            if (evaluated := metrics.get("eval_return")) is not None:
                what, returns, counts = "return against random players", evaluated, counts * 0 + 1
        return cls(name, what, *_pooled(steps, returns, counts), int(steps[-1]))


def draw_curves(panels: dict[str, list[Line]]) -> bytes:
    """Plot each line's mean over seeds, in a band from the worst to the best, a panel a title."""
    names = dict.fromkeys(line.name for lines in panels.values() for line in lines)
    palette = dict(zip(names, itertools.cycle(_COLOURS)))
    pictures = [_panel(title, lines, palette) for title, lines in panels.items()]
    sheet = Image.new("RGB", (_WIDTH // 2, sum(each.height for each in pictures)))
    tops = itertools.accumulate((each.height for each in pictures), initial=0)
    for picture, top in zip(pictures, tops, strict=False):
        sheet.paste(picture, (0, top))
    content = io.BytesIO()
    sheet.save(content, "PNG")
    return content.getvalue()


def _panel(title: str, lines: list[Line], palette: dict[str, colours.Colour]) -> Image.Image:
    last, drawn = max(line.last for line in lines), [line for line in lines if len(line.steps)]
    every = np.concatenate([line.returns.ravel() for line in drawn] or [np.array([0, 1])])
    y_ticks, named = _ticks(every.min(), every.max()), [line for line in lines if line.name]
    named = named[:_MOST_NAMED]

    def points(xs: np.ndarray, ys: np.ndarray) -> list[tuple[float, float]]:
        x = np.interp(xs, (0, last), (_LEFT, _RIGHT))
        return list(zip(x, np.interp(ys, y_ticks[[0, -1]], (_BOTTOM, _TOP)), strict=True))

    image = Image.new("RGB", (_WIDTH, _HEIGHT + _LEGEND_ROW * len(named)), colours.WHITE)
    draw, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(28)

    def label(x: float, y: float, text: str, anchor: str) -> None:
        draw.text((x, y), " ".join(text.splitlines()), colours.DARK, font, anchor)

    for tick in y_ticks:
        start, end = points(np.array([0, last]), np.full(2, tick))
        draw.line([start, end], colours.LIGHT, 2)
        label(_LEFT - 16, start[1], f"{tick:g}", "rm")
    for tick in (ticks := _ticks(0, last))[ticks <= last]:
        label(_LEFT + (_RIGHT - _LEFT) * tick / last, _BOTTOM + 16, f"{tick:,.0f}", "mt")
    band = "; mean, worst and best seed" if any(line.returns.shape[1] > 1 for line in lines) else ""
    whats = ", or ".join(dict.fromkeys(line.what for line in lines))
    label(_LEFT, _TOP / 2, f"{title}: {whats}{band}", "lm")
    label((_LEFT + _RIGHT) / 2, _HEIGHT - 30, "steps", "mm")

    for name, _, steps, returns, _ in drawn:
        outline = points(steps, returns.min(axis=1)) + points(steps, returns.max(axis=1))[::-1]
        draw.polygon(outline, (*palette[name], 56))
    for name, _, steps, returns, _ in drawn:
        mean = points(steps, returns.mean(axis=1))
        draw.line(mean, palette[name], 5, "curve")
        draw.circle(mean[-1], 7, palette[name])
    for row, line in enumerate(named):
        y = _HEIGHT + _LEGEND_ROW * (row + 0.3)
        draw.line([(_LEFT, y), (_LEFT + 50, y)], palette[line.name], 8)
        label(_LEFT + 66, y, line.name, "lm")
    if not drawn:
        label((_LEFT + _RIGHT) / 2, (_TOP + _BOTTOM) / 2, "no episode has ended", "mm")
    return image.reduce(2)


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
