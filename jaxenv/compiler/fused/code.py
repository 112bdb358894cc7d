"""The text of one LLVM function: its instructions on short vectors, its loops and its memory."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

ADDRESS = np.dtype(np.int64)
FLAG, BYTE = np.dtype(bool), np.dtype(np.uint8)
CACHE_LINE = 64


class Vector(NamedTuple):
    """A value of LLVM's. One of width 1 is a plain number.

    LLVM can abort the process over a vector whose length is no power of two. So each is filled up
    to such a length with copies of its last number, on which any instruction is as safe.
    """

    name: str
    dtype: np.dtype
    width: int

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def to_power_of_two(width: int) -> int:
    return 1 << (int(width) - 1).bit_length()


def type_of(dtype: np.dtype, width: int = 1) -> str:
    bits = 1 if dtype == FLAG else 8 * dtype.itemsize
    number = {32: "float", 64: "double"}[bits] if dtype.kind == "f" else f"i{bits}"
    return number if width == 1 else f"<{to_power_of_two(width)} x {number}>"


def literal(numbers: Any, dtype: np.dtype, width: int | None = None) -> Vector:
    """Return these numbers as a constant, or one number `width` times."""
    array = np.ravel(numbers).astype(dtype)
    width, number = width or array.size, type_of(dtype)
    if dtype.kind == "f":
        words = [f"0x{bits:016X}" for bits in array.astype(np.float64).view(np.uint64).tolist()]
    else:
        words = list(map(str, array.view(f"i{dtype.itemsize}").tolist()))
    if len(set(words)) == 1:
        return Vector(words[0] if width == 1 else f"splat ({number} {words[0]})", dtype, width)
    words += words[-1:] * (to_power_of_two(width) - width)
    return Vector(f"<{', '.join(f'{number} {word}' for word in words)}>", dtype, width)


class Code:
    """A function as it is being written.

    Attributes:
        tables: The name of each constant array, by its bytes.
        scratch_bytes: How much it uses of the memory that its thread has at `%scratch`.
        work: About how many instructions a call runs.
    """

    def __init__(self) -> None:
        self.tables: dict[bytes, str] = {}
        self.scratch_bytes = self.work = 0
        self._allocations: list[str] = []
        self._pieces: list[list[str]] = [self._allocations, []]
        self._numbers = itertools.count()

    @property
    def text(self) -> str:
        return "\n".join(itertools.chain(*self._pieces))

    def put(self, line: str) -> None:
        self._pieces[-1].append(line)

    def name(self, instruction: str) -> str:
        """Add an instruction, and return the name of its result."""
        self.work += 1
        self.put(f"{(name := self.new_name())} = {instruction}")
        return name

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def emit(self, instruction: str, like: Vector, dtype: np.dtype | None = None) -> Vector:
        return Vector(self.name(instruction), like.dtype if dtype is None else dtype, like.width)

    def apply(self, instruction: str, first: Vector, second: Any) -> Vector:
        """Return the result of an instruction on two vectors, or on a vector and a number."""
        if not isinstance(second, Vector):
            second = literal(second, first.dtype, first.width)
        dtype = FLAG if instruction[1:4] == "cmp" else first.dtype
        return self.emit(f"{instruction} {first}, {second.name}", first, dtype)

    def choose(self, flags: Vector, chosen: Any, other: Vector) -> Vector:
        if not isinstance(chosen, Vector):
            chosen = literal(chosen, other.dtype, other.width)
        return self.emit(f"select {flags}, {chosen}, {other}", other)

    def cast(self, instruction: str, vector: Vector, dtype: np.dtype) -> Vector:
        return self.emit(f"{instruction} {vector} to {type_of(dtype, vector.width)}", vector, dtype)

    def call(self, intrinsic: str, first: Vector, *others: Any) -> Vector:
        arguments = ", ".join(map(str, (first, *others)))
        return self.emit(f"call {first.type} @llvm.{intrinsic}({arguments})", first)

    def pick(self, places: Any, first: Vector, second: Vector | None = None) -> Vector:
        """Return some numbers of a vector, or of two equal ones in a row."""
        places = np.asarray(places)
        if second is None and np.array_equal(places, np.arange(first.width)):
            return first
        kind = f"<{to_power_of_two(first.width)} x {type_of(first.dtype)}>"

        def as_vector(each: Vector | None) -> str:
            if each is None:
                return "poison"
            lone = f"insertelement {kind} poison, {each}, i32 0"
            return self.name(lone) if each.width == 1 else each.name

        both = f"{kind} {as_vector(first)}, {kind} {as_vector(second)}"
        gap = to_power_of_two(first.width) - first.width
        order = literal(places + gap * (places >= first.width), np.dtype(np.int32))
        if len(places) > 1:
            return Vector(self.name(f"shufflevector {both}, {order}"), first.dtype, len(places))
        assert second is None
        name = self.name(f"extractelement {first}, {order}")
        return Vector(name, first.dtype, 1)

    def spread(self, number: Vector, width: int) -> Vector:
        return self.pick(np.zeros(width, int), number)

    def load(self, pointer: str, dtype: np.dtype, width: int) -> Vector:
        if dtype == FLAG:
            return self.cast("trunc", self.load(pointer, BYTE, width), FLAG)
        if (half := to_power_of_two(width) // 2) < width < 2 * half:  # Then two halves overlap.
            later = self.advance(pointer, dtype, literal(width - half, ADDRESS))
            places = np.r_[:half, 3 * half - width : 2 * half]
            return self.pick(places, self.load(pointer, dtype, half), self.load(later, dtype, half))
        instruction = f"load {type_of(dtype, width)}, ptr {pointer}, align {dtype.itemsize}"
        return Vector(self.name(instruction), dtype, width)

    def store(self, pointer: str, vector: Vector) -> None:
        stored = self.cast("zext", vector, BYTE) if vector.dtype == FLAG else vector
        if (half := to_power_of_two(vector.width) // 2) < vector.width < 2 * half:
            for first in 0, vector.width - half:
                start = self.advance(pointer, vector.dtype, literal(first, ADDRESS))
                self.store(start, self.pick(first + np.arange(half), stored))
        else:
            self.put(f"store {stored}, ptr {pointer}, align {vector.dtype.itemsize}")

    def advance(self, pointer: str, dtype: np.dtype, places: Vector) -> str:
        """Return the address of a number further on, or a vector of such addresses."""
        return self.name(f"getelementptr [{dtype.itemsize} x i8], ptr {pointer}, {places}")

    def allocate(self, kind: str) -> str:
        """Return the address of a variable, which LLVM keeps in registers if it can."""
        self._allocations.append(f"{(name := self.new_name())} = alloca {kind}")
        return name

    def reserve(self, size: int) -> str:
        """Return the address of so many bytes of scratch memory."""
        name, start = self.new_name(), self.scratch_bytes
        self._allocations.append(f"{name} = getelementptr i8, ptr %scratch, i64 {start}")
        self.scratch_bytes += size + -size % CACHE_LINE
        return name

    def tabulate(self, array: np.ndarray) -> str:
        return self.tables.setdefault(array.tobytes(), f"@table{len(self.tables)}")

    def bookmark(self) -> list[str]:
        """Return a place at which `going_back_to` can add instructions later."""
        place: list[str] = []
        self._pieces += [place, []]
        return place

    @contextlib.contextmanager
    def going_back_to(self, place: list[str]) -> Iterator[None]:
        self._pieces.append(place)
        yield
        self._pieces.pop()

    def begin_block(self, label: str) -> None:
        self.put(f"{label[1:]}:")

    def jump(self, label: str) -> None:
        self.put(f"br label {label}")

    def go_on_if(self, flag: Vector, otherwise: str) -> None:
        self.put(f"br {flag}, label {(label := self.new_name())}, label {otherwise}")
        self.begin_block(label)

    @contextlib.contextmanager
    def only_if(self, flag: Vector) -> Iterator[None]:
        self.go_on_if(flag, end := self.new_name())
        yield
        self.jump(end)
        self.begin_block(end)

    @contextlib.contextmanager
    def loop(self, stop: int, step: int = 1) -> Iterator[Vector | None]:
        """Repeat what is written within for `range(0, stop, step)`. A lone pass has no counter."""
        if stop <= step:
            yield None
            return
        counter, top, end = self.allocate("i64"), self.new_name(), self.new_name()
        self.store(counter, literal(0, ADDRESS))
        self.jump(top)
        self.begin_block(top)
        count, work = self.load(counter, ADDRESS, 1), self.work
        yield count
        self.store(counter, following := self.apply("add", count, step))
        self.put(f"br {self.apply('icmp slt', following, stop)}, label {top}, label {end}")
        self.begin_block(end)
        self.work += (self.work - work) * (stop // step - 1)

    @contextlib.contextmanager
    def loops(self, stops: Sequence[int], steps: Sequence[int]) -> Iterator[list[Vector | None]]:
        with contextlib.ExitStack() as nest:
            yield [nest.enter_context(self.loop(*each)) for each in zip(stops, steps, strict=True)]
