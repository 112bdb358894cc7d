"""The game as an `Env`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.env import Env
from jaxenv.core.fields import static
from jaxenv.envs.craftax import terrain, turn, view
from jaxenv.envs.craftax.constants import Constants, kinds
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import ACHIEVEMENTS, Action
from jaxenv.envs.craftax.state import Game
from jaxenv.specs import Discrete, EnvSpec


class CraftaxClassic(Constants, Env[Game]):
    """Doc."""

    one_hot: bool = static(True)
    flicker: bool = static(True)
    max_steps: int | None = static(10_000)

    @property
    def spec(self) -> EnvSpec:
        observation = view.ONE_HOT if self.one_hot else dict(view.INTEGERS)
        return EnvSpec(observation=observation, action=Discrete(Action.COUNT))

    def initial(self, key: jax.Array) -> Game:
        return turn.begin(self, terrain.generate(self, terrain.Seeds.draw(key)))

    def transition(
        self, key: jax.Array, state: Game, action: jax.Array
    ) -> tuple[Game, jax.Array, jax.Array]:
        after = turn.play(self, state, action, Luck.draw(key, len(kinds(self))))
        return after, reward(state, after), after.body.health == 0

    def observe(self, state: Game) -> Any:
        return (view.one_hot if self.one_hot else view.integers)(self, state, self.flicker)

    def info(self, state: Game) -> dict[str, Any]:
        places = jnp.arange(len(ACHIEVEMENTS), dtype=jnp.int32)
        return {"achievements": state.achievements >> places & 1 == 1}


def reward(before: Game, after: Game) -> jax.Array:
    earned = lax.population_count(after.achievements & ~before.achievements)
    return jnp.float32(earned) + 0.1 * jnp.float32(after.body.health - before.body.health)
