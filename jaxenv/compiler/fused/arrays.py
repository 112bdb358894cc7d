"""A lane's arrays, each of which can give a tile of its numbers as one vector.

A small array is one vector. A large one is in memory, or else is a recipe, which the loop that
needs it follows for one tile at a time.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from jaxenv.compiler.fused.arithmetic import convert
from jaxenv.compiler.fused.code import (
    ADDRESS,
    BYTE,
    FLAG,
    Code,
    Vector,
    literal,
    to_power_of_two,
    type_of,
)

# The most numbers in a vector. LLVM spreads one over as many registers as it needs.
TILE = 64

Target = TypeVar("Target", bound="Array")


class Tile(NamedTuple):
    """Places in an array. Along each axis they are a number that a loop may give, plus offsets."""

    starts: tuple[Vector | None, ...]
    offsets: np.ndarray

    @classmethod
    def box(cls, shape: Sequence[int], starts: Sequence[Vector | None] | None = None) -> "Tile":
        offsets = np.indices(shape).reshape(len(shape), math.prod(shape))
        return cls(tuple(starts or [None] * len(shape)), offsets)

    @property
    def width(self) -> int:
        return self.offsets.shape[1]

    def along(self, code: Code, axis: int, dtype: np.dtype = ADDRESS) -> Vector:
        offsets, start = literal(self.offsets[axis], dtype), self.starts[axis]
        if start is None:
            return offsets
        return code.apply("add", code.spread(convert(code, start, dtype), self.width), offsets)


@dataclasses.dataclass(eq=False)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, code: Code, tile: Tile) -> Vector:
        raise NotImplementedError

    def write(self, code: Code, tile: Tile, vector: Vector) -> None:
        raise NotImplementedError

    def whole(self, code: Code) -> Vector:
        return self.read(code, Tile.box(self.shape))

    def in_memory(self, code: Code) -> "Memory":
        return copy(code, self, Memory.make(code, self.shape, self.dtype))

    def reshape(self, code: Code, shape: tuple[int, ...]) -> "Array":
        return dataclasses.replace(self.in_memory(code), shape=shape)


@dataclasses.dataclass(eq=False)
class Memory(Array):
    """Numbers in a row. `origins` are the function's arguments that this may be, by number."""

    pointer: str
    origins: frozenset[int] = frozenset()

    @classmethod
    def make(cls, code: Code, shape: tuple[int, ...], dtype: np.dtype) -> "Memory":
        if (size := math.prod(shape)) > TILE:
            return cls(shape, dtype, code.reserve(size * dtype.itemsize))
        return cls(
            shape, dtype, code.allocate(type_of(BYTE if dtype == FLAG else dtype, size or 1))
        )

    @property
    def strides(self) -> list[int]:
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

    def in_memory(self, code: Code) -> "Memory":
        return self

    def read(self, code: Code, tile: Tile) -> Vector:
        pointer, places = self._locate(code, tile)
        if (span := places.max() + 1) <= 4 * tile.width:
            return code.pick(places, code.load(pointer, self.dtype, span))
        apart, order = np.unique(places, return_inverse=True)
        return code.pick(
            order, dataclasses.replace(self, pointer=pointer).gather(code, literal(apart, ADDRESS))
        )

    def gather(self, code: Code, places: Vector) -> Vector:
        """Return the numbers at any places, which count along the whole row."""
        pointers, width = code.advance(self.pointer, self.dtype, places), places.width
        if width == 1:
            return code.load(pointers, self.dtype, 1)
        dtype = BYTE if self.dtype == FLAG else self.dtype
        kind, every = type_of(dtype, width), literal(True, FLAG, width)
        addresses = f"<{to_power_of_two(width)} x ptr> align {dtype.itemsize} {pointers}"
        arguments = f"{addresses}, {every}, {kind} poison"
        found = Vector(code.name(f"call {kind} @llvm.masked.gather({arguments})"), dtype, width)
        return code.cast("trunc", found, FLAG) if self.dtype == FLAG else found

    def write(self, code: Code, tile: Tile, vector: Vector) -> None:
        pointer, places = self._locate(code, tile)
        for run in np.split(np.arange(tile.width), np.flatnonzero(np.diff(places) != 1) + 1):
            start = code.advance(pointer, self.dtype, literal(places[run[0]], ADDRESS))
            code.store(start, code.pick(run, vector))

    def _locate(self, code: Code, tile: Tile) -> tuple[str, np.ndarray]:
        """Return the lowest address in a tile, and how far beyond it each number lies."""
        places = np.array(self.strides, int) @ tile.offsets
        first = literal(places.min(), ADDRESS)
        for start, stride in zip(tile.starts, self.strides, strict=True):
            if start is not None:
                first = code.apply("add", code.apply("mul", start, stride), first)
        return code.advance(self.pointer, self.dtype, first), places - places.min()


@dataclasses.dataclass(eq=False)
class Register(Array):
    """A small array. Should its numbers need addresses, it is stored where it was computed."""

    vector: Vector
    birthplace: list[str]
    home: Memory | None = None

    @classmethod
    def of(cls, code: Code, array: Array) -> "Register":
        return cls(array.shape, array.dtype, array.whole(code), code.bookmark())

    def read(self, code: Code, tile: Tile) -> Vector:
        if any(tile.starts):
            return self.in_memory(code).read(code, tile)
        return code.pick(_count_along(self.shape, tile), self.vector)

    def in_memory(self, code: Code) -> Memory:
        if self.home is None:
            with code.going_back_to(self.birthplace):
                self.home = Memory.make(code, self.shape, self.dtype)
                code.store(self.home.pointer, self.vector)
        return self.home

    def reshape(self, code: Code, shape: tuple[int, ...]) -> Array:
        return Register(shape, self.dtype, self.vector, self.birthplace)


@dataclasses.dataclass(eq=False)
class Constant(Array):
    """Its `numbers` have its shape, or are a single one that fills it."""

    numbers: np.ndarray

    def read(self, code: Code, tile: Tile) -> Vector:
        if self.numbers.size == 1:
            return literal(self.numbers, self.dtype, tile.width)
        if any(tile.starts):
            return self.in_memory(code).read(code, tile)
        return literal(self.numbers.ravel()[_count_along(self.shape, tile)], self.dtype)

    def in_memory(self, code: Code) -> Memory:
        if self.numbers.size == 1:
            return super().in_memory(code)
        return Memory(self.shape, self.dtype, code.tabulate(self.numbers.astype(self.dtype)))

    def reshape(self, code: Code, shape: tuple[int, ...]) -> Array:
        return Constant(shape, self.dtype, self.numbers)


class Axis(NamedTuple):
    """A source's axis is at `start + offset`, plus `step` times the view's axis it `follows`."""

    follows: int | None = None
    offset: int = 0
    step: int = 1
    start: Vector | None = None


@dataclasses.dataclass(eq=False)
class View(Array):
    source: Array
    axes: Sequence[Axis]

    def read(self, code: Code, tile: Tile) -> Vector:
        return self.source.read(code, self._in_source(code, tile))

    def write(self, code: Code, tile: Tile, vector: Vector) -> None:
        self.source.write(code, self._in_source(code, tile), vector)

    def _in_source(self, code: Code, tile: Tile) -> Tile:
        starts, offsets = [], np.zeros((len(self.axes), tile.width), int)
        for row, (follows, offset, step, start) in zip(offsets, self.axes, strict=True):
            row += offset if follows is None else offset + step * tile.offsets[follows]
            if follows is not None and (moving := tile.starts[follows]) is not None:
                moving = moving if step == 1 else code.apply("mul", moving, step)
                start = moving if start is None else code.apply("add", moving, start)
            starts.append(start)
        return Tile(tuple(starts), offsets)


@dataclasses.dataclass(eq=False)
class Recipe(Array):
    make: Callable[[Tile], Vector]

    def read(self, code: Code, tile: Tile) -> Vector:
        return self.make(tile)


@dataclasses.dataclass(eq=False)
class Formula(Array):
    """A function of its operands' numbers at the same place."""

    function: Callable[..., Vector]
    operands: Sequence[Array]

    def read(self, code: Code, tile: Tile) -> Vector:
        """Compute each part once, and without recursion, since a hash alone is hundreds deep."""
        known: dict[Array, Vector] = {}
        pending: list[Array] = [self]
        while pending:
            if (part := pending.pop()) in known:
                continue
            if not isinstance(part, Formula):
                known[part] = part.read(code, tile)
            elif missing := [each for each in part.operands if each not in known]:
                pending += [part, *missing]
            else:
                known[part] = part.function(*(known[each] for each in part.operands))
        return known[self]


def window(source: Array, shape: tuple[int, ...], axis: int, offset: int) -> View:
    """Return the part of an array that has this shape, and begins at an offset along one axis."""
    axes = [Axis(each, offset * (each == axis)) for each in range(len(shape))]
    return View(shape, source.dtype, source, axes)


def copy(code: Code, source: Array, target: Target) -> Target:
    """Write one array over another of its shape, and return that."""
    is_there = isinstance(source, Memory) and getattr(target, "pointer", None) == source.pointer
    if source.size and not is_there:
        for tile in tiles(code, source.shape):
            target.write(code, tile, source.read(code, tile))
    return target


def tiles(code: Code, shape: tuple[int, ...], room: int = TILE) -> Iterator[Tile]:
    """Yield a tile within the loops that cover an array, and another for any rest."""
    sizes: list[int] = []
    for length in reversed(shape):
        sizes.insert(0, min(length, room))
        room //= length if length <= room else room
    stops = [length - length % size for length, size in zip(shape, sizes, strict=True)]
    with code.loops(stops, sizes) as starts:
        yield Tile.box(sizes, starts)
    # Only the one axis that tiles cut can have a rest.
    for axis in np.flatnonzero(np.subtract(shape, stops)):
        sizes[axis], first, stops[axis] = shape[axis] - stops[axis], stops[axis], 1
        with code.loops(stops, sizes) as starts:
            tile = Tile.box(sizes, starts)
            tile.offsets[axis] += first
            yield tile


def _count_along(shape: tuple[int, ...], tile: Tile) -> np.ndarray:
    """Return the places of a tile that no loop moves, counted along the whole row."""
    return functools.reduce(
        lambda places, axis: places * shape[axis] + tile.offsets[axis],
        range(len(shape)),
        np.zeros(tile.width, int),
    )
