"""Recover a pendulum's mass and length from a recording, by gradient through the simulator."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

import jaxenv

LANES, STEPS = 64, 10

key = jax.random.key(0)
pendulum = jaxenv.make("Pendulum-v1")
policy = jaxenv.random_policy(pendulum)


def record(parameters: dict[str, Any]) -> jax.Array:
    """Return what is seen. One key gives the same starts and torques whatever the parameters."""
    batch = jaxenv.Batch(pendulum.replace(**parameters), LANES)
    return jaxenv.rollout(key, batch, policy, STEPS)[1].next_observation


@jax.jit
def fit(recording: jax.Array, guess: dict[str, float]) -> dict[str, jax.Array]:
    optimiser = optax.adam(optax.cosine_decay_schedule(0.05, 300))
    gradient = jax.grad(lambda guess: jnp.mean((record(guess) - recording) ** 2))

    def improve(carry: Any, _: None) -> tuple[Any, None]:
        guess, adam = carry
        changes, adam = optimiser.update(gradient(guess), adam)
        return (optax.apply_updates(guess, changes), adam), None

    return jax.lax.scan(improve, (guess, optimiser.init(guess)), length=300)[0][0]


found = fit(record({"m": 1.4, "l": 0.7}), guess={"m": 1.0, "l": 1.0})
print(f"mass {found['m']:.3f} (truly 1.4), length {found['l']:.3f} (truly 0.7)")
