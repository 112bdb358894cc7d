"""Roll out thousands of environments in one compiled program."""

import time

import jax

import jaxenv

LANES, STEPS = 4096, 1000

env = jaxenv.make("CartPole-v1")
policy = jaxenv.random_policy(env)


@jax.jit
def count_episodes(key: jax.Array, batch: jaxenv.Batch) -> jax.Array:
    _, trajectory = jaxenv.rollout(key, batch, policy, STEPS)
    return trajectory.done.sum()  # The fields that are not used are never stored.


# The batch is an argument, so another gravity runs in the same compiled program.
for name, gravity in {"Earth, with compiling": 9.8, "Moon": 1.6, "Jupiter": 24.8}.items():
    batch = jaxenv.Batch(env.replace(gravity=gravity), LANES)
    start = time.perf_counter()
    episodes = int(count_episodes(jax.random.key(0), batch))
    seconds = time.perf_counter() - start
    print(f"{name}: {LANES * STEPS:,} steps and {episodes:,} episodes in {seconds:.2f} s")
