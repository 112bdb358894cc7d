"""One env spread over lanes, each with its own parameters and keys."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.arrays import is_key
from jaxenv.core.env import Env
from jaxenv.core.episode import initial_state
from jaxenv.core.fields import static
from jaxenv.core.pytree import Configurable


class Lanes(Configurable):
    """An env, each lane's own parameters, and the kind of key that the env's hooks are given.

    A `Batch`'s state holds plain arrays only, so a key in an env's state is kept as its data.
    """

    env: Env
    per_env: dict[str, Any]
    key_impl: Any = static()

    def env_with(self, own: dict[str, Any]) -> Env:
        return self.env.replace(**own) if own else self.env

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(env, *arguments)` for each lane, where `env` is that lane's own."""

        def one_lane(own: dict[str, Any], *arguments: Any) -> Any:
            return function(self.env_with(own), *arguments)

        return jax.vmap(one_lane)(self.per_env, *arguments)

    def key(self, words: jax.Array) -> jax.Array:
        return jax.random.wrap_key_data(words, impl=self.key_impl)

    @staticmethod
    def with_keys_as_data(inner: Any) -> Any:
        """Return an env's state as a `Batch` holds it."""
        return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, inner)

    def with_typed_keys(self, inner: Any) -> Any:
        """Return an env's state as its hooks take it, which undoes `with_keys_as_data`."""

        def rewrap(like: Any, data: jax.Array) -> jax.Array:
            if not is_key(like):
                return data
            impl = jax.random.key_impl(jnp.zeros((), like.dtype))
            return jax.random.wrap_key_data(data, impl=impl)

        return jax.tree.map(rewrap, _any_start.eval_shape(self.env, self.key_impl), inner)


@functools.partial(jax.jit, static_argnums=1)
def _any_start(env: Env, key_impl: Any) -> Any:
    """JAX remembers the types of what this returns, so `initial` is traced for them only once."""
    return initial_state(env, jax.random.wrap_key_data(jnp.zeros(2, jnp.uint32), impl=key_impl))
