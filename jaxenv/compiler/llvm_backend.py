"""The back end for CPUs: one function by LLVM, in which each number is a vector of lanes."""

import string
import struct
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler import ffi, linking
from jaxenv.compiler.blocks import GATES, Block, Copy, Layout, lay_out
from jaxenv.compiler.graph import Node, is_flag
from jaxenv.compiler.program import Program
from jaxenv.compiler.values import find_widest, spread

# `contract` lets a product and a sum be one instruction. Nothing else is rounded otherwise.
_INSTRUCTIONS = {
    "add": "fadd contract {F} {0}, {1}",
    "subtract": "fsub contract {F} {0}, {1}",
    "multiply": "fmul contract {F} {0}, {1}",
    "divide": "fdiv {F} {0}, {1}",
    "negative": "fneg contract {F} {0}",
    "abs": "call {F} @llvm.fabs({F} {0})",
    "sqrt": "call {F} @llvm.sqrt({F} {0})",
    "round": "call {F} @llvm.roundeven({F} {0})",
    "less": "fcmp olt {F} {0}, {1}",
    "at_most": "fcmp ole {F} {0}, {1}",
    "and": "and {B} {0}, {1}",
    "or": "or {B} {0}, {1}",
    "not": "xor {B} {0}, splat (i1 true)",
    "where": "select {B} {0}, {F} {1}, {F} {2}",
}

_VECTORS = string.Template(Path(__file__).with_name("vectors.ll").read_text())


def run(program: Program, *arguments: jax.Array) -> jax.Array:
    widest = find_widest(arguments)
    rows = [spread(each, widest, each.shape[-1]) for each in arguments]
    result = jax.ShapeDtypeStruct((*widest.shape[:-1], len(program.outputs)), program.dtype)
    name = linking.register(program.digest, lambda: _write_module(program), simplify=False)
    return jax.ffi.ffi_call(name, result)(jnp.concatenate(rows, axis=-1))


def _write_module(program: Program) -> str:
    layout, vector_bytes = lay_out(program), linking.count_vector_bytes()
    writer = _Writer(layout, program.dtype, width := vector_bytes // program.dtype.itemsize)
    sizes = {"inputs": sum(map(len, program.inputs)), "outputs": len(program.outputs)}
    return (
        ffi.write_handler(width, layout.size * vector_bytes, own_axes=1)
        + _VECTORS.substitute(sizes, number=writer.number, width=width)
        + writer.write(program.done)
    )


class _Writer:
    """Writes `@run`, which takes one vector of lanes from its inputs to its outputs."""

    def __init__(self, layout: Layout, dtype: np.dtype, width: int) -> None:
        self.layout, self.dtype, self.width = layout, dtype, width
        self.number = {4: "float", 8: "double"}[dtype.itemsize]
        # Floats, flags, and flags as they are stored.
        self.types = {"F": f"<{width} x {self.number}>", "B": f"<{width} x i1>"}
        self.words = f"<{width} x i{8 * dtype.itemsize}>"
        self.lines: list[str] = []
        self.names: dict[Any, str] = {}
        self.count = 0

    def write(self, done: Any) -> str:
        layout = self.layout
        blocks = [*layout.before, *layout.during, *layout.onward, *layout.after]
        functions = {id(block): f"@block{index}" for index, block in enumerate(blocks)}
        for block in blocks:
            self._define(functions[id(block)], block)

        def call(blocks: list[Block]) -> None:
            for block in blocks:
                self._call(functions[id(block)], block.guard)

        self._open("@run")
        call(layout.before)
        self.lines += ["br label %pass", "pass:"]
        call(layout.during)
        self.names = {}
        is_over = self._test(done, "eq", -1)
        self.lines += [f"br i1 {is_over}, label %after, label %onward", "onward:"]
        call(layout.onward)
        self.lines += ["br label %pass", "after:"]
        call(layout.after)
        return "\n".join([*self.lines, "ret void\n}\n"])

    def _open(self, name: str) -> None:
        self.names = {}
        self.lines.append(f"define internal void {name}(ptr noalias %slots) nounwind noinline {{")

    def _define(self, name: str, block: Block) -> None:
        self._open(name)
        for step in block.steps:
            if isinstance(step, Copy):
                self._store(step.target, self._read(step.value), is_flag(step.value))
                continue
            result = self.names[step] = self._compute(step)
            if step in self.layout.slots:
                self._store(step, result, step.is_flag)
        self.lines.append("ret void\n}")

    def _call(self, function: str, guard: Node | None) -> None:
        call, label = f"call void {function}(ptr %slots)", function[1:]
        if guard is None:
            self.lines.append(call)
        else:
            self.names = {}
            is_needed = self._test(guard, "ne", 0)
            self.lines += [f"br i1 {is_needed}, label %{label}, label %past{label}", f"{label}:"]
            self.lines += [call, f"br label %past{label}", f"past{label}:"]

    def _test(self, flag: Any, relation: str, bits: int) -> str:
        mask = self._emit(f"bitcast {self.types['B']} {self._read(flag)} to i{self.width}")
        return self._emit(f"icmp {relation} i{self.width} {mask}, {bits}")

    def _compute(self, node: Node) -> str:
        if node.op not in GATES:
            return self._apply(node.op, *map(self._read, node.operands))
        condition, term = map(self._read, node.operands[::2])
        if node.op == "or_if":
            return self._apply("and", condition, term)
        total = node.operands[1]
        total = self._read(node if type(total) is Node and total not in self.names else total)
        return self._apply("where", condition, self._apply("add", total, term), total)

    def _apply(self, op: str, *operands: str) -> str:
        return self._emit(_INSTRUCTIONS[op].format(*operands, **self.types))

    def _emit(self, instruction: str) -> str:
        self.count += 1
        self.lines.append(f"%v{self.count} = {instruction}")
        return f"%v{self.count}"

    def _read(self, value: Any) -> str:
        if type(value) is not Node:
            if is_flag(value):
                return f"splat (i1 {int(value)})"
            bits = struct.pack(">d", self.dtype.type(value)).hex()
            return f"splat ({self.number} 0x{bits})"
        if value not in self.names:
            kind = self.words if value.is_flag else self.types["F"]
            name = self._emit(f"load {kind}, ptr {self._address(value)}")
            if value.is_flag:
                name = self._emit(f"icmp slt {kind} {name}, zeroinitializer")
            self.names[value] = name
        return self.names[value]

    def _store(self, target: Any, name: str, is_flag: bool) -> None:
        kind = self.words if is_flag else self.types["F"]
        if is_flag:
            name = self._emit(f"sext {self.types['B']} {name} to {kind}")
        self.lines.append(f"store {kind} {name}, ptr {self._address(target)}")

    def _address(self, value: Any) -> str:
        slot = self.layout.slots[value]
        return self._emit(f"getelementptr inbounds {self.types['F']}, ptr %slots, i64 {slot}")
