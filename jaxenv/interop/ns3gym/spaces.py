"""The protocol's spaces and data as specs and values, and back."""

import math
from typing import Any

import numpy as np

from jaxenv.interop.ns3gym.wire import Node, ProtocolError
from jaxenv.interop.values import map_into_dicts_and_tuples
from jaxenv.specs import Box, Discrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec, integer_range, is_float

MAX_NUMBERS = 2**20
MAX_RANK = 16

DTYPES = {"INT": np.int32, "UINT": np.uint32, "FLOAT": np.float32, "DOUBLE": np.float64}


def from_space(space: Node | None) -> Spec:
    """Return a space as a spec. An absent one is an empty tuple."""
    sizes: list[int] = []

    def convert(node: Node) -> Spec:
        if node["type"] == "Dict":
            return {name: convert(each) for name, each in _by_name(node).items()}
        if node["type"] == "Tuple":
            return tuple(map(convert, node["elements"]))
        if node["type"] == "Discrete":
            # A count of 0 says nothing, and one from 2**31 arrives negative.
            return Discrete(node["n"]) if node["n"] > 0 else Box(-np.inf, np.inf, (), np.int32)
        shape = node["shape"]
        sizes.append(math.prod(max(size, 1) for size in shape[:MAX_RANK]))
        if len(shape) > MAX_RANK or sum(sizes) > MAX_NUMBERS:
            raise ProtocolError(
                f"a space is over the limit of {MAX_NUMBERS} numbers or rank {MAX_RANK}"
            )
        return _box(node)

    return () if space is None else convert(space)


def to_space(spec: Spec) -> Node:
    """Return a spec as a space. A `Box` has one pair of bounds there, so it gets the widest."""
    return map_into_dicts_and_tuples(_leaf_space, spec, dicts=dict_node, tuples=tuple_node)


def vector(leaf: Leaf) -> Leaf:
    """Return a leaf as a `Box` of rank 1, unless it is a single choice."""
    if isinstance(leaf, Discrete) and not leaf.shape:
        return leaf
    low, high = (np.broadcast_to(bound, leaf.shape).ravel() for bound in leaf.bounds)
    return Box(low, high, low.shape, leaf.dtype)


def from_data(spec: Spec, datum: Node | None, path: str, stand_in: Any = None) -> Any:
    """Return a datum of any dtype in the spec's shapes and dtypes. Bounds are not checked.

    Whatever is absent or empty is an error, unless it can be taken from a `stand_in`.
    """
    if datum is None and spec == ():
        return ()
    if stand_in is not None and (datum is None or [] in map(datum.get, ("values", "elements"))):
        return stand_in

    def part(key: Any, datum: Node | None) -> Any:
        other = None if stand_in is None else stand_in[key]
        return from_data(spec[key], datum, f"{path}[{key!r}]", other)

    kind = "nothing" if datum is None else datum["type"]
    if isinstance(spec, Leaf) and datum is not None and kind in ("Box", "Discrete"):
        return _array(spec, datum["values"] if kind == "Box" else [datum["value"]], path)
    if isinstance(spec, dict) and datum is not None and kind == "Dict":
        parts = _by_name(datum)
        if parts.keys() - spec.keys() or (stand_in is None and len(parts) < len(spec)):
            raise ProtocolError(f"{path}: expected the names {list(spec)}, got {list(parts)}")
        return {name: part(name, parts.get(name)) for name in spec}
    if isinstance(spec, tuple) and datum is not None and kind == "Tuple":
        if len(elements := datum["elements"]) != len(spec):
            raise ProtocolError(f"{path}: expected {len(spec)} elements, got {len(elements)}")
        return tuple(part(*pair) for pair in enumerate(elements))
    raise ProtocolError(f"{path}: expected {spec}, got {kind}")


def to_data(space: Node, value: Any, float_dtype: str | None = None) -> Node:
    """Return a value as a datum of `space`, with any floats sent as `float_dtype` if given."""
    if space["type"] == "Dict":
        parts = _by_name(space).items()
        return dict_node({name: to_data(each, value[name], float_dtype) for name, each in parts})
    if space["type"] == "Tuple":
        pairs = zip(space["elements"], value, strict=True)
        return tuple_node([to_data(each, part, float_dtype) for each, part in pairs])
    if space["type"] == "Discrete":
        return {"type": "Discrete", "value": int(value)}
    dtype = space["dtype"]
    if dtype not in ("INT", "UINT"):
        dtype = float_dtype or ("DOUBLE" if dtype == "DOUBLE" else "FLOAT")
    values = np.ravel(value).astype(DTYPES[dtype]).tolist()
    return {"type": "Box", "dtype": dtype, "shape": space["shape"], "values": values}


def dict_node(parts: dict[str, Node]) -> Node:
    if not all(isinstance(name, str) for name in parts):
        raise SpecError(f"ns3-gym names a Dict's parts with text, not with {list(parts)}")
    return {"type": "Dict", "elements": [parts[name] | {"name": name} for name in sorted(parts)]}


def tuple_node(parts: list[Node]) -> Node:
    return {"type": "Tuple", "elements": parts}


def _by_name(node: Node) -> dict[str, Node]:
    parts = {each["name"]: each for each in node["elements"]}
    if len(parts) < len(node["elements"]):
        raise ProtocolError(f"a Dict repeats one of the names {list(parts)}")
    return parts


def _box(node: Node) -> Box:
    low, high, dtype = node["low"], node["high"], np.dtype(DTYPES.get(node["dtype"], np.float32))
    if low == high == 0:  # What a scenario sends for bounds that differ between elements.
        low, high = -np.inf, np.inf
    if not is_float(dtype):
        low, high = np.clip([np.ceil(low), np.floor(high)], *integer_range(dtype))
    try:
        return Box(low, high, node["shape"], dtype)
    except SpecError as error:
        raise ProtocolError(f"a space is impossible: {error}") from None


def _leaf_space(leaf: Leaf) -> Node:
    if isinstance(leaf, Discrete) and not leaf.shape:
        return {"type": "Discrete", "n": leaf.n}
    low, high = leaf.bounds[0].min().item(), leaf.bounds[1].max().item()
    if is_float(leaf.dtype):
        dtype = "DOUBLE" if leaf.dtype == np.float64 else "FLOAT"
    else:
        dtype = "INT" if leaf.dtype.kind == "i" else "UINT"
        least, most = integer_range(np.dtype(DTYPES[dtype]))
        if low < least or high > most:
            raise SpecError(f"ns3-gym has 32-bit integers only, which cannot hold {leaf}")
    # An empty shape would read as one that was never set.
    return {
        "type": "Box",
        "low": -_float32_at_least(-low),
        "high": _float32_at_least(high),
        "dtype": dtype,
        "shape": list(leaf.shape or [1]),
    }


def _float32_at_least(bound: float) -> float:
    """Round up, since bounds travel as float32 and the values within them need not."""
    with np.errstate(over="ignore"):
        near = np.float32(bound)
        return float(near if float(near) >= bound else np.nextafter(near, np.float32(np.inf)))


def _array(leaf: Leaf, values: list[Any], path: str) -> np.ndarray:
    if len(values) != (size := math.prod(leaf.shape)):
        raise ProtocolError(f"{path}: expected {size} numbers for {leaf}, got {len(values)}")
    given = np.array(values).reshape(leaf.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        array = given.astype(leaf.dtype)
    if not is_float(leaf.dtype) and (changed := array != given).any():
        raise ProtocolError(f"{path}: expected {leaf.dtype}, got {given[changed][0]}")
    return array
