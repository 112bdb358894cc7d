"""Double DQN on CartPole, from a replay buffer. The whole run is one compiled program.

It scores a mean return of at least 475, of a possible 500, over 256 fresh episodes.
"""

import argparse
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jaxenv
from jaxenv.data import ReplayBuffer, TransitionBatch

LANES, UPDATES, CAPACITY, BATCH_SIZE = 16, 20_000, 320_000, 128
LEARNING_RATE, TARGET_RATE, GAMMA, N_STEPS = 2e-3, 0.01, 0.995, 10

env = jaxenv.make("CartPole-v1")
network = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(64), nn.relu, nn.Dense(env.spec.action.n)])
exploration = optax.linear_schedule(1.0, 0.05, UPDATES // 4)


def greedy(params: Any, observation: jax.Array) -> jax.Array:
    return network.apply(params, observation).argmax(axis=-1)


def value_of(params: Any, observation: jax.Array, action: jax.Array) -> jax.Array:
    return jnp.take_along_axis(network.apply(params, observation), action[:, None], axis=-1)


def loss(params: Any, target_params: Any, sample: TransitionBatch) -> jax.Array:
    after = sample.next_observations
    next_value = value_of(target_params, after, greedy(params, after))
    # An episode that the clock cut short is no terminal, so it bootstraps.
    target = sample.rewards + GAMMA**sample.intervals * (1 - sample.terminals) * next_value
    return optax.l2_loss(value_of(params, sample.observations, sample.actions), target).mean()


@jax.jit
def train(key: jax.Array) -> Any:
    """Return the trained network's parameters."""
    batch, random_policy = jaxenv.Batch(env, LANES), jaxenv.random_policy(env)
    optimiser = optax.flatten(optax.adam(optax.linear_schedule(LEARNING_RATE, 0, UPDATES)))

    def update(carry: Any, time: jax.Array) -> tuple[Any, None]:
        params, target_params, adam, buffer, state, timestep = carry
        coin_key, action_key, step_key, sample_key = jax.random.split(
            jax.random.fold_in(key, time), 4
        )

        explores = jax.random.bernoulli(coin_key, exploration(time), (LANES,))
        action = jnp.where(
            explores, random_policy(action_key, timestep), greedy(params, timestep.observation)
        )
        state, next_timestep = batch.step(step_key, state, action)
        buffer = buffer.add(timestep, action, next_timestep)

        sample = buffer.sample_transitions(sample_key, BATCH_SIZE, N_STEPS, GAMMA)
        changes, adam = optimiser.update(jax.grad(loss)(params, target_params, sample), adam)
        params = optax.apply_updates(params, changes)
        target_params = optax.incremental_update(params, target_params, TARGET_RATE)
        return (params, target_params, adam, buffer, state, next_timestep), None

    key, network_key, reset_key = jax.random.split(key, 3)
    params = network.init(network_key, jaxenv.specs.zeros(env.spec.observation))
    buffer = ReplayBuffer.empty(env.spec, CAPACITY, LANES)
    carry = params, params, optimiser.init(params), buffer, *batch.reset(reset_key)
    return jax.lax.scan(update, carry, jnp.arange(UPDATES))[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    train_key, test_key = jax.random.split(jax.random.key(parser.parse_args().seed))
    params = train(train_key)
    score = jaxenv.evaluate(test_key, env, lambda _, ts: greedy(params, ts.observation), 256)
    print(f"mean return {score.mean:.1f}")


if __name__ == "__main__":
    main()
