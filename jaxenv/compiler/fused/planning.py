"""Which large arrays are stored. The others are computed within the one loop that reads them."""

import collections
from collections.abc import Hashable, Iterator

from jaxenv.compiler.fused import shapes
from jaxenv.compiler.fused.arithmetic import ELEMENTWISE
from jaxenv.compiler.fused.arrays import TILE
from jaxenv.compiler.fused.reading import Operation, Region, Value


def find_stored(function: Region) -> set[Value]:
    """Return the results of arithmetic that would otherwise be computed more than once."""
    stored: set[Value] = set()
    readers: dict[Value, set[Hashable]] = collections.defaultdict(set)

    def visit(region: Region) -> None:
        for number, result in enumerate(region.results):
            readers[result].add((id(region), number))
        for operation in reversed(region.operations):
            result = operation.results[0]
            loops: set[Hashable] = {operation}
            is_read_again = result.size > TILE and len(readers[result]) > 1
            if operation.name in ELEMENTWISE or operation.name == "gather":
                if is_read_again:
                    stored.add(result)
                elif result.size > TILE and operation.name != "gather":
                    loops = readers[result]
            elif _is_a_view(operation) and (
                is_read_again or result.size > operation.operands[0].size
            ):
                loops = {operation, (operation, "again")}
            for inner in reversed(operation.regions):
                visit(inner)
            for operand in operation.operands:
                readers[operand] |= loops

    visit(function)
    return stored


def find_updated_in_place(body: Region) -> list[int]:
    """Return the large parts of a loop's carry that it only writes to, as a scan's outputs."""
    uses = collections.Counter(_list_uses(body))
    updated = {
        each.results[0]: each.operands[0]
        for each in body.operations
        if each.name == "dynamic_update_slice"
    }
    return [
        number
        for number, (old, new) in enumerate(zip(body.arguments, body.results, strict=True))
        if updated.get(new) is old and old.size > TILE and uses[old] == uses[new] == 1
    ]


def _list_uses(region: Region) -> Iterator[Value]:
    yield from region.results
    for operation in region.operations:
        yield from operation.operands
        for inner in operation.regions:
            yield from _list_uses(inner)


def _is_a_view(operation: Operation) -> bool:
    if operation.name == "reshape":
        return shapes.keeps_its_axes(operation.operands[0].shape, operation.results[0].shape)
    return operation.name in shapes.VIEWS or operation.name == "dynamic_slice"
