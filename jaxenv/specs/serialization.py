"""Specs as JSON. The format is described in docs/reference/file-formats.md."""

import collections
import functools
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxenv.specs.env_spec import PARTS, STATICS, EnvSpec
from jaxenv.specs.leaves import Box, Discrete, MultiDiscrete, Spec, SpecError, is_float

VERSION = 2
MAX_DEPTH = 64
MAX_CHARACTERS = 2**24

# The fields that version 1 lacks, with the values that it stands for.
_SINCE_2 = {"players": None, "mortal": False, "global_state": None}
_MAPPINGS = {"dict": dict, "OrderedDict": collections.OrderedDict}
_SEQUENCES = {"tuple": tuple, "list": list}


def to_json(spec: Spec) -> str:
    """Return strict JSON from which `from_json` restores `spec` exactly."""
    versions = {1}  # The oldest that can hold the spec, so that earlier releases read it too.
    written = _write(spec, 0, versions)
    text = json.dumps({"version": max(versions), "spec": written}, allow_nan=False)
    _check_length(text)
    return text


def from_json(text: str | bytes) -> Spec:
    """Undo `to_json`, or raise `SpecError`.

    A named tuple comes back as its own class if the program has defined it, and otherwise as a
    new class with the same name and fields. Nothing is imported on the text's say-so.
    """
    _check_length(text)
    try:
        document = json.loads(text.encode() if isinstance(text, str) else text)
        if type(document["version"]) is str:
            raise SpecError(f"the spec's version must be a number, got {document['version']!r}")
        if document["version"] not in range(1, VERSION + 1):
            raise SpecError(
                f"the spec has format version {document['version']!r}, "
                f"and this jaxenv reads up to version {VERSION}; upgrade jaxenv"
            )
        return _read(document["spec"], 0)
    except SpecError:
        raise
    except KeyError as error:
        raise SpecError(f"not a jaxenv spec: the field {error} is missing") from None
    # NumPy parses a dtype that has commas as Python, hence `SyntaxError`.
    except (ValueError, TypeError, OverflowError, RecursionError, SyntaxError) as error:
        raise SpecError(f"not a jaxenv spec: {error}") from None


def _write(spec: Spec, depth: int, versions: set[int]) -> Any:
    _check_depth(depth)
    write = functools.partial(_write, depth=depth + 1, versions=versions)
    kind = type(spec).__name__
    match spec:
        case None:
            return None
        case Box():
            low, high = map(_write_bound, spec.bounds)
            fields = {"low": low, "high": high, "shape": spec.shape, "dtype": spec.dtype.name}
        case Discrete():
            fields = {"n": spec.n, "shape": spec.shape}
        case MultiDiscrete():
            fields = {"sizes": spec.sizes, "shape": spec.shape}
        case EnvSpec():
            fields = {part: write(getattr(spec, part)) for part in PARTS}
            fields |= {name: getattr(spec, name) for name in STATICS}
            if all(fields[name] == absent for name, absent in _SINCE_2.items()):
                fields = {name: value for name, value in fields.items() if name not in _SINCE_2}
            else:
                versions.add(2)
        case tuple() if hasattr(spec, "_fields"):
            items = [[name, write(getattr(spec, name))] for name in spec._fields]
            kind, fields = "namedtuple", {"name": _full_name(type(spec)), "items": items}
        case _ if type(spec) in _SEQUENCES.values():
            fields = {"items": [write(item) for item in spec]}
        case _ if type(spec) in _MAPPINGS.values() and all(type(k) in (str, int) for k in spec):
            fields = {"items": [[key, write(item)] for key, item in spec.items()]}
        case _:
            raise SpecError(
                f"cannot write a {kind} as JSON: a spec nests in tuples, named tuples and dicts "
                "with string or integer keys"
            )
    return {"type": kind, **fields}


def _read(node: Any, depth: int) -> Spec:
    _check_depth(depth)
    if node is None:
        return None
    read = functools.partial(_read, depth=depth + 1)
    match node["type"]:
        case "Box":
            dtype = np.dtype(str(node["dtype"]))
            low, high = (_read_bound(node[side], dtype) for side in ("low", "high"))
            return Box(low, high, node["shape"], dtype)
        case "Discrete":
            return Discrete(node["n"], node["shape"])
        case "MultiDiscrete":
            return MultiDiscrete(node["sizes"], node["shape"])
        case "EnvSpec":
            node = _SINCE_2 | node
            parts = {part: read(node[part]) for part in PARTS}
            return EnvSpec(**parts, **{name: node[name] for name in STATICS})
        case "namedtuple":
            fields = tuple(name for name, _ in node["items"])
            named_tuple = _named_tuple(str(node["name"]), fields)
            return named_tuple._make(read(item) for _, item in node["items"])
        case kind if kind in _SEQUENCES:
            return _SEQUENCES[kind](read(item) for item in node["items"])
        case kind if kind in _MAPPINGS:
            return _MAPPINGS[kind]((key, read(item)) for key, item in node["items"])
        case kind:
            raise SpecError(f"not a jaxenv spec: unknown type {kind!r}")


def _write_bound(bound: np.ndarray) -> Any:
    if not is_float(bound.dtype):
        return bound.tolist()
    # JSON has no infinity, so it is written as a string.
    numbers = [x if math.isfinite(x) else str(x) for x in bound.astype(float).ravel().tolist()]
    return np.array(numbers, object).reshape(bound.shape).tolist()


def _read_bound(numbers: Any, dtype: np.dtype) -> np.ndarray:
    bound = np.array(numbers, float if is_float(dtype) else dtype)
    if not is_float(dtype) and bound.tolist() != numbers:
        raise SpecError(f"a Box of {dtype} cannot hold the bound {numbers}")
    return bound


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    for cls in _newest_first(tuple):
        if getattr(cls, "_fields", None) == fields and _full_name(cls) == name:
            return cls
    module, _, short_name = name.rpartition(".")
    return collections.namedtuple(short_name, fields, rename=True, module=module)


def _newest_first(base: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(base)
    for cls in reversed(subclasses):
        yield from _newest_first(cls)
        yield cls


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise SpecError(f"the spec nests deeper than the limit of {MAX_DEPTH} levels")


def _check_length(text: str | bytes) -> None:
    if len(text) > MAX_CHARACTERS:
        raise SpecError(f"the spec's JSON is longer than the limit of {MAX_CHARACTERS} characters")
