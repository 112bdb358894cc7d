"""A new algorithm, advantage actor-critic, which gets run folders, sweeps, devices and flags.

jaxenv train CartPole-v1 --algorithm examples.a2c:A2C --sweep gamma=0.9,0.99 --optimiser adamw
"""

from typing import Any

import jax
import optax

from jaxenv import EnvSpec, TimeStep, Trajectory, learn, static


class A2C(learn.Algorithm):
    rollout_steps: int = 16
    learning_rate: float = 4e-3
    gamma: float = 0.99
    network: Any = static(None)
    optimiser: Any = static("adam")

    def init(self, key: jax.Array, spec: EnvSpec) -> tuple:
        module = learn.ActorCritic(spec, network=self.network)
        model = learn.Network.of(key, module, spec.observation)
        return model, self.descent().init(model)

    def act(self, key: jax.Array, state: tuple, timestep: TimeStep, training: bool) -> Any:
        policy, _ = state[0](timestep.observation, timestep.action_mask)
        return policy.sample(key) if training else policy.mode()

    def update(self, key: jax.Array, state: tuple, trajectory: Trajectory) -> tuple[tuple, dict]:
        def loss(model: learn.Network) -> jax.Array:
            policy, value = model(trajectory.observation, trajectory.action_mask)
            advantage = learn.advantages(
                reward=0.1 * trajectory.reward,
                value=value,
                next_value=model(trajectory.next_observation)[1],
                terminated=trajectory.terminated,
                truncated=trajectory.truncated,
                gamma=self.gamma,
                gae_lambda=0.95,
            )
            weight, target = jax.lax.stop_gradient((advantage, advantage + value))
            gain = policy.log_prob(trajectory.action) * weight + 0.01 * policy.entropy()
            return (optax.l2_loss(value, target) - gain).mean()

        model, moments = state
        total, gradient = jax.value_and_grad(loss)(model)
        changes, moments = self.descent().update(gradient, moments, model)
        return (optax.apply_updates(model, changes), moments), {"loss": total}

    def descent(self) -> optax.GradientTransformation:
        rate = self.learning_rate
        return learn.optimiser(self.optimiser, lambda done: rate * (1 - done / self.updates))


if __name__ == "__main__":
    print(f"mean return {learn.run('CartPole-v1', A2C()).score['mean_return']:.1f}")
