"""Telling whether two traced programs compute the same thing."""

import hashlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Var

from jaxenv.core.arrays import is_key
from jaxenv.core.programs import Code


class Fingerprint(NamedTuple):
    """All that decides what a program does.

    Attributes:
        digest: A hash of the operations and constants. It holds no address, so that another process
            finds the same one.
        opaque: What results depend on besides, and may change with no sign: callbacks and refs.
        debugging: The settings of the calls that only print or report.
    """

    digest: bytes
    opaque: tuple[Any, ...]
    debugging: tuple[Any, ...]


class _Opaque(NamedTuple):
    value: Any


class _Debugging(NamedTuple):
    settings: Any


_Parts = Iterator[bytes | _Opaque | _Debugging]


def fingerprint(code: Code, size: int = 32) -> Fingerprint:
    """Return the fingerprint of `code`, with a digest of `size` bytes."""
    digest, opaque, debugging = hashlib.blake2s(digest_size=size), [], []
    for part in itertools.chain(_jaxpr_parts(code.jaxpr), _parts(code.constants)):
        if isinstance(part, bytes):
            digest.update(len(part).to_bytes(8) + part)
        elif isinstance(part, _Opaque):
            opaque.append(part.value)
        else:
            debugging.append(part.settings)
    return Fingerprint(digest.digest(), tuple(opaque), tuple(debugging))


def _parts(value: Any) -> _Parts:
    if isinstance(value, ClosedJaxpr):
        yield from _jaxpr_parts(value.jaxpr)
        yield from _parts(list(value.consts))
    elif isinstance(value, Jaxpr):
        yield from _jaxpr_parts(value)
    elif type(value) in (tuple, list):
        yield b"%d parts" % len(value)
        for part in value:
            yield from _parts(part)
    elif isinstance(value, type | jax.sharding.Mesh):
        yield str(value).encode()
    elif isinstance(value, jax.Ref | jax.core.Tracer):
        yield _Opaque(object())  # It equals nothing else.
    elif callable(value):
        yield _Opaque(value)
    elif hasattr(value, "__array__"):
        with jax.ensure_compile_time_eval():
            array = np.asarray(jax.random.key_data(value) if is_key(value) else value)
        yield f"{value.dtype}{value.shape}".encode() + array.tobytes()
    elif " at 0x" in str(value):
        yield _Opaque(value)
    else:
        yield str(value).encode()


def _jaxpr_parts(jaxpr: Jaxpr) -> _Parts:
    numbers: dict[Var, int] = {}

    def named(atoms: Any) -> list[Any]:
        return [
            (str(atom.aval), numbers.setdefault(atom, len(numbers)))
            if isinstance(atom, Var)
            else (str(atom.aval), "literal", atom.val)
            for atom in atoms
        ]

    yield from _parts((named(jaxpr.constvars), named(jaxpr.invars)))
    for eqn in jaxpr.eqns:
        if not eqn.outvars and "debug" in eqn.primitive.name:
            yield _Debugging((*_parts(named(eqn.invars)), *_parts(sorted(eqn.params.items()))))
            continue
        yield from _parts((eqn.primitive.name, named(eqn.invars), named(eqn.outvars)))
        # Beside its body, these have only rules for transformations, which change no value.
        is_plain_call = eqn.primitive.name.startswith(("custom_jvp", "custom_vjp", "custom_vmap"))
        for name, value in sorted(eqn.params.items()):
            if name != "policy" and (not is_plain_call or isinstance(value, Jaxpr | ClosedJaxpr)):
                yield from _parts((name, value))
    yield from _parts(named(jaxpr.outvars))
