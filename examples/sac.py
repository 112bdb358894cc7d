"""Soft actor-critic on Pendulum, from a replay buffer. The whole run is one compiled program.

It scores a mean return of at least -200 over 256 fresh episodes, and usually about -150.
"""

import argparse
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jaxenv
from jaxenv.data import ReplayBuffer, TransitionBatch

LANES, UPDATES, CAPACITY, BATCH_SIZE = 32, 10_000, 100_000, 128
LEARNING_RATE, TARGET_RATE, GAMMA, N_STEPS = 3e-3, 0.02, 0.98, 3

env = jaxenv.make("Pendulum-v1")
(ACTION_SIZE,), MAX_ACTION = env.spec.action.shape, env.spec.action.high.max()


def layers(outputs: int) -> nn.Module:
    return nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(64), nn.relu, nn.Dense(outputs)])


actor, critic = layers(2 * ACTION_SIZE), layers(1)


def act(key: jax.Array, params: Any, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return an action from a squashed Gaussian, and its log-density before scaling."""
    mean, log_spread = jnp.split(actor.apply(params["actor"], observation), 2, axis=-1)
    spread = jnp.exp(log_spread.clip(-5, 2))
    raw = mean + spread * jax.random.normal(key, mean.shape)
    log_slope = 2 * (jnp.log(2) - raw - nn.softplus(-2 * raw))
    log_density = jax.scipy.stats.norm.logpdf(raw, mean, spread) - log_slope
    return MAX_ACTION * jnp.tanh(raw), log_density.sum(axis=-1, keepdims=True)


def values(critics: Any, observation: jax.Array, action: jax.Array) -> jax.Array:
    both = jnp.concatenate([observation, action], axis=-1)
    return jnp.stack([critic.apply(params, both) for params in critics])


def loss(params: Any, targets: Any, key: jax.Array, sample: TransitionBatch) -> jax.Array:
    """Return the sum of three losses, each of which moves only its own parameters."""
    fixed, (next_key, action_key) = jax.lax.stop_gradient(params), jax.random.split(key)
    temperature = jnp.exp(fixed["log_temperature"])

    next_action, log_density = act(next_key, fixed, sample.next_observations)
    soft = values(targets, sample.next_observations, next_action).min(0) - temperature * log_density
    target = sample.rewards + GAMMA**sample.intervals * (1 - sample.terminals) * soft
    errors = values(params["critics"], sample.observations, sample.actions) - target[None]

    action, log_density = act(action_key, params, sample.observations)
    gain = values(fixed["critics"], sample.observations, action).min(0) - temperature * log_density
    spare_entropy = jax.lax.stop_gradient(ACTION_SIZE - log_density.mean())
    return (errors**2).mean() - gain.mean() + params["log_temperature"] * spare_entropy


@jax.jit
def train(key: jax.Array) -> Any:
    """Return the trained parameters."""
    batch = jaxenv.Batch(env, LANES)
    optimiser = optax.flatten(optax.adam(optax.linear_schedule(LEARNING_RATE, 0, UPDATES)))

    def update(carry: Any, key: jax.Array) -> tuple[Any, None]:
        params, targets, adam, buffer, state, timestep = carry
        action_key, step_key, sample_key, loss_key = jax.random.split(key, 4)

        action, _ = act(action_key, params, timestep.observation)
        state, next_timestep = batch.step(step_key, state, action)
        buffer = buffer.add(timestep, action, next_timestep)

        sample = buffer.sample_transitions(sample_key, BATCH_SIZE, N_STEPS, GAMMA)
        changes, adam = optimiser.update(jax.grad(loss)(params, targets, loss_key, sample), adam)
        params = optax.apply_updates(params, changes)
        targets = optax.incremental_update(params["critics"], targets, TARGET_RATE)
        return (params, targets, adam, buffer, state, next_timestep), None

    run_key, reset_key, actor_key, *critic_keys = jax.random.split(key, 5)
    observation, action = jaxenv.specs.zeros((env.spec.observation, env.spec.action))
    params = {
        "actor": actor.init(actor_key, observation),
        "critics": [critic.init(key, jnp.append(observation, action)) for key in critic_keys],
        "log_temperature": jnp.zeros(()),
    }
    buffer = ReplayBuffer.empty(env.spec, CAPACITY, LANES)
    carry = params, params["critics"], optimiser.init(params), buffer, *batch.reset(reset_key)
    return jax.lax.scan(update, carry, jax.random.split(run_key, UPDATES))[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    train_key, test_key = jax.random.split(jax.random.key(parser.parse_args().seed))
    params = train(train_key)
    score = jaxenv.evaluate(test_key, env, lambda key, ts: act(key, params, ts.observation)[0], 256)
    print(f"mean return {score.mean:.1f}")


if __name__ == "__main__":
    main()
