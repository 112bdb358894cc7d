"""Train Brax's own PPO on our Pendulum. It needs `pip install ".[brax]"`."""

import functools
from typing import Any

import jax
import numpy as np
from brax.training.agents.ppo import networks, train

import jaxenv
from jaxenv.interop.brax import to_brax

SETTINGS = {
    "num_timesteps": 400_000,
    "num_envs": 128,
    "num_resets_per_eval": 4,  # In between, Brax restarts each lane from the same state.
    "unroll_length": 20,
    "batch_size": 16,
    "num_minibatches": 8,
    "num_updates_per_batch": 4,
    "learning_rate": 2e-3,
    "discounting": 0.95,
    "reward_scaling": 0.1,
    "normalize_observations": True,
    "network_factory": functools.partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=(64, 64),
        value_hidden_layer_sizes=(64, 64),
    ),
}


def device_put_replicated(tree: Any, devices: list[Any]) -> Any:
    """Stand in for a function that Brax 0.14.2's learners call, and JAX 0.10 has removed."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, "copies"), jax.P("copies"))
    return jax.device_put(jax.tree.map(lambda x: np.stack([x] * len(devices)), tree), sharding)


def report(steps: int, metrics: dict[str, Any]) -> None:
    print(f"after {steps:,} steps: mean return {metrics['eval/episode_reward']:.1f}")


if __name__ == "__main__":
    jax.device_put_replicated = device_put_replicated
    env = to_brax(jaxenv.make("Pendulum-v1"))
    train.train(env, episode_length=env.episode_length, num_evals=5, progress_fn=report, **SETTINGS)
