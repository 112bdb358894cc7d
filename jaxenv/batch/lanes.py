"""One env spread over lanes, each with its own parameters and keys."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.batch.survey import Survey, survey
from jaxenv.core.arrays import is_key
from jaxenv.core.env import Env, initial_state
from jaxenv.core.fields import static
from jaxenv.core.pytree import Configurable


class Lanes(Configurable):
    """What a lane needs to run. States go in and out with any keys in them held as plain data."""

    env: Env
    per_env: dict[str, Any]
    key_impl: Any = static()

    @property
    def survey(self) -> Survey:
        return survey(self.env, self.key_impl)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(env, *arguments)` for each lane, where `env` is that lane's own."""

        def one_lane(own: dict[str, Any], *arguments: Any) -> Any:
            return function(self.env.replace(**own) if own else self.env, *arguments)

        return jax.vmap(one_lane)(self.per_env, *arguments)

    def key(self, words: jax.Array) -> jax.Array:
        return jax.random.wrap_key_data(words, impl=self.key_impl)

    def starts(self, words: jax.Array) -> Any:
        return self.stored(self.map(initial_state, self.key(words)))

    def take(self, indices: jax.Array) -> "Lanes":
        return self.replace(per_env=take(self.per_env, indices))

    def stored(self, inner: Any) -> Any:
        return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, inner)

    def live(self, inner: Any) -> Any:
        """Undo `stored`."""

        def rewrap(like: Any, data: jax.Array) -> jax.Array:
            return jax.random.wrap_key_data(data, dtype=like.dtype) if is_key(like) else data

        return jax.tree.map(rewrap, self.survey.state, inner)


def take(tree: Any, indices: jax.Array) -> Any:
    return jax.tree.map(lambda rows: jnp.take(rows, indices, axis=0, mode="clip"), tree)
