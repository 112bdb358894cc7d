"""What the traced program of an env's `initial` says about how to schedule its resets."""

import dataclasses
import functools
import math
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, Var, jaxprs_in_params

from jaxenv.core.env import Env, initial_state
from jaxenv.core.loops import HASH_COST, HASHES

# Costs are in simple vector operations on one element.
_IRREGULAR_COST = 40
_GUESSED_TRIPS = 16
_IRREGULAR = ("gather", "scatter", "sort", "top_k", "dynamic_", "cum", "argm")
_FREE = {"broadcast_in_dim", "reshape", "squeeze", "slice", "random_wrap", "random_unwrap"}


@dataclasses.dataclass(frozen=True)
class Survey:
    """Facts about one env's starts.

    Attributes:
        state: The shapes and dtypes of one lane's state.
        cost: An estimate of the work that differs from one start to the next.
        reads: For each of the env's leaves, whether a start may depend on it.
    """

    state: Any
    cost: int
    reads: tuple[bool, ...]


def survey(env: Env, key_impl: Any) -> Survey:
    leaves, structure = jax.tree.flatten(env)
    shapes = tuple(jax.ShapeDtypeStruct(t.shape, t.dtype) for t in map(jax.typeof, leaves))
    return _survey(structure, shapes, key_impl, jax.dtypes.canonicalize_dtype(float))


@functools.lru_cache(maxsize=256)
def _survey(structure: Any, shapes: tuple[Any, ...], key_impl: Any, _default_float: Any) -> Survey:
    def start(key_words: jax.Array, *leaves: jax.Array) -> Any:
        key = jax.random.wrap_key_data(key_words, impl=key_impl)
        return initial_state(structure.unflatten(leaves), key)

    key_words = jax.ShapeDtypeStruct((2,), "uint32")
    program, state = jax.make_jaxpr(start, return_shape=True)(key_words, *shapes)
    jaxpr = program.jaxpr
    used = _variables([*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)])
    return Survey(
        state=state,
        cost=_cost(jaxpr, varying={jaxpr.invars[0]}),
        reads=tuple(leaf in used for leaf in jaxpr.invars[1:]),
    )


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
