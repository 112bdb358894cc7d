"""Swing a ball on a string into a cup."""

import jax
import jax.numpy as jnp

from jaxenv.envs.dm_control.rewards import indicate
from jaxenv.envs.dm_control.task import DmcState, DmcTaskWithContacts, draw_between
from jaxenv.envs.mujoco import drawing
from jaxenv.render import colours


class DmcBallInCup(DmcTaskWithContacts):
    """Move a cup in a vertical plane, so that the ball on its string swings into it.

    - Observation: the `position` and the `velocity` of the cup and then of the ball.
    - Reward: 1 while the ball is in the cup, and else 0.
    - Start: the ball is at rest in a box around the cup, anywhere that it touches nothing.
    """

    readings = ("site_xpos",)

    xml_file: str | None = "dm_control:ball_in_cup"
    frame_skip: int = 10

    def initial(self, key: jax.Array) -> DmcState:
        def draw(key: jax.Array) -> jax.Array:
            return jnp.pad(draw_between(key, [-0.2, 0.2], [0.2, 0.5]), (2, 0))

        return self.state_at(self._draw_until_clear(key, draw))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        return {"position": state.qpos, "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        target, ball = (self._get(state, "site_xpos", name) for name in ("target", "ball"))
        room = jnp.array(self._get_size("site", "target")) - self._get_size("geom", "ball")[0]
        return indicate((abs(target - ball) < room)[::2].all())

    def render(self, state: DmcState) -> jax.Array:
        cup, ball = (self._get(state, "site_xpos", name)[::2] for name in ("cup", "ball"))
        canvas = drawing.view(0, 0.45, 0.5).line(cup, ball, 0.006, colours.GREY)
        return drawing.with_links(canvas, self._model, self._pose(state), up=2)
