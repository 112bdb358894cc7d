"""The operations that show an array in another order, or put several together."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxenv.compiler.fused.arithmetic import convert
from jaxenv.compiler.fused.arrays import (
    TILE,
    Array,
    Axis,
    Constant,
    Memory,
    Recipe,
    Tile,
    View,
    copy,
    window,
)
from jaxenv.compiler.fused.code import Code, Vector
from jaxenv.compiler.fused.reading import Operation, UnsupportedError


def _broadcast(operation: Operation, shape: tuple[int, ...]) -> list[Axis]:
    pairs = zip(operation.attributes["broadcast_dimensions"], shape, strict=True)
    return [Axis(None if length == 1 else axis) for axis, length in pairs]


def _transpose(operation: Operation, shape: tuple[int, ...]) -> list[Axis]:
    return [Axis(operation.attributes["permutation"].index(axis)) for axis in range(len(shape))]


def _slice(operation: Operation, shape: tuple[int, ...]) -> list[Axis]:
    settings = operation.attributes
    return list(map(Axis, range(len(shape)), settings["start_indices"], settings["strides"]))


def _reverse(operation: Operation, shape: tuple[int, ...]) -> list[Axis]:
    turned = operation.attributes["dimensions"]
    return [Axis(i, length - 1, -1) if i in turned else Axis(i) for i, length in enumerate(shape)]


VIEWS: dict[str, Callable[[Operation, tuple[int, ...]], list[Axis]]] = {
    "broadcast_in_dim": _broadcast,
    "reverse": _reverse,
    "slice": _slice,
    "transpose": _transpose,
}


def keeps_its_axes(before: tuple[int, ...], after: tuple[int, ...]) -> bool:
    """Return whether a change of shape only adds or drops axes of length 1."""
    return [n for n in before if n != 1] == [n for n in after if n != 1]


def with_unit_axes(array: Array, shape: tuple[int, ...]) -> View:
    long_axes = (axis for axis, length in enumerate(shape) if length != 1)
    axes = [Axis(None if length == 1 else next(long_axes)) for length in array.shape]
    return View(shape, array.dtype, array, axes)


def iota(code: Code, shape: tuple[int, ...], dtype: np.dtype, axis: int) -> Array:
    if math.prod(shape) <= TILE:
        return Constant(shape, dtype, np.indices(shape)[axis])
    counted = np.dtype(np.int32) if dtype.kind == "f" else dtype
    return Recipe(shape, dtype, lambda tile: convert(code, tile.along(code, axis, counted), dtype))


def concatenate(
    code: Code, pieces: Sequence[Array], axis: int, make_room: Callable[[], Memory]
) -> Array:
    """Return a small array as a recipe for its one tile, and a large one in memory."""
    pieces = [piece for piece in pieces if piece.size]
    *firsts, length = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    shape = *pieces[0].shape[:axis], length, *pieces[0].shape[axis + 1 :]

    def merge(tile: Tile) -> Vector:
        along, merged = tile.offsets[axis], None
        for piece, first in zip(pieces, firsts, strict=True):
            is_here = (along >= first) & (along < first + piece.shape[axis])
            offsets = tile.offsets[:, is_here]
            offsets[axis] -= first
            part = piece.read(code, Tile(tile.starts, offsets))
            part = code.pick(np.maximum(np.cumsum(is_here) - 1, 0), part)
            places = np.arange(tile.width) + tile.width * is_here
            merged = part if merged is None else code.pick(places, merged, part)
        assert merged is not None
        return merged

    merging = Recipe(shape, pieces[0].dtype, merge)
    if merging.size <= TILE:
        return merging
    room = make_room()
    if math.prod(shape[axis:]) <= TILE:  # Then each tile has some of every piece.
        return copy(code, merging, room)
    for piece, first in zip(pieces, firsts, strict=True):
        copy(code, piece, window(room, piece.shape, axis, first))
    return room


def pad(operation: Operation, array: Array, filler: Array, join: Callable[..., Array]) -> Array:
    """Pad one axis after another, where `join(pieces, axis)` concatenates."""
    settings = operation.attributes
    if any(settings["interior_padding"]):
        raise UnsupportedError("padding between numbers")
    margins = zip(settings["edge_padding_low"], settings["edge_padding_high"], strict=True)
    for axis, (low, high) in enumerate(margins):

        def resize(
            length: int, axis: int = axis, shape: tuple[int, ...] = array.shape
        ) -> tuple[int, ...]:
            return *shape[:axis], max(length, 0), *shape[axis + 1 :]

        if low > 0 or high > 0:
            before, after = (View(resize(n), array.dtype, filler, ()) for n in (low, high))
            length = array.shape[axis] + low + high
            array = window(join([before, array, after], axis), resize(length), axis, max(-low, 0))
        elif low or high:
            array = window(array, resize(array.shape[axis] + low + high), axis, -low)
    return array
