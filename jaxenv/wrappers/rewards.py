"""Wrappers that change or count rewards."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core import episode, sums
from jaxenv.core.fields import static
from jaxenv.core.wrapper import Wrapper
from jaxenv.specs import EnvSpec
from jaxenv.specs.leaves import Spec
from jaxenv.wrappers.observations import unbounded_result
from jaxenv.wrappers.remembering import Layered, Remembering, refuse_around


class TransformReward(Wrapper):
    """Pay `function(reward)`. Without `reward_spec`, the spec is unbounded.

    `function` is static: define it once, or each new lambda compiles anew.
    """

    function: Callable[[Any], Any] = static()
    reward_spec: Spec = static(None)

    @property
    def spec(self) -> EnvSpec:
        spec = self.env.spec
        return spec.replace(reward=self.reward_spec or unbounded_result(self.function, spec.reward))

    def transition(self, key: jax.Array, state: Any, action: Any) -> tuple[Any, Any, Any]:
        state, reward, terminated = episode.transition(self.env, key, state, action)
        return state, self.function(reward), terminated


class EpisodeStatistics(Remembering):
    """Add the episode's totals so far to `info`, as "episode_return" and "episode_length".

    Wherever `done`, they are the whole episode's. They count the rewards and the steps of the env
    that is wrapped, so inside `TransformReward` or `ActionRepeat` they report the original task's.
    """

    def __post_init__(self) -> None:
        refuse_around(self, EpisodeStatistics, "its totals would be overwritten; keep one")

    def initial(self, key: jax.Array) -> Layered:
        totals = {
            "episode_return": sums.zeros_like(specs.zeros(self.env.spec.reward)),
            "episode_length": jnp.zeros((), jnp.int32),
        }
        return Layered(self.env.initial(key), totals)

    def transition(self, key: jax.Array, state: Layered, action: Any) -> tuple[Layered, Any, Any]:
        inner, reward, terminated = episode.transition(self.env, key, state.inner, action)
        totals = {
            "episode_return": sums.plus(state.kept["episode_return"], reward),
            "episode_length": state.kept["episode_length"] + 1,
        }
        return Layered(inner, totals), reward, terminated

    def info(self, state: Layered) -> dict[str, Any]:
        return super().info(state) | state.kept
