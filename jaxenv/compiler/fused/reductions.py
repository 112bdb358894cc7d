"""Sums, maxima and the like along some axes, of one array or of several together."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxenv.compiler.fused.arrays import TILE, Array, Axis, Memory, Tile, View, tiles
from jaxenv.compiler.fused.code import Code, Vector

Combine = Callable[..., list[Vector]]

_LONG_ROW = 32


def reduce(
    code: Code,
    axes: Sequence[int],
    arrays: Sequence[Array],
    neutrals: Sequence[Array],
    combine: Combine,
    targets: Sequence[Memory],
) -> None:
    shape = arrays[0].shape
    order = [*axes, *(axis for axis in range(len(shape)) if axis not in axes)]
    moved = [Axis(order.index(axis)) for axis in range(len(shape))]
    views = [View(tuple(shape[axis] for axis in order), x.dtype, x, moved) for x in arrays]
    lengths = [shape[axis] for axis in axes]
    # Long rows are read as they lie, and not across.
    is_along_rows = len(shape) - 1 in axes and shape[-1] >= _LONG_ROW
    room = TILE // _fit(lengths, TILE)[-1] if is_along_rows else TILE
    for tile in tiles(code, targets[0].shape, room):
        # A tile of the result that is narrow leaves room for several rows at a time.
        sizes = _fit(lengths, TILE // tile.width)
        rows = Tile.box(sizes)
        offsets = np.vstack([rows.offsets.repeat(tile.width, 1), np.tile(tile.offsets, rows.width)])
        width = rows.width * tile.width
        totals = [Memory.make(code, (width,), each.dtype) for each in arrays]
        for total, neutral in zip(totals, neutrals, strict=True):
            code.store(total.pointer, code.spread(neutral.whole(code), width))
        with code.loops(lengths, sizes) as starts:
            found = [view.read(code, Tile((*starts, *tile.starts), offsets)) for view in views]
            so_far = [total.whole(code) for total in totals]
            for total, vector in zip(totals, combine(*so_far, *found), strict=True):
                code.store(total.pointer, vector)
        folded = _fold(code, [total.whole(code) for total in totals], tile.width, combine)
        for target, vector in zip(targets, folded, strict=True):
            target.write(code, tile, vector)


def _fit(lengths: Sequence[int], room: int) -> list[int]:
    """Return the sides of a box of at most `room` numbers, whose copies fill these lengths."""
    sizes: list[int] = []
    for length in reversed(lengths):
        sizes.insert(0, max(size for size in range(1, room + 1) if length % size == 0))
        room //= sizes[0]
    return sizes


def _fold(code: Code, vectors: list[Vector], width: int, combine: Combine) -> list[Vector]:
    """Combine the rows of this width in each vector, by halves."""

    def rows(first: int, stop: int) -> list[Vector]:
        return [code.pick(np.arange(first * width, stop * width), each) for each in vectors]

    count = vectors[0].width // width
    if count == 1:
        return vectors
    half = count // 2
    folded = _fold(code, combine(*rows(0, half), *rows(half, 2 * half)), width, combine)
    return combine(*folded, *rows(count - 1, count)) if count % 2 else folded
