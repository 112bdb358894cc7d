"""Right a fish in water, or swim it to a target."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf, static
from jaxenv.envs.dm_control.rewards import bell
from jaxenv.envs.dm_control.task import DmcState, DmcTask, draw_between, in_axes
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length
from jaxenv.render import colours


class DmcFish(DmcTask):
    """Turn a fish upright with its tail and fins or, if `swim`, bring its mouth to a target.

    - Observation: its seven `joint_angles`, how `upright` it is from -1 to 1, and its `velocity`.
      If `swim`, also the `target` as seen from its mouth.
    - Reward: a Gaussian of how far it is from upright. If `swim`, seven eighths are a Gaussian of
      the distance to the target, and one eighth is for being upright.
    - Start: it is turned any way, at rest, with each joint uniform within 0.2. The target is
      uniform in a box of 0.8 by 0.8 by 0.2 metres.

    Its model has no gravity, so `gravity` changes nothing.
    """

    readings = "xquat", "geom_xpos", "geom_xmat"

    swim: bool = static(False)
    target_size: float = leaf(0.04, above=0)
    xml_file: str | None = "dm_control:fish"
    frame_skip: int = 10

    def initial(self, key: jax.Array) -> DmcState:
        turn_key, joints_key, target_key = jax.random.split(key, 3)
        turn = jax.random.normal(turn_key, (4,))
        joints = jax.random.uniform(joints_key, (self._model.nq - 7,), minval=-0.2, maxval=0.2)
        place = jnp.asarray(self._model.qpos0[:3], float)
        target = draw_between(target_key, [-0.4, -0.4, 0.1], [0.4, 0.4, 0.3]) if self.swim else None
        return self.state_at(jnp.concatenate([place, turn / length(turn), joints]), target=target)

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        _, x, y, _ = self._get(state, "xquat", "torso")
        upright = 1 - 2 * (x * x + y * y)
        seen = {"joint_angles": state.qpos[7:], "upright": upright, "velocity": state.qvel}
        if not self.swim:
            return seen
        way = state.target - self._get(state, "geom_xpos", "mouth")
        return seen | {"target": in_axes(way, self._get(state, "geom_xmat", "mouth"))}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        seen = self.observe(state)
        if not self.swim:
            return bell(1 - seen["upright"], margin=1)
        radii = self.target_size + self._get_size("geom", "mouth")[0]
        near = bell(length(seen["target"]) - radii, margin=2 * radii)
        return (7 * near + (1 + seen["upright"]) / 2) / 8

    def render(self, state: DmcState) -> jax.Array:
        placed = self._pose(state)
        x, y, _ = placed["xpos"][1]
        canvas = drawing.view(x, y, 0.55 if self.swim else 0.2)
        canvas = canvas.fill((canvas.x % 0.2 < 0.1) ^ (canvas.y % 0.2 < 0.1), colours.SKY)
        if self.swim:
            canvas = drawing.with_target(canvas, state.target, self.target_size)
        return drawing.with_links(canvas, self._model, placed, up=1)
