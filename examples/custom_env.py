"""Write an environment, check it and score a policy on it.

From this folder, `jaxenv train custom_env:Reach` trains on it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxenv
from jaxenv import specs
from jaxenv.render import Canvas, colours


class ReachState(NamedTuple):
    hand: jax.Array
    goal: jax.Array


class Reach(jaxenv.Env):
    """Move a hand to a goal. Each step costs the distance that is left."""

    speed: float = jaxenv.leaf(0.1, above=0)
    max_steps: int | None = jaxenv.static(50)

    @property
    def spec(self) -> jaxenv.EnvSpec:
        point = specs.Box(-1, 1, (2,))
        return jaxenv.EnvSpec(observation={"hand": point, "goal": point}, action=point)

    def initial(self, key: jax.Array) -> ReachState:
        return ReachState(*jax.random.uniform(key, (2, 2), minval=-1, maxval=1))

    def transition(
        self, key: jax.Array, state: ReachState, action: jax.Array
    ) -> tuple[ReachState, jax.Array, jax.Array]:
        hand = jnp.clip(state.hand + self.speed * jnp.clip(action, -1, 1), -1, 1)
        distance = jnp.linalg.norm(hand - state.goal)
        return state._replace(hand=hand), -distance, distance < 0.1

    def observe(self, state: ReachState) -> dict[str, jax.Array]:
        return state._asdict()

    def render(self, state: ReachState) -> jax.Array:
        canvas = Canvas.blank(96, 96, x=(-1, 1), y=(1, -1))
        return (
            canvas.disc(state.goal, 0.1, colours.GREEN)
            .disc(state.hand, 0.05, colours.DARK)
            .picture()
        )


def head_for_the_goal(key: jax.Array, timestep: jaxenv.TimeStep) -> jax.Array:
    return 10 * (timestep.observation["goal"] - timestep.observation["hand"])


if __name__ == "__main__":
    env = Reach()
    jaxenv.check_env(env)
    for name, policy in {"random": jaxenv.random_policy(env), "direct": head_for_the_goal}.items():
        score = jaxenv.evaluate(jax.random.key(0), env, policy, episodes=256)
        print(f"{name}: mean return {score.mean:.1f}")
