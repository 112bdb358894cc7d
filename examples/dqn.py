"""Double DQN, from a replay buffer. On CartPole it scores at least 475 of a possible 500.

jaxenv train CartPole-v1 --algorithm examples.dqn:DQN --seeds 3
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxenv import EnvSpec, TimeStep, Trajectory, learn, specs, static
from jaxenv.data import ReplayBuffer


class DQN(learn.Algorithm):
    steps: int = 320_000
    lanes: int = 16
    rollout_steps: int = 1
    capacity: int = static(320_000)
    learning_rate: float = 2e-3
    gamma: float = 0.995

    def init(self, key: jax.Array, spec: EnvSpec) -> dict:
        q = learn.Network.init(key, spec.observation, spec.action.n)
        buffer = ReplayBuffer.empty(spec, self.capacity, self.lanes, masked=True)
        return {"q": q, "target": q, "adam": self.adam().init(q), "buffer": buffer, "time": 0}

    def act(self, key: jax.Array, state: dict, timestep: TimeStep, training: bool) -> jax.Array:
        values, mask = state["q"](timestep.observation), timestep.action_mask
        epsilon = optax.linear_schedule(1.0, 0.05, self.updates // 4)(state["time"]) * training
        coin_key, action_key = jax.random.split(key)
        drawn = specs.sample(action_key, specs.Discrete(values.shape[1], len(values)), mask)
        explores = jax.random.bernoulli(coin_key, epsilon, drawn.shape)
        return jnp.where(explores, drawn, best(values, mask))

    def update(self, key: jax.Array, state: dict, trajectory: Trajectory) -> tuple[dict, dict]:
        q, buffer = state["q"], state["buffer"].extend(trajectory)
        drawn = buffer.sample_transitions(key, 128, n_steps=10, gamma=self.gamma)
        choice = best(q(drawn.next_observations), drawn.next_action_masks)
        later = value_of(state["target"], drawn.next_observations, choice)
        # An episode that the clock cut short is no terminal, so it bootstraps.
        goal = drawn.rewards + self.gamma**drawn.intervals * (1 - drawn.terminals) * later
        loss, gradient = jax.value_and_grad(
            lambda q: optax.l2_loss(value_of(q, drawn.observations, drawn.actions), goal).mean()
        )(q)
        changes, adam = self.adam().update(gradient, state["adam"])
        q = optax.apply_updates(q, changes)
        target = optax.incremental_update(q, state["target"], 0.01)
        after = {"q": q, "target": target, "adam": adam, "buffer": buffer}
        return after | {"time": state["time"] + 1}, {"loss": loss}

    def policy(self, state: dict, spec: EnvSpec) -> learn.Policy:
        return super().policy({"q": state["q"], "time": state["time"]}, spec)

    def adam(self) -> optax.GradientTransformation:
        return optax.adam(lambda count: self.learning_rate * (1 - count / self.updates))


def best(values: jax.Array, mask: Any) -> jax.Array:
    return (values if mask is None else jnp.where(mask, values, -jnp.inf)).argmax(axis=-1)


def value_of(q: learn.Network, observation: Any, action: jax.Array) -> jax.Array:
    return jnp.take_along_axis(q(observation), action[:, None], axis=-1)


if __name__ == "__main__":
    print(f"mean return {learn.run('CartPole-v1', DQN()).score['mean_return']:.1f}")
