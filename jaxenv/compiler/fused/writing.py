"""Writing the instructions for a function's operations, one after another."""

import functools
from collections.abc import Sequence

from jaxenv.compiler.fused import arithmetic, indexing, planning, reductions, shapes
from jaxenv.compiler.fused.arithmetic import ELEMENTWISE
from jaxenv.compiler.fused.arrays import (
    TILE,
    Array,
    Constant,
    Formula,
    Memory,
    Register,
    View,
    copy,
)
from jaxenv.compiler.fused.code import Code, Vector, literal
from jaxenv.compiler.fused.reading import Operation, Region, UnsupportedError, Value


class Writer:
    """Knows the array of each value so far. Beyond arithmetic, each operation has a method."""

    def __init__(self, code: Code, function: Region, outputs: Sequence[Memory]) -> None:
        self.code, self.arrays = code, dict[Value, Array]()
        self._stored = planning.find_stored(function)
        # A large result is made where it must end up.
        self._homes = dict(zip(function.results, outputs, strict=True))
        for operation in reversed(function.operations):
            if operation.name == "reshape" and (home := self._homes.get(operation.results[0])):
                [source] = operation.operands
                self._homes.setdefault(source, Memory(source.shape, home.dtype, home.pointer))

    def run(self, region: Region, arguments: Sequence[Array] = ()) -> list[Array]:
        self.arrays.update(zip(region.arguments, arguments, strict=True))
        for operation in region.operations:
            operands = [self.arrays[each] for each in operation.operands]
            results: Sequence[Array]
            if not any(each.size for each in operation.results):
                results = [self._make_room(each) for each in operation.results]
            elif operation.name in ELEMENTWISE:
                results = [self._compute(operation, *operands)]
            elif operation.name in shapes.VIEWS:
                [source], [result] = operands, operation.results
                axes = shapes.VIEWS[operation.name](operation, source.shape)
                results = [View(result.shape, result.dtype, source, axes)]
            else:
                results = getattr(self, f"_on_{operation.name}")(operation, *operands)
            for value, array in zip(operation.results, results, strict=True):
                self.arrays[value] = self._settle(value, array)
        return [self.arrays[each] for each in region.results]

    def _settle(self, value: Value, array: Array) -> Array:
        if value in self._stored and not isinstance(array, Memory):
            return copy(self.code, array, self._make_room(value))
        if 0 < value.size <= TILE and not isinstance(array, Constant | Register):
            return Register.of(self.code, array)
        return array

    def _make_room(self, value: Value) -> Memory:
        if value.size > TILE and value in self._homes:
            return self._homes[value]
        return Memory.make(self.code, value.shape, value.dtype)

    def _compute(self, operation: Operation, *operands: Array) -> Array:
        shape, dtype = operation.results[0].shape, operation.results[0].dtype
        if operation.name == "bitcast_convert" and operands[0].shape != shape:
            memory = operands[0].in_memory(self.code)
            return Memory(shape, dtype, memory.pointer, memory.origins)
        # `select` and `clamp` take single numbers beside arrays.
        spread = [x if x.shape == shape else View(shape, x.dtype, x, ()) for x in operands]
        return Formula(
            shape, dtype, functools.partial(arithmetic.compute, self.code, operation), spread
        )

    def _combine(self, region: Region, *vectors: Vector) -> list[Vector]:
        """Apply a function of single numbers to vectors."""
        known, width = dict(zip(region.arguments, vectors, strict=True)), vectors[0].width

        def get(value: Value) -> Vector:
            return known.get(value) or self.code.spread(self.arrays[value].whole(self.code), width)

        for operation in region.operations:
            result = operation.results[0]
            if operation.name == "constant" and not result.shape:
                known[result] = literal(operation.attributes["value"], result.dtype, width)
            elif operation.name in ELEMENTWISE and not result.shape:
                known[result] = arithmetic.compute(
                    self.code, operation, *map(get, operation.operands)
                )
            else:
                raise UnsupportedError(f"{operation.name} within a reduction or a scatter")
        return list(map(get, region.results))

    def _on_constant(self, operation: Operation) -> list[Array]:
        [result] = operation.results
        return [Constant(result.shape, result.dtype, operation.attributes["value"])]

    def _on_iota(self, operation: Operation) -> list[Array]:
        [result], axis = operation.results, operation.attributes["iota_dimension"]
        return [shapes.iota(self.code, result.shape, result.dtype, axis)]

    def _on_reshape(self, operation: Operation, array: Array) -> list[Array]:
        shape = operation.results[0].shape
        if not isinstance(array, Constant | Memory | Register):
            if shapes.keeps_its_axes(array.shape, shape):
                return [shapes.with_unit_axes(array, shape)]
            array = copy(self.code, array, self._make_room(operation.operands[0]))
        return [array.reshape(self.code, shape)]

    def _on_concatenate(self, operation: Operation, *pieces: Array) -> list[Array]:
        make_room = functools.partial(self._make_room, operation.results[0])
        return [shapes.concatenate(self.code, pieces, operation.attributes["dimension"], make_room)]

    def _on_pad(self, operation: Operation, array: Array, filler: Array) -> list[Array]:
        def join(pieces: Sequence[Array], axis: int) -> Array:
            shape = list(pieces[0].shape)
            shape[axis] = sum(piece.shape[axis] for piece in pieces)
            value = Value(tuple(shape), array.dtype)
            joined = shapes.concatenate(self.code, pieces, axis, lambda: self._make_room(value))
            return self._settle(value, joined)

        if not array.size:
            return [View(operation.results[0].shape, filler.dtype, filler, ())]
        return [shapes.pad(operation, array, filler, join)]

    def _on_dynamic_slice(self, operation: Operation, array: Array, *starts: Array) -> list[Array]:
        return [indexing.dynamic_window(self.code, array, operation.results[0].shape, starts)]

    def _on_dynamic_update_slice(
        self, operation: Operation, array: Array, update: Array, *starts: Array
    ) -> list[Array]:
        result = copy(self.code, array, self._make_room(operation.results[0]))
        copy(self.code, update, indexing.dynamic_window(self.code, result, update.shape, starts))
        return [result]

    def _on_gather(self, operation: Operation, array: Array, indices: Array) -> list[Array]:
        make_room = functools.partial(self._make_room, operation.results[0])
        return [indexing.gather(self.code, operation, array, indices, make_room)]

    def _on_scatter(self, operation: Operation, *operands: Array) -> list[Array]:
        if len(operation.results) > 1:
            raise UnsupportedError("a scatter into several arrays")
        (array, indices, updates), result = operands, self._make_room(operation.results[0])
        copy(self.code, array, result)

        def combine(old: Vector, new: Vector) -> Vector:
            return self._combine(operation.regions[0], old, new)[0]

        if updates.size:
            indexing.scatter(self.code, operation, result, indices, updates, combine)
        return [result]

    def _on_reduce(self, operation: Operation, *operands: Array) -> Sequence[Array]:
        arrays, neutrals = operands[: len(operation.results)], operands[len(operation.results) :]
        if not arrays[0].size:
            return [View(operation.results[0].shape, each.dtype, each, ()) for each in neutrals]
        results = list(map(self._make_room, operation.results))
        combine = functools.partial(self._combine, operation.regions[0])
        axes = sorted(operation.attributes["dimensions"])
        reductions.reduce(self.code, axes, arrays, neutrals, combine, results)
        return results

    def _on_case(self, operation: Operation, index: Array) -> list[Array]:
        """A branch hands on a large array by its address, so one that it leaves alone is free."""
        code, end, choice = self.code, self.code.new_name(), index.whole(self.code)
        small = {x: self._make_room(x) for x in operation.results if x.size <= TILE}
        addresses = {x: code.allocate("ptr") for x in operation.results if x not in small}
        origins = dict.fromkeys(addresses, frozenset[int]())
        before, works = code.work, []
        for number, region in enumerate(operation.regions):
            is_last, following, code.work = region is operation.regions[-1], code.new_name(), before
            if not is_last:
                code.go_on_if(code.apply("icmp eq", choice, number), following)
            for value, array in zip(operation.results, self.run(region), strict=True):
                if value in small:
                    copy(code, array, small[value])
                else:
                    memory = array.in_memory(code)
                    origins[value] |= memory.origins
                    code.put(f"store ptr {memory.pointer}, ptr {addresses[value]}")
            works.append(code.work)
            code.jump(end)
            code.begin_block(end if is_last else following)
        code.work = min(works)
        return [
            small.get(x)
            or Memory(x.shape, x.dtype, code.name(f"load ptr, ptr {addresses[x]}"), origins[x])
            for x in operation.results
        ]

    def _on_while(self, operation: Operation, *starts: Array) -> list[Array]:
        code, (test, body) = self.code, operation.regions
        changing = [i for i, each in enumerate(body.results) if each is not body.arguments[i]]
        carry = [
            copy(code, start, self._make_room(operation.results[i]))
            if i in changing
            else (start if start.size <= TILE else start.in_memory(code))
            for i, start in enumerate(starts)
        ]
        for i in planning.find_updated_in_place(body):
            self._homes[body.results[i]] = carry[i].in_memory(code)
            changing.remove(i)
        top, end = code.new_name(), code.new_name()
        code.jump(top)
        code.begin_block(top)
        now = list(map(self._settle, body.arguments, carry))
        code.go_on_if(self.run(test, now)[0].whole(code), end)
        after = self.run(body, now)
        # One part's new value may be made of another's old one.
        ready = {
            i: copy(code, after[i], Memory.make(code, now[i].shape, now[i].dtype)) for i in changing
        }
        for i in changing:
            copy(code, ready[i], carry[i])
        code.jump(top)
        code.begin_block(end)
        return carry


OPERATIONS = frozenset(
    {*ELEMENTWISE, *shapes.VIEWS, *(name[4:] for name in vars(Writer) if name.startswith("_on_"))}
)
