"""What the traced program of an env's `initial` costs, reads and is."""

import hashlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var, jaxprs_in_params

from jaxenv.core.arrays import is_key
from jaxenv.core.loops import HASH_COST, HASHES
from jaxenv.core.programs import Code

# Costs are in simple vector operations on one element.
_IRREGULAR_COST = 40
_GUESSED_TRIPS = 16
_IRREGULAR = ("gather", "scatter", "sort", "top_k", "dynamic_", "cum", "argm")
_FREE = {"broadcast_in_dim", "reshape", "squeeze", "slice", "random_wrap", "random_unwrap"}


class _OpaqueError(Exception):
    """A part of a program may change without any sign of it."""


def cost(code: Code) -> int:
    """Estimate the work that depends on the first argument, and so differs between starts."""
    return _cost(code.jaxpr, varying={code.arguments[0]})


def reads(code: Code) -> list[bool]:
    """Return, for each argument, whether a result may depend on it."""
    jaxpr = code.jaxpr
    used = _variables([*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)])
    return [argument in used for argument in code.arguments]


def constant_equations(code: Code) -> tuple[list[JaxprEqn], list[bool]]:
    """Return the equations that no argument reaches, and for each result whether they make it."""
    varying, constant = set(code.arguments), []
    for eqn in code.jaxpr.eqns:
        if eqn.effects or _variables(eqn.invars) & varying:
            varying.update(eqn.outvars)
        else:
            constant.append(eqn)
    return constant, [not _variables([atom]) & varying for atom in code.jaxpr.outvars]


def fingerprint(code: Code) -> bytes | None:
    """Return a hash of the operations and constants, or `None` if results depend on more.

    It holds no address, so that another process finds the same program in a compilation cache.
    """
    digest = hashlib.blake2s(digest_size=8)
    try:
        for part in itertools.chain(_jaxpr_as_bytes(code.jaxpr), _as_bytes(code.constants)):
            digest.update(len(part).to_bytes(8) + part)
    except _OpaqueError:
        return None
    return digest.digest()


def _as_bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, ClosedJaxpr):
        yield from _jaxpr_as_bytes(value.jaxpr)
        yield from _as_bytes(list(value.consts))
    elif isinstance(value, Jaxpr):
        yield from _jaxpr_as_bytes(value)
    elif type(value) in (tuple, list):
        yield b"%d parts" % len(value)
        for part in value:
            yield from _as_bytes(part)
    elif isinstance(value, type | jax.sharding.Mesh):
        yield str(value).encode()
    elif isinstance(value, jax.Ref) or callable(value):
        raise _OpaqueError
    elif hasattr(value, "__array__"):
        with jax.ensure_compile_time_eval():
            array = np.asarray(jax.random.key_data(value) if is_key(value) else value)
        yield f"{value.dtype}{value.shape}".encode() + array.tobytes()
    elif " at 0x" in str(value):
        raise _OpaqueError
    else:
        yield str(value).encode()


def _jaxpr_as_bytes(jaxpr: Jaxpr) -> Iterator[bytes]:
    numbers: dict[Var, int] = {}

    def named(atoms: Any) -> list[Any]:
        return [
            (str(atom.aval), numbers.setdefault(atom, len(numbers)))
            if isinstance(atom, Var)
            else (str(atom.aval), "literal", atom.val)
            for atom in atoms
        ]

    yield from _as_bytes((named(jaxpr.constvars), named(jaxpr.invars)))
    for eqn in jaxpr.eqns:
        if not eqn.outvars and "debug" in eqn.primitive.name:
            continue
        yield from _as_bytes((eqn.primitive.name, named(eqn.invars), named(eqn.outvars)))
        # Beside its body, these have only rules for transformations, which change no value.
        is_plain_call = eqn.primitive.name.startswith(("custom_jvp", "custom_vjp", "custom_vmap"))
        for name, value in sorted(eqn.params.items()):
            if name != "policy" and (not is_plain_call or isinstance(value, Jaxpr | ClosedJaxpr)):
                yield from _as_bytes((name, value))
    yield from _as_bytes(named(jaxpr.outvars))


def _variables(atoms: Any) -> set[Var]:
    return {atom for atom in atoms if isinstance(atom, Var)}


def _cost(jaxpr: Jaxpr, varying: set[Var]) -> int:
    """Add up the equations that depend on `varying`; the rest are computed once for all lanes."""
    total = 0
    for eqn in jaxpr.eqns:
        if _variables(eqn.invars) & varying:
            varying.update(eqn.outvars)
            total += _equation_cost(eqn)
    return total


def _equation_cost(eqn: JaxprEqn) -> int:
    name = eqn.primitive.name
    if name in _FREE:
        return 0
    bodies = list(jaxprs_in_params(eqn.params))
    if bodies and not name.startswith("scatter"):
        trips = _GUESSED_TRIPS if name == "while" else eqn.params.get("length", 1)
        return trips * sum(_cost(body, set(body.invars)) for body in bodies)
    written = _elements(eqn.outvars)
    if name in HASHES:
        return HASH_COST * written
    if name.startswith(_IRREGULAR):
        return _IRREGULAR_COST * written
    return max(written, _elements(eqn.invars))


def _elements(atoms: Any) -> int:
    return max((math.prod(getattr(atom.aval, "shape", ())) for atom in atoms), default=0)
