"""Declaring a parameter, and turning what a user passes for it into one canonical form."""

import dataclasses
import numbers
import operator
import re
import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import is_traced

_LIMITS = {"above": operator.gt, "at_least": operator.ge, "at_most": operator.le}
_NUMBERS = "float", "int", "bool"
_OR_ARRAY = re.compile(r" \| [\w.]*\bArray$")  # Its module differs between releases of JAX.
_PAIR = "tuple[float, float]"


class _Frozen(NamedTuple):
    leaves: tuple[Any, ...]
    structure: Any


def static(
    default: Any = dataclasses.MISSING,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    choices: tuple[Any, ...] | None = None,
) -> Any:
    """Declare a parameter that is part of the compiled program, such as a size or a bound.

    Its value must be hashable, and each new one compiles anew. Without a `default` it is required.
    Construction raises `ValueError` unless it is among any `choices`, and is `above`, `at_least`
    and `at_most` any such limits. `None` is exempt from the limits.
    """
    rules = {"above": above, "at_least": at_least, "at_most": at_most, "choices": choices}
    return make_field(default, {"static": True, **rules})


def leaf(
    default: Any = dataclasses.MISSING,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Any:
    """Declare an ordinary parameter, with a `default` unless it is required.

    Whenever it is concrete, `ValueError` is raised unless it is `above`, `at_least` and `at_most`
    any such limits. A float must also be finite, unless its default or a limit is that infinity,
    as in `at_most=math.inf`.
    """
    return make_field(default, {"above": above, "at_least": at_least, "at_most": at_most})


def make_field(default: Any, metadata: dict[str, Any]) -> Any:
    metadata = {rule: value for rule, value in metadata.items() if value is not None}
    if type(default).__hash__ is None:
        # Dataclasses refuse arrays and lists as defaults. Ours are safe, as instances copy them.
        return dataclasses.field(default_factory=lambda: default, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def is_static(field: dataclasses.Field[Any]) -> bool:
    return bool(field.metadata.get("static"))


def annotation_of(field: dataclasses.Field[Any]) -> str:
    return field.type.__name__ if isinstance(field.type, type) else str(field.type)


def canonicalize(owner: type, field: dataclasses.Field[Any], value: Any) -> Any:
    """Check `value`, and return it in the form that gives equal settings one compiled program."""
    name = f"{owner.__name__}.{field.name}"
    annotation = annotation_of(field)
    kind = _OR_ARRAY.sub("", annotation.removesuffix(" | None"))
    if value is None and annotation.endswith(" | None"):
        return None
    if is_static(field):
        value = _canonicalize_static(name, kind, value)
        _check_limits(name, field, value)
        return value
    if isinstance(value, str) and kind == _PAIR:
        value = _parse_pair(name, value)
    if isinstance(value, list) and not kind.startswith("list"):
        value = jnp.asarray(value) if is_traced(value) else np.asarray(value)
    if kind in _NUMBERS:
        value = _canonicalize_leaf(name, field, kind, value)
    else:
        value = jax.tree.map(lambda part: _canonicalize_leaf(name, field, "", part), value)
    # A pair is a range, which may be open at either end.
    if kind.startswith(("float", "tuple[float")) and kind != _PAIR:
        _check_finite(name, field, value)
    return value


def check_scalar(owner: type, field: dataclasses.Field[Any], value: Any) -> None:
    """Refuse several numbers for a leaf that is declared as one. They would be broadcast."""
    kind = annotation_of(field).removesuffix(" | None")
    if kind in _NUMBERS and np.ndim(value) and not np.ndim(_default_of(field)):
        raise ValueError(
            f"{owner.__name__}.{field.name} must be one number, got shape {np.shape(value)}; "
            "for a value in each lane, pass `per_env` to a Batch. A parameter that takes an array "
            f"is annotated `{kind} | jax.Array`"
        )


def cast_like(name: str, old: Any, new: Any) -> Any:
    """Return `new` as the kind of number that `old` is, if that is an array of numbers."""
    is_array = isinstance(old, np.generic | np.ndarray | jax.Array)
    if not is_array or jnp.issubdtype(old.dtype, jax.dtypes.prng_key):
        return new
    if isinstance(new, list | tuple):
        new = jnp.asarray(new) if is_traced(new) else np.asarray(new)
    return _canonicalize_leaf(name, dataclasses.field(), old.dtype.name, new)


def freeze_static(value: Any) -> Hashable:
    """Return a static value in a form that hashes, even if it is a tree with dicts in it."""
    if isinstance(value, str | int | float | None):
        return value
    leaves, structure = jax.tree.flatten(value)
    return _Frozen(tuple(leaves), structure)


def unfreeze_static(value: Any) -> Any:
    """Undo `freeze_static`."""
    return value.structure.unflatten(value.leaves) if isinstance(value, _Frozen) else value


def check_range(owner: Any, *names: str) -> None:
    """Raise `ValueError` unless each named parameter is a low bound and then a high one."""
    for name in names:
        pair = getattr(owner, name)
        is_pair = len(jax.tree.leaves(pair)) == 2 if type(pair) is tuple else np.shape(pair) == (2,)
        if not is_pair or not (is_traced(pair) or np.all(pair[0] <= pair[1])):
            raise ValueError(f"{type(owner).__name__}.{name} must be (low, high), got {pair}")


def cast_bounds(pair: Any, like: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.asarray(pair[0], like.dtype), jnp.asarray(pair[1], like.dtype)


def is_inside(pair: Any, value: jax.Array) -> jax.Array:
    """Return whether `value` lies strictly between the bounds."""
    low, high = cast_bounds(pair, value)
    return (low < value) & (value < high)


def check_scale(owner: Any, name: str, count: int, parts: str) -> None:
    """Raise `ValueError` unless a parameter is one factor, or one for each of `count` parts."""
    if (shape := jnp.shape(getattr(owner, name))) not in ((), (count,)):
        raise ValueError(
            f"{type(owner).__name__}.{name} must be one number, or one for each of its "
            f"{count} {parts}, got shape {shape}"
        )


def _parse_pair(name: str, text: str) -> tuple[float, float]:
    """Read a range as it is typed on a command line, such as 0.7,inf or (0.8, 2)."""
    try:
        low, high = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise ValueError(f"{name} must be two numbers, as in 0.5,2, got {text!r}") from None
    return low, high


def _canonicalize_static(name: str, kind: str, value: Any) -> Any:
    if is_traced(value):
        raise TypeError(f"{name} is static, so it cannot be traced; pass a Python value")
    if isinstance(value, np.generic | np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    if kind == "float" and isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = float(value)
    elif kind == "int" and isinstance(value, float) and value.is_integer():
        value = int(value)
    elif kind == "bool" and isinstance(value, int) and value in (0, 1):
        value = bool(value)
    found = "str" if isinstance(value, str) else type(value).__name__
    if kind in ("float", "int", "bool", "str") and found != kind:
        raise ValueError(f"{name} must be of type {kind}, got {reprlib.repr(value)}")
    value = _lists_as_tuples(value)
    try:
        hash(freeze_static(value))
    except TypeError:
        raise TypeError(
            f"{name} is static, so it must be hashable, and a {type(value).__name__} is not; "
            "pass a tuple, or drop `static` to make it a leaf"
        ) from None
    return value


def _lists_as_tuples(value: Any) -> Any:
    return tuple(map(_lists_as_tuples, value)) if type(value) in (list, tuple) else value


def _canonicalize_leaf(name: str, field: dataclasses.Field[Any], kind: str, value: Any) -> Any:
    array = value if isinstance(value, jax.Array) else np.asarray(value)
    if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
        return array
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    if not is_float and array.dtype.kind not in "iub":
        if array.size and all(type(number) is int for number in np.ravel(value)):
            raise ValueError(f"{name} is too large for an array, got {reprlib.repr(value)}")
        if kind:
            raise ValueError(f"{name} must be a number, got {reprlib.repr(value)}")
        raise TypeError(
            f"{name} is a leaf, so it must hold numbers, got {reprlib.repr(value)}; "
            "declare it with `jaxenv.static`"
        )
    if is_float and kind.startswith(("int", "uint", "bool")):
        raise ValueError(f"{name} must be of type {kind}, got {reprlib.repr(value)}")
    dtype = jax.dtypes.canonicalize_dtype(np.dtype(kind) if kind else array.dtype)
    if isinstance(array, jax.core.Tracer):
        return jnp.asarray(_saturate(array, dtype), dtype)
    _check_limits(name, field, np.asarray(array))
    narrow = _narrow(name, np.asarray(array), dtype)
    _check_limits(name, field, narrow)  # A tiny number may have rounded to a forbidden zero.
    if array.ndim == 0:
        return narrow[()]
    # A table must be a JAX array, or indexing it with a traced value would fail.
    with jax.ensure_compile_time_eval():
        return jnp.asarray(array, dtype)


def _narrow(name: str, given: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return `given` in `dtype`, which may round a float but must not wrap an integer."""
    with np.errstate(over="ignore"):
        narrow = given.astype(dtype)
    if dtype.kind in "iu" and (wrapped := given[narrow != given]).size:
        fix = "; turn on jax_enable_x64" if dtype.itemsize == 4 else ""
        raise ValueError(f"{name} does not fit in {dtype}, got {wrapped[0]}{fix}")
    return narrow


def _saturate(traced: jax.Array, dtype: np.dtype) -> jax.Array:
    """Keep an unsigned number, which cannot be refused while traced, from turning negative."""
    if dtype.kind == "i" and traced.dtype.kind == "u" and traced.dtype.itemsize >= dtype.itemsize:
        return jnp.minimum(traced, traced.dtype.type(np.iinfo(dtype).max))
    return traced


def _default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default


def _check_finite(name: str, field: dataclasses.Field[Any], value: Any) -> None:
    declared = _default_of(field), field.metadata.get("at_least"), field.metadata.get("at_most")
    allowed = [number for each in jax.tree.leaves(declared) for number in np.ravel(each)]
    for part in jax.tree.leaves(value):
        numbers = np.ravel([] if is_traced(part) else np.asarray(part))
        for infinity in set(numbers[np.isinf(numbers)]):
            if infinity not in allowed:
                raise ValueError(f"{name} must be finite in {part.dtype}, got {infinity}")


def _check_limits(name: str, field: dataclasses.Field[Any], value: Any) -> None:
    if isinstance(value, float | np.ndarray) and np.isnan(value).any():
        raise ValueError(f"{name} must not be NaN")
    choices = field.metadata.get("choices")
    if choices is not None and value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}")
    for rule, holds in _LIMITS.items():
        limit = field.metadata.get(rule)
        if limit is not None and value is not None and not np.all(holds(np.asarray(value), limit)):
            raise ValueError(f"{name} must be {rule.replace('_', ' ')} {limit}, got {value}")
