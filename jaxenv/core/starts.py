"""Beginning an episode at a state that the caller gives."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Var

from jaxenv.core.arrays import is_key, strongly_typed
from jaxenv.core.env import Env
from jaxenv.core.episode import initial_state
from jaxenv.core.wrapper import Wrapper, layers
from jaxenv.specs import SpecError
from jaxenv.specs.trees import structure


class GivenStart(Wrapper):
    """An env whose `initial` returns a given state.

    `start_at` puts it beneath a stack of wrappers, which then each add their own part as usual.
    """

    _given: Any

    def initial(self, key: jax.Array) -> Any:
        return self._given


def start_at(env: Env, given: Any, key: jax.Array) -> Any:
    """Return the whole inner state of `env`, given that of `env` itself or of a layer within it."""
    stack = layers(env)
    usual = [jax.eval_shape(initial_state, layer, key) for layer in stack]
    depths = [depth for depth, each in enumerate(usual) if structure(each) == structure(given)]
    if not depths:
        raise SpecError(
            f"reset_to needs a state like {type(stack[-1]).__name__}.initial's, such as "
            f"`state.inner`: expected {structure(usual[-1])}, got {structure(given)}"
        )
    inner = jax.tree.map_with_path(_conformed, usual[depths[0]], given)
    if depths[0] == 0:
        return inner
    # Not by the constructor, which would check a state as it checks parameters.
    fixed = GivenStart(stack[depths[0]], None)
    vars(fixed)["_given"] = inner
    return initial_state(env.replace(**{".".join(["env"] * depths[0]): fixed}), key)


def start_without_key(env: Env, given: Any) -> Any:
    """Return `start_at`'s state, unless a wrapper would have to draw a part of it."""
    key = jax.random.key(0)
    program = jax.make_jaxpr(lambda key: start_at(env, given, key))(key).jaxpr
    drawn = set(program.invars)
    for equation in program.eqns:
        if any(isinstance(atom, Var) and atom in drawn for atom in equation.invars):
            drawn.update(equation.outvars)
    if any(isinstance(atom, Var) and atom in drawn for atom in program.outvars):
        raise ValueError(
            f"{type(env).__name__} draws a part of its start, and reset_to has no key; pass a "
            "whole `state.inner` of this env, or use Batch.reset_to"
        )
    return start_at(env, given, key)


def _conformed(path: Any, usual: Any, given: Any) -> jax.Array:
    part = strongly_typed(given)
    if is_key(usual):  # A Batch keeps keys as their data, and has a kind of key of its own.
        words = jax.random.key_data(part) if is_key(part) else part
        if words.dtype == jnp.uint32 and words.ndim == usual.ndim + 1:
            impl = jax.random.key_impl(jnp.zeros((), usual.dtype))
            part = jax.random.wrap_key_data(words, impl=impl)
    loses = jnp.issubdtype(part.dtype, jnp.inexact) and not jnp.issubdtype(usual.dtype, jnp.inexact)
    if part.shape != usual.shape or is_key(part) != is_key(usual) or loses:
        raise SpecError(
            f"reset_to: state{jax.tree_util.keystr(path)} must be {usual.dtype}"
            f"{list(usual.shape)} in each episode, got {part.dtype}{list(part.shape)}"
        )
    return part if is_key(part) else part.astype(usual.dtype)
