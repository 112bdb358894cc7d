"""A function's StableHLO as plain operations, with every call replaced by its body.

StableHLO has few operations, which stay the same from one release of JAX to the next. Keys, custom
derivatives and choices by platform are gone from it.
"""

import dataclasses
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

_DTYPES = {
    "i1": np.dtype(bool),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
_STRUCTURED = {
    "dimension_numbers": stablehlo.GatherDimensionNumbers,
    "scatter_dimension_numbers": stablehlo.ScatterDimensionNumbers,
    "comparison_direction": lambda each: stablehlo.ComparisonDirectionAttr(each).value,
    "compare_type": lambda each: stablehlo.ComparisonTypeAttr(each).value,
}


class UnsupportedError(Exception):
    """The function needs something that this compiler lacks."""


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Region(NamedTuple):
    """A function's body, or that of a branch or a loop, which may also read what is around it."""

    arguments: list[Value]
    operations: list["Operation"]
    results: list[Value]


@dataclasses.dataclass(frozen=True, eq=False)
class Operation:
    name: str
    operands: list[Value]
    results: list[Value]
    attributes: dict[str, Any]
    regions: list[Region]


def read(function: Any, functions: ir.SymbolTable, known: Collection[str]) -> Region:
    """Return one of an MLIR module's `functions`, if all its operations have `known` names."""

    def read_region(region: Any, values: dict[Any, Value], given: Any = None) -> Region:
        [block] = region.blocks
        arguments = list(map(_describe, block.arguments)) if given is None else given
        values.update(zip(block.arguments, arguments, strict=True))
        operations: list[Operation] = []
        *body, ending = (each.operation for each in block.operations)
        for each in body:
            name = each.name.removeprefix("stablehlo.")
            operands = [values[x] for x in each.operands]
            if name == "func.call":
                callee = functions[each.attributes["callee"].value]
                _, inlined, results = read_region(callee.regions[0], {}, operands)
                operations += inlined
            elif name == "case" and len(each.regions) == 1:  # As after a choice by platform.
                _, inlined, results = read_region(each.regions[0], values)
                operations += inlined
            elif name in ("optimization_barrier", "sdy.sharding_constraint"):
                results = operands
            elif name in known:
                results = list(map(_describe, each.results))
                regions = [read_region(inner, values) for inner in each.regions]
                operations.append(Operation(name, operands, results, _settings(each), regions))
            else:
                raise UnsupportedError(f"the operation {name}")
            values.update(zip(each.results, results, strict=True))
        return Region(arguments, operations, [values[each] for each in ending.operands])

    with function.context:
        return read_region(function.regions[0], {})


def _describe(value: Any) -> Value:
    tensor = ir.RankedTensorType(value.type)
    if (kind := str(tensor.element_type)) not in _DTYPES:
        raise UnsupportedError(f"the type {kind}")
    return Value(tuple(tensor.shape), _DTYPES[kind])


def _settings(operation: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for number in range(len(operation.attributes)):
        name, setting = operation.attributes[number].name, operation.attributes[number].attr
        if name in _STRUCTURED:
            found[name] = _STRUCTURED[name](setting)
        elif isinstance(setting, ir.DenseElementsAttr):
            numbers: Any = setting
            found[name] = np.array(numbers.get_splat_value().value if numbers.is_splat else numbers)
        elif isinstance(setting, ir.DenseI64ArrayAttr):
            found[name] = tuple(setting)
        elif isinstance(setting, ir.IntegerAttr):
            found[name] = setting.value
    return found
