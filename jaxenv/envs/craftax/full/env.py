"""The game as an `Env`."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxenv.core.env import Env, Measured
from jaxenv.core.params import static
from jaxenv.envs.craftax.full import achievements, drawing, necromancer, turn, view
from jaxenv.envs.craftax.full.constants import Constants, roles
from jaxenv.envs.craftax.full.luck import FullLuck
from jaxenv.envs.craftax.full.names import ACHIEVEMENTS
from jaxenv.envs.craftax.full.state import Game
from jaxenv.envs.craftax.names import Action
from jaxenv.envs.craftax.scores import rates_and_score
from jaxenv.ops import fused
from jaxenv.specs import Discrete, EnvSpec


class Craftax(Constants, Measured, Env[Game]):
    """Survive, and fight down through nine floors to the necromancer, as in Craftax 1.6.1.

    - Observation: 8,268 floats. For each of the 9 by 11 cells around the player, row by row, 37 for
      its block, 5 for its item, 40 for creatures and projectiles, and whether it is lit. Then 51
      for what the player has and how it feels.
    - Action: the 17 of Craftax-Classic, and then 26 more, to rest, climb, make, shoot, cast, drink,
      read, enchant and level up.
    - Reward: 1, 3, 5 or 8 for each of the 67 achievements, once, which is 226 in all. And 0.1 for
      each point of health gained or, with a minus, lost.
    - Start: in the middle of a fresh overworld, with nothing.
    - End: health reaches 0, or the necromancer is defeated.
    - Info: `achievements`, a bool for each name in `Craftax.ACHIEVEMENTS`.
    - Measures: the percentage of episodes that earn each achievement, and Crafter's `score`.

    `one_hot=False` gives the view as a dict of small integers. `mask_actions=True` allows only the
    actions that would do something, and scores with it do not compare with published ones. The
    original's view sometimes hides a creature, and `flicker=False` mends that. `zoom` enlarges the
    picture. Unlike the original's, the time limit is a truncation, and the map has one size.
    """

    ACHIEVEMENTS: ClassVar[tuple[str, ...]] = ACHIEVEMENTS

    one_hot: bool = static(True)
    mask_actions: bool = static(False)
    flicker: bool = static(True)
    zoom: int = static(1, at_least=1, at_most=16)
    max_steps: int | None = static(100_000)

    @property
    def spec(self) -> EnvSpec:
        observation = view.ONE_HOT if self.one_hot else dict(view.INTEGERS)
        return EnvSpec(observation=observation, action=Discrete(Action.COUNT))

    def initial(self, key: jax.Array) -> Game:
        return turn.begin(self, key)

    @fused
    def transition(
        self, key: jax.Array, state: Game, action: jax.Array
    ) -> tuple[Game, jax.Array, jax.Array]:
        after = turn.play(self, state, action, FullLuck.draw(key, len(roles(self))))
        return after, reward(state, after), is_over(after)

    @fused
    def observe(self, state: Game) -> Any:
        return (view.one_hot if self.one_hot else view.integers)(self, state, self.flicker)

    @fused
    def action_mask(self, state: Game) -> jax.Array | None:
        return turn.find_useful(self, state) if self.mask_actions else None

    def info(self, state: Game) -> dict[str, Any]:
        return {"achievements": achievements.as_flags(state.achievements)}

    def measures(self, info: dict[str, Any]) -> dict[str, Any]:
        return rates_and_score(ACHIEVEMENTS, info["achievements"])

    def render(self, state: Game) -> jax.Array:
        picture = drawing.picture(view.integers(self, state, flicker=False))
        return picture.repeat(self.zoom, axis=0).repeat(self.zoom, axis=1)


def reward(before: Game, after: Game) -> jax.Array:
    prize = achievements.total_prize(after.achievements & ~before.achievements)
    return jnp.float32(prize) + 0.1 * (after.body.health - before.body.health)


def is_over(game: Game) -> jax.Array:
    return (game.body.health <= 0) | necromancer.is_defeated(game)
