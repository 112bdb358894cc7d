"""The three kinds of spec leaf. They hold NumPy data only, so they are safe to build anywhere."""

import dataclasses
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

Shape: TypeAlias = tuple[int, ...]
Spec: TypeAlias = Any
"""A leaf, or leaves nested in dicts, tuples and named tuples."""


class SpecError(ValueError):
    """A spec is impossible, or a value does not fit its spec."""


@dataclasses.dataclass(frozen=True, init=False, eq=False, repr=False)
class Box:
    """Numbers from `low` to `high`, both included.

    The bounds broadcast to `shape`, which defaults to their own. The dtype may be a float, an
    integer or bool; an infinite bound on an integer box means the limit of its dtype.

    Raises:
        SpecError: The bounds cross, do not fit the shape, or cannot be held in the dtype.
    """

    shape: Shape
    dtype: np.dtype
    bounds: tuple[np.ndarray, np.ndarray]
    """`low` and `high` without the axes along which they repeat, so a batch costs no memory."""

    def __init__(
        self,
        low: ArrayLike | Iterable[Any],
        high: ArrayLike | Iterable[Any],
        shape: int | Iterable[int] = (),
        dtype: DTypeLike = np.float32,
    ) -> None:
        dtype = np.dtype(dtype)
        if not (is_float(dtype) or dtype.kind in "iub"):
            raise SpecError(f"a Box holds floats, integers or bools, not {dtype}")
        low, high, shape = np.asarray(low), np.asarray(high), _shape(shape)
        try:
            shape = shape or np.broadcast_shapes(low.shape, high.shape)
            np.broadcast_to(low, shape), np.broadcast_to(high, shape)
        except ValueError:
            raise SpecError(
                f"Box bounds of shapes {low.shape} and {high.shape} do not fit shape {shape}"
            ) from None
        low, high = _bound(low, dtype), _bound(high, dtype)
        if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
            raise SpecError(f"a Box needs a number between low and high, got {low} and {high}")
        vars(self).update(shape=shape, dtype=dtype, bounds=(low, high))

    @property
    def low(self) -> np.ndarray:
        return np.broadcast_to(self.bounds[0], self.shape)

    @property
    def high(self) -> np.ndarray:
        return np.broadcast_to(self.bounds[1], self.shape)

    def _identity(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, *((bound.shape, bound.tobytes()) for bound in self.bounds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        low, high = (_shortest_text(bound) for bound in self.bounds)
        return f"Box({low}, {high}, shape={self.shape}, dtype={self.dtype})"


@dataclasses.dataclass(frozen=True, init=False)
class Discrete:
    """Choices among `0, ..., n - 1`, as int32; `shape` holds several independent ones."""

    n: int
    shape: Shape

    def __init__(self, n: int, shape: int | Iterable[int] = ()) -> None:
        vars(self).update(n=_choices(n), shape=_shape(shape))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int32)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((), np.int32), np.array(self.n - 1, np.int32)


@dataclasses.dataclass(frozen=True, init=False)
class MultiDiscrete:
    """One choice below each of `sizes`, as int32; `shape` ends in the number of those."""

    sizes: tuple[int, ...]
    shape: Shape

    def __init__(self, sizes: Iterable[int], shape: int | Iterable[int] | None = None) -> None:
        sizes = tuple(map(_choices, sizes)) if np.iterable(sizes) else ()
        if not sizes:
            raise SpecError("a MultiDiscrete needs a list of one or more branch sizes")
        shape = (len(sizes),) if shape is None else _shape(shape)
        if shape[-1:] != (len(sizes),):
            raise SpecError(f"shape {shape} must end in the number of branches, {len(sizes)}")
        vars(self).update(sizes=sizes, shape=shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int32)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((), np.int32), np.array(self.sizes, np.int32) - 1


Leaf: TypeAlias = Box | Discrete | MultiDiscrete


def hybrid(continuous_size: int, discrete_branches: Iterable[int]) -> dict[str, Leaf]:
    """Return the action of an agent that both steers and chooses, without an empty part.

    Its "continuous" part is a `Box` from -1 to 1 of `continuous_size` numbers, and its "discrete"
    part a `MultiDiscrete(discrete_branches)`.
    """
    parts: dict[str, Leaf] = {}
    if continuous_size:
        parts["continuous"] = Box(-1, 1, (continuous_size,))
    if branches := tuple(discrete_branches):
        parts["discrete"] = MultiDiscrete(branches)
    if not parts:
        raise SpecError("a hybrid action needs a continuous size or a discrete branch")
    return parts


def with_shape(leaf: Leaf, shape: Shape) -> Leaf:
    if isinstance(leaf, Box):
        return Box(*leaf.bounds, shape, leaf.dtype)
    return dataclasses.replace(leaf, shape=shape)


def is_float(dtype: DTypeLike) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def integer_range(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def _whole(number: Any, least: int, what: str) -> int:
    try:
        whole = operator.index(number)
    except TypeError:
        raise SpecError(f"{what} must be a static whole number, got {number!r}") from None
    if not least <= whole < 2**31:
        raise SpecError(f"{what} must be from {least} to 2**31 - 1, got {whole}")
    return whole


def _choices(n: Any) -> int:
    return _whole(n, 1, "the number of choices")


def _shape(shape: Any) -> Shape:
    sizes = shape if np.iterable(shape) else (shape,)
    return tuple(_whole(size, 0, "each size in a shape") for size in sizes)


def _bound(bound: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if not (is_float(bound.dtype) or bound.dtype.kind in "iub"):
        raise SpecError(f"a Box bound must be a number, got {bound!r}")
    bound = _without_repeats(bound)
    if is_float(dtype):
        with np.errstate(over="ignore"):
            cast = bound.astype(dtype) + dtype.type(0)  # Adding zero makes -0.0 hash as 0.0.
    else:
        least, most = integer_range(dtype)
        numbers = [{-np.inf: least, np.inf: most}.get(x, x) for x in bound.ravel().tolist()]
        if not all(least <= x <= most and x == int(x) for x in numbers):
            raise SpecError(f"a Box of {dtype} cannot hold the bound {bound}")
        cast = np.array(numbers, dtype).reshape(bound.shape)
    cast = np.array(_without_repeats(np.asarray(cast)))
    cast.flags.writeable = False
    return cast


def _without_repeats(bound: np.ndarray) -> np.ndarray:
    """Return the smallest array that broadcasts to `bound`."""
    if bound.size == 0:
        return np.zeros((), bound.dtype)
    for axis in range(bound.ndim):
        first = bound[(slice(None),) * axis + (slice(1),)]
        if bound.strides[axis] == 0 or np.all(bound == first):
            bound = first
    while bound.shape[:1] == (1,):
        bound = bound.reshape(bound.shape[1:])
    return bound


def _shortest_text(bound: np.ndarray) -> str:
    text = np.array2string(bound, separator=", ", formatter={"all": str}, threshold=16)
    return " ".join(text.split())


FLAG = Box(0, 1, (), bool)
