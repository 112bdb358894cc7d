"""StableHLO's operations on single numbers, with XLA's results wherever LLVM leaves them open."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxenv.compiler.fused.code import FLAG, Code, Vector, literal
from jaxenv.compiler.fused.reading import Operation, UnsupportedError

# For floats, signed numbers, and unsigned ones or bools. As in XLA, `contract` lets a product and
# a sum be one instruction.
_INSTRUCTIONS = {
    "add": ("fadd contract", "add", "add"),
    "subtract": ("fsub contract", "sub", "sub"),
    "multiply": ("fmul contract", "mul", "mul"),
    **{name: (name,) * 3 for name in ("and", "or", "xor")},
}
_INTRINSICS = {
    "maximum": ("maximum", "smax", "umax"),
    "minimum": ("minimum", "smin", "umin"),
    "popcnt": ("ctpop",) * 3,
    **{name: (name,) for name in ("ceil", "floor", "log", "sqrt", "tan", "tanh", "atan2")},
    "cosine": ("cos",),
    "exponential": ("exp",),
    "power": ("pow",),
    "round_nearest_afz": ("round",),
    "round_nearest_even": ("roundeven",),
    "sine": ("sin",),
}
_SHIFTS = {"shift_left": "shl", "shift_right_logical": "lshr", "shift_right_arithmetic": "ashr"}


def compute(code: Code, operation: Operation, *operands: Vector) -> Vector:
    name, dtype = operation.name, operation.results[0].dtype
    if name == "compare":
        if operation.attributes.get("compare_type") == "TOTALORDER":
            raise UnsupportedError("the total order of floats")
        return compare(code, operation.attributes["comparison_direction"].lower(), *operands)
    if name == "convert":
        return convert(code, operands[0], dtype)
    if name == "bitcast_convert":
        return code.cast("bitcast", operands[0], dtype)
    return _OTHERS[name](code, *operands) if name in _OTHERS else _by_kind(name, code, *operands)


def compare(code: Code, relation: str, first: Vector, second: Any) -> Vector:
    if first.dtype.kind == "f":
        return code.apply(f"fcmp {'u' if relation == 'ne' else 'o'}{relation}", first, second)
    sign = "" if relation in ("eq", "ne") else "s" if first.dtype.kind == "i" else "u"
    return code.apply(f"icmp {sign}{relation}", first, second)


def convert(code: Code, vector: Vector, dtype: np.dtype) -> Vector:
    source = vector.dtype
    if dtype == FLAG:
        return compare(code, "ne", vector, 0)
    if dtype.kind == "f" and source.kind != "f":
        return code.cast("sitofp" if source.kind == "i" else "uitofp", vector, dtype)
    if source.kind == "f" and dtype.kind != "f":
        return _truncate(code, vector, dtype)
    if source == FLAG or source.itemsize < dtype.itemsize:
        return code.cast({"f": "fpext", "i": "sext"}.get(source.kind, "zext"), vector, dtype)
    if source.itemsize > dtype.itemsize:
        return code.cast("fptrunc" if dtype.kind == "f" else "trunc", vector, dtype)
    return vector._replace(dtype=dtype)


def clamp(code: Code, low: Vector, vector: Vector, high: Vector) -> Vector:
    return _by_kind("minimum", code, _by_kind("maximum", code, vector, low), high)


def _by_kind(name: str, code: Code, first: Vector, *others: Vector) -> Vector:
    kind = {"f": 0, "i": 1}.get(first.dtype.kind, 2)
    if name in _INSTRUCTIONS:
        is_union = name == "add" and first.dtype == FLAG
        return code.apply("or" if is_union else _INSTRUCTIONS[name][kind], first, *others)
    if kind >= len(_INTRINSICS[name]):
        raise UnsupportedError(f"{name} of {first.dtype}")
    return code.call(_INTRINSICS[name][kind], first, *others)


def _truncate(code: Code, floats: Vector, dtype: np.dtype) -> Vector:
    """A float beyond the range gives its nearer end, and NaN gives 0."""
    ends = np.iinfo(dtype)
    whole = code.cast("fptosi" if dtype.kind == "i" else "fptoui", floats, dtype)
    whole = code.choose(compare(code, "le", floats, float(ends.min)), ends.min, whole)
    whole = code.choose(compare(code, "ge", floats, float(ends.max)), ends.max, whole)
    return code.choose(compare(code, "ne", floats, floats), 0, whole)


def _divide(is_remainder: bool, code: Code, first: Vector, second: Vector) -> Vector:
    """Dividing by 0 gives all ones, with all left over. The lowest number over -1 is itself."""
    instruction = first.dtype.kind.replace("i", "s") + ("rem" if is_remainder else "div")
    if first.dtype.kind == "f":
        return code.apply(instruction, first, second)
    is_unsafe = is_zero = compare(code, "eq", second, 0)
    if first.dtype.kind == "i":
        is_lowest = compare(code, "eq", first, np.iinfo(first.dtype).min)
        overflows = code.apply("and", is_lowest, compare(code, "eq", second, -1))
        is_unsafe = code.apply("or", is_zero, overflows)
    result = code.apply(instruction, first, code.choose(is_unsafe, 1, second))
    return code.choose(is_zero, first if is_remainder else -1, result)


def _shift(instruction: str, code: Code, vector: Vector, places: Vector) -> Vector:
    """A shift by the whole width or more moves every bit out."""
    last = 8 * vector.dtype.itemsize - 1
    if instruction == "ashr":
        places = code.call("umin", places, literal(last, places.dtype, places.width))
        return code.apply(instruction, vector, places)
    is_too_far = code.apply("icmp ugt", places, last)
    return code.choose(is_too_far, 0, code.apply(instruction, vector, places))


def _negate(code: Code, vector: Vector) -> Vector:
    if vector.dtype.kind == "f":
        return code.emit(f"fneg {vector}", vector)
    return code.apply("mul", vector, -1)


def _abs(code: Code, vector: Vector) -> Vector:
    return (
        code.call("fabs", vector) if vector.dtype.kind == "f" else code.call("abs", vector, "i1 0")
    )


def _sign(code: Code, vector: Vector) -> Vector:
    """Zeros and NaN stay as they are."""
    signs = code.choose(compare(code, "gt", vector, 0), 1, vector)
    return code.choose(compare(code, "lt", vector, 0), -1, signs)


_OTHERS: dict[str, Callable[..., Vector]] = {
    "abs": _abs,
    "clamp": clamp,
    "count_leading_zeros": lambda code, x: code.call("ctlz", x, "i1 0"),
    "divide": functools.partial(_divide, False),
    "is_finite": lambda code, x: compare(code, "lt", _abs(code, x), np.inf),
    "negate": _negate,
    "not": lambda code, x: code.apply("xor", x, -1),
    "remainder": functools.partial(_divide, True),
    "rsqrt": lambda code, x: code.apply("fdiv", literal(1, x.dtype, x.width), code.call("sqrt", x)),
    "select": Code.choose,
    "sign": _sign,
    **{name: functools.partial(_shift, instruction) for name, instruction in _SHIFTS.items()},
}
ELEMENTWISE = frozenset(
    {"compare", "convert", "bitcast_convert", *_INSTRUCTIONS, *_INTRINSICS, *_OTHERS}
)
