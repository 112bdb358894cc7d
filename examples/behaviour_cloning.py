"""Behaviour cloning from a dataset. The training is one compiled program.

    python examples/behaviour_cloning.py
    python examples/behaviour_cloning.py --id Acrobot-v1 --data PATH

With no data, it copies a scripted CartPole player who slips on one step in five, and scores a mean
return of at least 490, of a possible 500, over 256 fresh episodes.
"""

import argparse
from typing import Any

import jax
import jax.numpy as jnp
import optax

import jaxenv
from jaxenv.data import Dataset, load
from jaxenv.learn import ActorCritic

UPDATES, BATCH_SIZE, LEARNING_RATE = 3_000, 256, 3e-3


def clumsy_expert(key: jax.Array, timestep: jaxenv.TimeStep) -> jax.Array:
    pushes_right = timestep.observation @ jnp.array([0.2, 0.5, 6, 1]) > 0
    return (pushes_right ^ jax.random.bernoulli(key, 0.2, pushes_right.shape)).astype(int)


@jax.jit
def demonstrations(key: jax.Array, env: jaxenv.Env) -> jaxenv.Trajectory:
    return jaxenv.rollout(key, jaxenv.Batch(env, 64), clumsy_expert, steps=500)[1]


@jax.jit
def train(key: jax.Array, dataset: Dataset) -> Any:
    """Return the parameters under which the dataset's actions are likeliest."""
    network = ActorCritic(dataset.spec)
    optimiser = optax.flatten(optax.adam(optax.linear_schedule(LEARNING_RATE, 0, UPDATES)))

    def loss(params: Any, key: jax.Array) -> jax.Array:
        sample = dataset.sample_transitions(key, BATCH_SIZE)
        distribution, _ = network.apply(params, sample.observations, sample.action_masks)
        return -distribution.log_prob(sample.actions).mean()

    def update(carry: Any, key: jax.Array) -> tuple[Any, None]:
        params, adam = carry
        changes, adam = optimiser.update(jax.grad(loss)(params, key), adam)
        return (optax.apply_updates(params, changes), adam), None

    network_key, run_key = jax.random.split(key)
    params = network.init(network_key, jaxenv.specs.zeros(dataset.spec.observation))
    carry = params, optimiser.init(params)
    return jax.lax.scan(update, carry, jax.random.split(run_key, UPDATES))[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Clone the behaviour in a dataset, and score it.")
    parser.add_argument("--id", default="CartPole-v1")
    parser.add_argument("--data", help="a dataset of that env, such as `jaxenv collect` writes")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    env = jaxenv.make(arguments.id)
    play_key, train_key, test_key = jax.random.split(jax.random.key(arguments.seed), 3)
    if arguments.data:
        dataset = load(arguments.data, spec=env.spec)
    elif arguments.id == "CartPole-v1":
        dataset = Dataset.from_trajectory(demonstrations(play_key, env), env.spec)
    else:
        parser.error(f"{arguments.id} needs --data")
    print(f"copying {dataset.num_episodes} episodes that average {dataset.returns.mean():.1f}")
    params = train(train_key, dataset)

    def policy(key: jax.Array, timestep: jaxenv.TimeStep) -> Any:
        network = ActorCritic(env.spec)
        return network.apply(params, timestep.observation, timestep.action_mask)[0].mode()

    print(f"mean return {jaxenv.evaluate(test_key, env, policy, episodes=256).mean:.1f}")


if __name__ == "__main__":
    main()
