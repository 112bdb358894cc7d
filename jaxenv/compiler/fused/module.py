"""The whole LLVM module of a function: one lane's code, and the loop that XLA's threads run."""

import hashlib
from collections.abc import Sequence

from jaxenv.compiler import ffi, linking
from jaxenv.compiler.fused.arrays import TILE, Array, Memory, copy
from jaxenv.compiler.fused.code import CACHE_LINE, FLAG, Code, Vector, to_power_of_two
from jaxenv.compiler.fused.reading import Region
from jaxenv.compiler.fused.writing import Writer

# In instructions. A share of lanes must repay a thread for taking it, and yet leave others some.
_LEAST_WORK_IN_A_SHARE, _MOST_WORK_IN_A_SHARE = 20_000, 500_000


def compile_function(function: Region, are_mapped: Sequence[bool]) -> tuple[str, dict[int, int]]:
    """Compile what runs a function in each lane. Mapped arguments have a row for each.

    Return the name by which XLA calls it, and for some arguments the result that takes their place
    in memory.
    """
    text, aliases = _write_module(function, are_mapped)
    digest = hashlib.blake2s(text.encode(), digest_size=16).hexdigest()
    return linking.register(digest, lambda: text, simplify=True), aliases


def _write_module(function: Region, are_mapped: Sequence[bool]) -> tuple[str, dict[int, int]]:
    code = Code()
    inputs = [
        Memory(each.shape, each.dtype, f"%argument{i}", frozenset({i}))
        for i, each in enumerate(function.arguments)
    ]
    outputs = [Memory(x.shape, x.dtype, f"%result{i}") for i, x in enumerate(function.results)]
    results = Writer(code, function, outputs).run(function, inputs)

    aliases = _find_aliases(inputs, results, are_mapped)
    for number, (result, output) in enumerate(zip(results, outputs, strict=True)):
        if number not in aliases.values():
            copy(code, result, output)
    for number in aliases.values():
        memory, output = results[number].in_memory(code), outputs[number]
        has_moved = Vector(code.name(f"icmp ne ptr {memory.pointer}, {output.pointer}"), FLAG, 1)
        work = code.work
        with code.only_if(has_moved):
            copy(code, memory, output)
        code.work = work

    shared = {inputs[i].pointer for i in aliases} | {outputs[i].pointer for i in aliases.values()}
    pointers = [each.pointer for each in (*inputs, *outputs)] + ["%scratch"]
    parameters = ", ".join(f"ptr {'noalias' * (name not in shared)} {name}" for name in pointers)
    parts = [
        ffi.write_handler(
            width=_count_lanes_in_a_share(code.work + 1),
            scratch_bytes=max(code.scratch_bytes, 1),
            own_axes=len(outputs[0].shape),
        ),
        *(_write_table(*each) for each in code.tables.items()),
        f"define internal void @lane({parameters}) nounwind {{\n{code.text}\nret void\n}}",
        _write_loop(inputs, outputs, are_mapped),
    ]
    return "\n".join(parts), aliases


def _count_lanes_in_a_share(work: int) -> int:
    """Threads that write to the same line of the cache hold each other up."""
    apart = min(CACHE_LINE, to_power_of_two(_MOST_WORK_IN_A_SHARE // work + 1))
    return max(to_power_of_two(_LEAST_WORK_IN_A_SHARE // work + 1), apart)


def _find_aliases(
    inputs: Sequence[Memory], results: Sequence[Array], are_mapped: Sequence[bool]
) -> dict[int, int]:
    """A large result that may be an argument, untouched, takes its place and then needs no copy."""
    aliases = {}
    for number, result in enumerate(results):
        if isinstance(result, Memory) and result.size > TILE and len(result.origins) == 1:
            [origin] = result.origins
            is_alike = (inputs[origin].shape, inputs[origin].dtype) == (result.shape, result.dtype)
            if is_alike and are_mapped[origin]:
                aliases[origin] = number
    return aliases


def _write_table(content: bytes, name: str) -> str:
    escaped = "\\" + content.hex("\\")
    return f'{name} = private constant [{len(content)} x i8] c"{escaped}", align 64'


def _write_loop(
    inputs: Sequence[Memory], outputs: Sequence[Memory], are_mapped: Sequence[bool]
) -> str:
    arrays = [
        *(("%arguments", i, each, are_mapped[i]) for i, each in enumerate(inputs)),
        *(("%results", i, each, True) for i, each in enumerate(outputs)),
    ]
    finding, stepping = [], []
    for buffers, number, array, is_mapped in arrays:
        name, stride = array.pointer, array.size * array.dtype.itemsize * is_mapped
        finding.append(f"{name}.all = call ptr @find(ptr {buffers}, i64 {number})")
        stepping.append(f"{name} = getelementptr [{stride} x i8], ptr {name}.all, i64 %lane")
    given = "".join(f"ptr {array.pointer}, " for _, _, array, _ in arrays)
    return "\n".join(
        [
            "define internal void @run_lanes(ptr %arguments, ptr %results, i64 %first, i64 %count, "
            "ptr %scratch) nounwind {",
            *("entry:", *finding, "%stop = add i64 %first, %count", "br label %again", "again:"),
            "%lane = phi i64 [ %first, %entry ], [ %next, %again ]",
            *stepping,
            f"call void @lane({given}ptr %scratch)",
            *("%next = add i64 %lane, 1", "%is_over = icmp eq i64 %next, %stop"),
            *("br i1 %is_over, label %over, label %again", "over:", "ret void", "}"),
        ]
    )
