"""What the traced program of an env's `initial` costs and reads."""

import math
from typing import Any

from jax.extend.core import Jaxpr, JaxprEqn, Var, jaxprs_in_params

from jaxenv.core.loops import HASH_COST, HASHES
from jaxenv.core.programs import Code

# Costs are in simple vector operations on one element.
_IRREGULAR_COST = 40
_GUESSED_TRIPS = 16
_IRREGULAR = ("gather", "scatter", "sort", "top_k", "dynamic_", "cum", "argm")
_FREE = {"broadcast_in_dim", "reshape", "squeeze", "slice", "random_wrap", "random_unwrap"}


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
