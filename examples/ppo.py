"""PPO in one file, to read and copy. The whole run is one compiled program.

    python examples/ppo.py CartPole-v1
    python examples/ppo.py Pendulum-v1

Every shape comes from `env.spec`, so it runs unchanged on any single-agent environment.
"""

import argparse
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

import jaxenv
from jaxenv.learn import ActorCritic, advantages

LANES, ROLLOUT_STEPS, UPDATES = 32, 128, 100
EPOCHS, MINIBATCHES = 4, 8
LEARNING_RATE, MAX_GRADIENT_NORM = 2e-3, 0.5
GAMMA, GAE_LAMBDA = 0.97, 0.95
CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = 0.2, 0.5, 0.005


class Samples(NamedTuple):
    observation: Any
    mask: Any
    action: Any
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array


def policy_of(network: ActorCritic, params: Any) -> Any:
    def policy(key: jax.Array, timestep: jaxenv.TimeStep) -> Any:
        distribution, _ = network.apply(params, timestep.observation, timestep.action_mask)
        return distribution.sample(key)

    return policy


def judge(network: ActorCritic, params: Any, trajectory: jaxenv.Trajectory) -> Samples:
    """Turn a rollout into one flat batch of samples."""
    distribution, value = network.apply(params, trajectory.observation, trajectory.action_mask)
    # This is each step's true successor, so an episode that the clock cut short bootstraps.
    _, next_value = network.apply(params, trajectory.next_observation)
    advantage = advantages(
        reward=(1 - GAMMA) * trajectory.reward,  # Values then have the size of one step's reward.
        value=value,
        next_value=next_value,
        terminated=trajectory.terminated,
        truncated=trajectory.truncated,
        gamma=GAMMA,
        gae_lambda=GAE_LAMBDA,
    )
    samples = Samples(
        observation=trajectory.observation,
        mask=trajectory.action_mask,
        action=trajectory.action,
        log_prob=distribution.log_prob(trajectory.action),
        advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
        target=advantage + value,
    )
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), samples)


def loss(params: Any, network: ActorCritic, samples: Samples) -> jax.Array:
    distribution, value = network.apply(params, samples.observation, samples.mask)
    ratio = jnp.exp(distribution.log_prob(samples.action) - samples.log_prob)
    clipped = jnp.clip(ratio, 1 - CLIP, 1 + CLIP)
    gain = jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)
    value_loss = 0.5 * (value - samples.target) ** 2
    return jnp.mean(-gain + VALUE_WEIGHT * value_loss - ENTROPY_WEIGHT * distribution.entropy())


@jax.jit
def train(key: jax.Array, env: jaxenv.Env) -> Any:
    """Return the trained network's parameters."""
    network, batch = ActorCritic(env.spec), jaxenv.Batch(env, LANES)
    rate = optax.linear_schedule(LEARNING_RATE, 0, UPDATES * EPOCHS * MINIBATCHES)
    optimiser = optax.flatten(
        optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.adam(rate, eps=1e-5))
    )

    def update(carry: Any, key: jax.Array) -> tuple[Any, None]:
        params, adam, start = carry
        play_key, shuffle_key = jax.random.split(key)
        policy = policy_of(network, params)
        end, trajectory = jaxenv.rollout(play_key, batch, policy, ROLLOUT_STEPS, start=start)
        samples = judge(network, params, trajectory)

        def gradient_step(carry: Any, indices: jax.Array) -> tuple[Any, None]:
            params, adam = carry
            minibatch = jax.tree.map(lambda x: x[indices], samples)
            gradient = jax.grad(loss)(params, network, minibatch)
            with jax.numpy_dtype_promotion("standard"):  # Optax fails where promotion is strict.
                changes, adam = optimiser.update(gradient, adam)
            return (optax.apply_updates(params, changes), adam), None

        indices = jnp.tile(jnp.arange(LANES * ROLLOUT_STEPS), (EPOCHS, 1))
        shuffled = jax.random.permutation(shuffle_key, indices, axis=1, independent=True)
        minibatches = shuffled.reshape(EPOCHS * MINIBATCHES, -1)
        (params, adam), _ = jax.lax.scan(gradient_step, (params, adam), minibatches)
        return (params, adam, end), None

    network_key, reset_key, run_key = jax.random.split(key, 3)
    params = network.init(network_key, jaxenv.specs.zeros(env.spec.observation))
    start = jaxenv.RolloutState(*batch.reset(reset_key))
    carry = params, optimiser.init(params), start
    (params, _, _), _ = jax.lax.scan(update, carry, jax.random.split(run_key, UPDATES))
    return params


def main() -> None:
    parser = argparse.ArgumentParser(description="Train PPO, and score it on 256 fresh episodes.")
    parser.add_argument("id", nargs="?", default="CartPole-v1")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    env = jaxenv.make(arguments.id)
    train_key, test_key = jax.random.split(jax.random.key(arguments.seed))
    policy = policy_of(ActorCritic(env.spec), train(train_key, env))
    score = jaxenv.evaluate(test_key, env, policy, episodes=256)
    print(f"{arguments.id}: mean return {score.mean:.1f}")


if __name__ == "__main__":
    main()
