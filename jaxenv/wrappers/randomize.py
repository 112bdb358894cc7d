"""Domain randomisation."""

from collections.abc import Callable
from typing import Any

import jax

from jaxenv.core.env import Env
from jaxenv.core.params import static
from jaxenv.core.types import Key, PyTree
from jaxenv.core.wrapper import locate, validate_parameter
from jaxenv.wrappers.stateful import StatefulWrapper, WrapperState


class Randomize(StatefulWrapper):
    """Give each episode its own parameters: `sampler(key)` returns a dict of them by name.

    A name reaches through the wrappers inside this one, and must be a leaf. The values in force
    are in `info["parameters"]`. `sampler` is static: define it once, or each new lambda compiles
    anew.

    Examples:
        >>> def draw_gravity(key):
        ...     return {"gravity": jax.random.uniform(key, minval=5, maxval=15)}
        >>> env = wrappers.Randomize(jaxenv.make("CartPole-v1"), draw_gravity)
        >>> state, timestep = env.reset(key)
        >>> print(5 <= timestep.info["parameters"]["gravity"] <= 15)
        True
    """

    sampler: Callable[[jax.Array], dict[str, Any]] = static()

    def __post_init__(self) -> None:
        jax.eval_shape(lambda: self._draw(jax.random.key(0)))

    def initial(self, key: Key) -> WrapperState:
        parameters_key, key = jax.random.split(key)
        parameters = self._draw(parameters_key)
        return WrapperState(self.env.replace(**parameters).initial(key), parameters)

    def unwrap(self, state: WrapperState) -> tuple[Env, PyTree]:
        return self.env.replace(**state.kept), state.inner

    def info(self, state: WrapperState) -> dict[str, PyTree]:
        info = super().info(state)
        return info | {"parameters": info.get("parameters", {}) | state.kept}

    def _overrides(self) -> list[tuple[Env, str]]:
        names = jax.eval_shape(lambda: self.sampler(jax.random.key(0)))
        return [locate(self.env, name) for name in names]

    def _draw(self, key: Key) -> dict[str, Any]:
        drawn = self.sampler(key)
        if not isinstance(drawn, dict):
            raise TypeError(f"the sampler must return a dict of parameters, got {drawn!r}")
        return {
            name: validate_parameter(self.env, name, value, ()) for name, value in drawn.items()
        }
