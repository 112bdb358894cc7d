"""An env's `initial` as one traced program, which every reset schedule runs.

A start depends on its key, on the program's code and on the program's inputs, and on nothing else.
So a schedule that watches those cannot miss a change, and one that passes them on cannot lose a
derivative, whether they came from a parameter or from a closure.
"""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr, JaxprEqn, Var, jaxprs_in_params

from jaxenv.batch.lanes import Lanes
from jaxenv.compiler import primitive
from jaxenv.core.compiling import Code, Program, fingerprint, trace_program
from jaxenv.core.episode import initial_state
from jaxenv.core.struct import Record
from jaxenv.core.transforms import HASH_COST, HASHES
from jaxenv.core.tree import take
from jaxenv.core.types import PyTree

_MAX_NUMBERS_ALIKE = 16

# Costs are in simple vector operations on one element.
_IRREGULAR_COST = 40
_GUESSED_TRIPS = 16
_LONG_SIMULATION = 100_000
_IRREGULAR = ("gather", "scatter", "sort", "top_k", "dynamic_", "cum", "argm")
_FREE = {"broadcast_in_dim", "reshape", "squeeze", "slice", "random_wrap", "random_unwrap"}


class ResetProgram(Record):
    """The program of one lane's start, which takes key words and that lane's own parameters."""

    program: Program
    per_env: dict[str, PyTree]

    @classmethod
    def of(cls, lanes: Lanes, start_keys: jax.Array) -> "ResetProgram":
        def start(key_words: jax.Array, own: dict[str, PyTree]) -> Any:
            return lanes.with_keys_as_data(initial_state(lanes.env_with(own), lanes.key(key_words)))

        # Only `vmap` knows the type of one lane's row on a mesh.
        programs: list[Program] = []
        jax.vmap(lambda *row: programs.append(trace_program(start, *row)))(
            start_keys, lanes.per_env
        )
        return cls(programs[0], lanes.per_env)

    def __call__(self, start_keys: jax.Array) -> PyTree:
        return jax.vmap(lambda *row: self.program(*row))(start_keys, self.per_env)

    def take(self, indices: jax.Array) -> "ResetProgram":
        return self.replace(per_env=take(self.per_env, indices))

    def split(self) -> tuple["ResetProgram", "ResetProgram"]:
        """Return one for the small leaves that begin alike in all lanes, and one for the others.

        Each gives a dict of its leaves by their numbers.
        """
        code = self.program.code
        equations, are_constant = _find_constant_equations(code)
        alike: dict[int, Any] = {}
        drawn: dict[int, Any] = {}
        for number, result in enumerate(code.jaxpr.outvars):
            is_small = result.aval.size <= _MAX_NUMBERS_ALIKE  # type: ignore[attr-defined]
            (alike if are_constant[number] and is_small else drawn)[number] = result

        def keep_results(results: dict[int, Any], equations: list[Any]) -> "ResetProgram":
            jaxpr = code.jaxpr.replace(outvars=list(results.values()), eqns=equations)
            part = Code(jaxpr, code.constants, jax.tree.structure(dict.fromkeys(results, 0)))
            return self.replace(program=Program(self.program.captured, part))

        return keep_results(alike, equations), keep_results(drawn, code.jaxpr.eqns)

    @property
    def cost(self) -> int:
        return _estimate_cost(self.program.code)

    @property
    def numbers_read(self) -> int:
        """How many numbers one start reads, beside its key."""
        shared = sum(leaf.size for leaf in self.program.captured)
        return shared + sum(math.prod(rows.shape[1:]) for rows in self._per_env_read())

    @property
    def has_only_known_inputs(self) -> bool:
        """Whether `input_bits` has all that a start reads. Not so if it calls the host or a ref."""
        return not fingerprint(self.program.code).opaque

    def input_bits(self, n: int) -> jax.Array:
        """Return, for each lane, the bits of everything but the key that its start depends on."""
        digest = np.frombuffer(fingerprint(self.program.code, size=8).digest, np.uint32)
        shared = [_to_bits(leaf, 1) for leaf in [digest, *self.program.captured]]
        own = [_to_bits(leaf, n) for leaf in self._per_env_read()]
        return jnp.hstack([jnp.broadcast_to(row, (n, row.shape[1])) for row in shared] + own)

    def _per_env_read(self) -> list[jax.Array]:
        are_read = _find_arguments_read(self.program.code)[1:]
        return list(itertools.compress(jax.tree.leaves(self.per_env), are_read))


def simulates_at_length(start: Jaxpr) -> bool:
    """Return whether a start runs physics that costs as much as a step does, or more."""
    return primitive.appears_in(start) and _jaxpr_cost(start, set(start.invars)) >= _LONG_SIMULATION


def _to_bits(leaf: Any, rows: int) -> jax.Array:
    leaf = lax.stop_gradient(Lanes.with_keys_as_data(jnp.asarray(leaf)))
    if jnp.iscomplexobj(leaf):
        leaf = jnp.stack([leaf.real, leaf.imag], axis=-1)
    wide = leaf if leaf.dtype.itemsize >= 4 else leaf.astype(jnp.float32)
    return lax.bitcast_convert_type(wide, jnp.uint32).reshape(rows, -1)


def _estimate_cost(code: Code) -> int:
    """Estimate the work that depends on the first argument, and so differs between starts."""
    return _jaxpr_cost(code.jaxpr, varying={code.arguments[0]})


def _find_arguments_read(code: Code) -> list[bool]:
    """Return, for each argument, whether a result may depend on it."""
    jaxpr = code.jaxpr
    used = _variables([*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)])
    return [argument in used for argument in code.arguments]


def _find_constant_equations(code: Code) -> tuple[list[JaxprEqn], list[bool]]:
    """Return the equations that no argument reaches, and for each result whether they make it."""
    varying, constant = set(code.arguments), []
    for eqn in code.jaxpr.eqns:
        if eqn.effects or _variables(eqn.invars) & varying:
            varying.update(eqn.outvars)
        else:
            constant.append(eqn)
    return constant, [not _variables([atom]) & varying for atom in code.jaxpr.outvars]


def _variables(atoms: Any) -> set[Var]:
    return {atom for atom in atoms if isinstance(atom, Var)}


def _jaxpr_cost(jaxpr: Jaxpr, varying: set[Var]) -> int:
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
    if primitive.is_run_by(eqn):
        return primitive.count_operations(eqn)
    bodies = list(jaxprs_in_params(eqn.params))
    if bodies and not name.startswith("scatter"):
        trips = _GUESSED_TRIPS if name == "while" else eqn.params.get("length", 1)
        return trips * sum(_jaxpr_cost(body, set(body.invars)) for body in bodies)
    written = _elements(eqn.outvars)
    if name in HASHES:
        return HASH_COST * written
    if name.startswith(_IRREGULAR):
        return _IRREGULAR_COST * written
    return max(written, _elements(eqn.invars))


def _elements(atoms: Any) -> int:
    return max((math.prod(getattr(atom.aval, "shape", ())) for atom in atoms), default=0)
