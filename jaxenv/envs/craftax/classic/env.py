"""The game as an `Env`."""

from typing import Any, ClassVar

import jax

from jaxenv.core.env import Env, Measured
from jaxenv.core.params import static
from jaxenv.envs.craftax.classic import achievements, drawing, terrain, turn, view
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Action
from jaxenv.envs.craftax.scores import rates_and_score
from jaxenv.ops import fused
from jaxenv.specs import Discrete, EnvSpec


class CraftaxClassic(Constants, Measured, Env[Game]):
    """Gather, craft, fight and survive in a world of 64 by 64 blocks, as in Craftax 1.6.1.

    - Observation: 1,345 floats. For each of the 7 by 9 cells around the player, row by row, 17
      for its block and 4 for a zombie, cow, skeleton or arrow. Then tenths of the 12 items and of
      health, food, drink and energy, 4 for the way it faces, the light, and whether it sleeps.
    - Action: 0 nothing; 1 to 4 left, right, up or down; 5 do; 6 sleep; 7 to 10 place stone, a
      table, a furnace or a plant; 11 to 13 make a wood, stone or iron pickaxe; 14 to 16 a sword.
    - Reward: 1 for each of the 22 achievements, once, and 0.1 for each point of health gained or,
      with a minus, lost.
    - Start: in the middle of a fresh world, with nothing.
    - End: health reaches 0, as it does in lava.
    - Info: `achievements`, a bool for each name in `CraftaxClassic.ACHIEVEMENTS`.
    - Measures: the percentage of episodes that earn each achievement, and Crafter's `score`.

    `one_hot=False` gives the same view as a dict of small integers. The original's view sometimes
    hides a creature, and `flicker=False` mends that. `zoom` enlarges the picture. Unlike the
    original's, the time limit is a truncation, and the map has one size.
    """

    ACHIEVEMENTS: ClassVar[tuple[str, ...]] = ACHIEVEMENTS

    one_hot: bool = static(True)
    flicker: bool = static(True)
    zoom: int = static(1, at_least=1, at_most=16)
    max_steps: int | None = static(10_000)

    @property
    def spec(self) -> EnvSpec:
        observation = view.ONE_HOT if self.one_hot else dict(view.INTEGERS)
        return EnvSpec(observation=observation, action=Discrete(Action.IN_CLASSIC))

    def initial(self, key: jax.Array) -> Game:
        return turn.begin(self, terrain.generate(self, key))

    @fused
    def transition(
        self, key: jax.Array, state: Game, action: jax.Array
    ) -> tuple[Game, jax.Array, jax.Array]:
        after = turn.play(self, state, action, Luck.draw(key, len(kinds(self))))
        return after, achievements.reward(state, after), after.body.health == 0

    @fused
    def observe(self, state: Game) -> Any:
        return (view.one_hot if self.one_hot else view.integers)(self, state, self.flicker)

    def info(self, state: Game) -> dict[str, Any]:
        return {"achievements": achievements.as_flags(state)}

    def measures(self, info: dict[str, Any]) -> dict[str, Any]:
        return rates_and_score(ACHIEVEMENTS, info["achievements"])

    def render(self, state: Game) -> jax.Array:
        picture = drawing.picture(view.integers(self, state, flicker=False))
        return picture.repeat(self.zoom, axis=0).repeat(self.zoom, axis=1)
