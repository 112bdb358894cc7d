"""Reading and writing at places that are known only when the function runs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxenv.compiler.fused.arithmetic import clamp, convert
from jaxenv.compiler.fused.arrays import (
    TILE,
    Array,
    Axis,
    Formula,
    Memory,
    Recipe,
    Tile,
    View,
    copy,
)
from jaxenv.compiler.fused.code import ADDRESS, FLAG, Code, Vector, literal
from jaxenv.compiler.fused.reading import Operation

# Shorter ones are fetched number by number, for a whole tile at once.
_SHORTEST_ROW_COPIED = 4


def dynamic_window(
    code: Code, source: Array, shape: tuple[int, ...], starts: Sequence[Array]
) -> View:
    """Return the part of this shape that begins at `starts`, moved as need be to lie within."""
    room = np.subtract(source.shape, shape).tolist()
    axes = [
        Axis(axis, start=_within(code, start.whole(code), last) if last else None)
        for axis, (start, last) in enumerate(zip(starts, room, strict=True))
    ]
    return View(shape, source.dtype, source, axes)


def gather(
    code: Code, operation: Operation, source: Array, indices: Array, make_room: Callable[[], Memory]
) -> Array:
    numbers, sizes = operation.attributes["dimension_numbers"], operation.attributes["slice_sizes"]
    shape = operation.results[0].shape
    follows, starts = _match_axes(
        *(shape, source, indices, numbers.index_vector_dim, numbers.start_index_map),
        *(numbers.offset_dims, numbers.collapsed_slice_dims),
        dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)),
    )

    def read_start(axis: int, tile: Tile) -> Vector:
        return _within(code, starts[axis].read(code, tile), source.shape[axis] - sizes[axis])

    def find_window(source: Array, counters: Sequence[Vector | None]) -> View:
        corner = Tile.box([1] * len(shape), counters)
        axes = [
            Axis(each, start=read_start(axis, corner))
            if axis in starts
            else Axis(each, start=None if each is None else counters[each])
            for axis, each in enumerate(follows)
        ]
        return View(window_shape, source.dtype, source, axes)

    window_shape = tuple(n if axis in numbers.offset_dims else 1 for axis, n in enumerate(shape))
    if window_shape == shape:
        return find_window(source, [None] * len(shape))
    memory = source.in_memory(code)
    if math.prod(shape) > TILE and window_shape[-1] >= _SHORTEST_ROW_COPIED:
        result = make_room()
        with code.loops(shape, window_shape) as counters:
            own = [Axis(axis, start=counter) for axis, counter in enumerate(counters)]
            copy(code, find_window(memory, counters), View(window_shape, result.dtype, result, own))
        return result

    def collect(tile: Tile) -> Vector:
        places = literal(0, ADDRESS, tile.width)
        for axis, stride in enumerate(memory.strides):
            parts = [read_start(axis, tile)] if axis in starts else []
            parts += [] if (each := follows[axis]) is None else [tile.along(code, each)]
            for part in parts:
                places = code.apply("add", code.apply("mul", part, stride), places)
        return memory.gather(code, places)

    return Recipe(shape, source.dtype, collect)


def scatter(
    code: Code,
    operation: Operation,
    target: Memory,
    indices: Array,
    updates: Array,
    combine: Callable[..., Vector],
) -> None:
    """Combine each window of `updates` with its place in `target`, unless a part lies outside."""
    numbers = operation.attributes["scatter_dimension_numbers"]
    spanned = numbers.update_window_dims
    follows, starts = _match_axes(
        *(updates.shape, target, indices, numbers.index_vector_dim),
        *(numbers.scattered_dims_to_operand_dims, spanned, numbers.inserted_window_dims),
        dict(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True)),
    )
    shape = tuple(n if axis in spanned else 1 for axis, n in enumerate(updates.shape))
    with code.loops(updates.shape, shape) as counters:
        corner, fits, axes = Tile.box([1] * len(shape), counters), literal(True, FLAG), []
        for axis, each in enumerate(follows):
            start = None if each is None else counters[each]
            if axis in starts:
                start = convert(code, starts[axis].read(code, corner), ADDRESS)
                last = target.shape[axis] - (1 if each is None else shape[each])
                fits = code.apply("and", code.apply("icmp ule", start, last), fits)
            axes.append(Axis(each, start=start))
        old = View(shape, target.dtype, target, axes)
        own = [Axis(axis, start=counter) for axis, counter in enumerate(counters)]
        new = View(shape, target.dtype, updates, own)
        with code.only_if(fits):
            copy(code, Formula(shape, target.dtype, combine, [old, new]), old)


def _match_axes(
    shape: tuple[int, ...],
    array: Array,
    indices: Array,
    vector_axis: int,
    indexed: Sequence[int],
    spanned: Sequence[int],
    collapsed: Sequence[int],
    batched: dict[int, int],
) -> tuple[list[Any], dict[int, Array]]:
    """Relate an `array` to the windows, of this `shape` in all, that are read from it or written.

    Return which axis of the windows each of its axes follows, if any. For each axis that is
    `indexed`, also return where each number's window starts.
    """
    counting = [axis for axis in range(len(shape)) if axis not in spanned]
    of_indices = [axis for axis in range(len(indices.shape)) if axis != vector_axis]
    shared, rest = dict(zip(of_indices, counting, strict=True)), iter(spanned)
    follows = [
        shared[batched[axis]] if axis in batched else None if axis in collapsed else next(rest)
        for axis in range(len(array.shape))
    ]

    def component(number: int) -> Array:
        axes = [Axis(shared.get(i), number * (i == vector_axis)) for i in range(len(indices.shape))]
        return View(shape, indices.dtype, indices, axes)

    return follows, {axis: component(number) for number, axis in enumerate(indexed)}


def _within(code: Code, index: Vector, last: int) -> Vector:
    last = min(last, np.iinfo(index.dtype).max)
    low, high = (literal(end, index.dtype, index.width) for end in (0, last))
    return convert(code, clamp(code, low, index, high), ADDRESS)
