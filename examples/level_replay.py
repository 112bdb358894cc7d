"""Prioritised level replay (Jiang et al., 2021) against random levels, on mazes that neither saw.

    python examples/level_replay.py
    python examples/level_replay.py --seeds 0 1 --updates 20

For each update of PPO, every lane plays one level: a new random one or, by chance, one from a
store of those on which the critic was most wrong. Where that chance is zero, this is plain domain
randomisation. A curriculum is only `per_env={"level": levels}`.
"""

import argparse
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxenv
from jaxenv import ops, specs
from jaxenv.envs import MazeLevel
from jaxenv.learn import ActorCritic, advantages

LANES, ROLLOUT_STEPS, EPOCHS, MINIBATCHES = 64, 100, 2, 4
LEARNING_RATE, GAMMA, GAE_LAMBDA, CLIP, ENTROPY_WEIGHT = 3e-3, 0.99, 0.9, 0.2, 0.01
STORED, TEMPERATURE, STALENESS_WEIGHT = 1024, 1.0, 0.3
REPLAY_CHANCES = {"random levels": 0.0, "level replay": 0.5}


def planes(observation: dict[str, jax.Array]) -> jax.Array:
    """Show whether each cell in view is floor, wall or the goal."""
    return observation["image"][..., :1] == np.uint8([[[1, 2, 8]]])


MAZE = jaxenv.envs.Maze(size=11, agent_view_size=5, minimal_actions=True, max_steps=100)
ENV = jaxenv.wrappers.TransformObservation(MAZE, planes)
NETWORK = ActorCritic(ENV.spec, shared=(64,), hidden=(32,), activation="relu", convolution=False)


class Store(NamedTuple):
    """Levels from the highest score down, and how many updates ago each was played."""

    levels: MazeLevel
    scores: jax.Array
    ages: jax.Array

    def sample(self, key: jax.Array) -> jax.Array:
        by_rank = jnp.arange(1.0, STORED + 1) ** (-1 / TEMPERATURE)
        chances = (1 - STALENESS_WEIGHT) * by_rank / by_rank.sum()
        chances += STALENESS_WEIGHT * self.ages / self.ages.sum()
        return jax.random.choice(key, STORED, (LANES,), p=chances)

    def updated(self, played: "Store", slots: jax.Array) -> "Store":
        """Put each played level in its slot, or past the end if it is new, and keep the best."""
        known = jax.tree.map(
            lambda old, new: jnp.concatenate([old, jnp.zeros_like(new)]).at[slots].set(new),
            self._replace(ages=self.ages + 1),
            played,
        )
        _, best = jax.lax.top_k(known.scores, STORED)
        return take(known, best)


def take(tree: Any, indices: jax.Array) -> Any:
    return jax.tree.map(lambda rows: rows[indices], tree)


def random_levels(key: jax.Array, n: int) -> MazeLevel:
    return jax.vmap(MAZE.random_level)(jax.random.split(key, n))


def policy_of(params: Any) -> Any:
    return lambda key, timestep: NETWORK.apply(params, timestep.observation)[0].sample(key)


def play(key: jax.Array, params: Any, levels: MazeLevel) -> dict[str, jax.Array]:
    batch = jaxenv.Batch(ENV, LANES, per_env={"level": levels})
    _, steps = jaxenv.rollout(key, batch, policy_of(params), ROLLOUT_STEPS)
    distribution, value = NETWORK.apply(params, steps.observation)
    advantage = advantages(
        reward=steps.reward,
        value=value,
        next_value=NETWORK.apply(params, steps.next_observation)[1],
        terminated=steps.terminated,
        truncated=steps.truncated,
        gamma=GAMMA,
        gae_lambda=GAE_LAMBDA,
    )
    return {
        "observation": steps.observation,
        "action": steps.action,
        "log_prob": distribution.log_prob(steps.action),
        "advantage": advantage,
        "target": advantage + value,
    }


def loss(params: Any, samples: dict[str, jax.Array]) -> jax.Array:
    distribution, value = NETWORK.apply(params, samples["observation"])
    ratio = jnp.exp(distribution.log_prob(samples["action"]) - samples["log_prob"])
    advantage = jax.nn.standardize(samples["advantage"], axis=(0, 1), epsilon=1e-8)
    gain = jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage)
    value_loss = 0.5 * (value - samples["target"]) ** 2
    return jnp.mean(value_loss - gain - ENTROPY_WEIGHT * distribution.entropy())


@jax.jit(static_argnames="updates")
def train(key: jax.Array, replay_chance: float, updates: int) -> Any:
    """Return the trained network's parameters."""
    rate = optax.linear_schedule(LEARNING_RATE, 0, updates * EPOCHS * MINIBATCHES)
    optimiser = optax.flatten(optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate)))

    def update(carry: Any, key: jax.Array) -> tuple[Any, None]:
        learner, store = carry
        coin_key, slot_key, level_key, play_key = jax.random.split(key, 4)
        replays = jax.random.bernoulli(coin_key, replay_chance, (LANES,))
        slots = store.sample(slot_key)
        levels = ops.select(replays, take(store.levels, slots), random_levels(level_key, LANES))
        samples = play(play_key, learner[0], levels)
        played = Store(levels, jnp.abs(samples["advantage"]).mean(axis=0), jnp.ones(LANES))
        store = store.updated(played, jnp.where(replays, slots, STORED + jnp.arange(LANES)))

        def gradient_step(learner: Any, lanes: jax.Array) -> tuple[Any, None]:
            params, adam = learner
            gradient = jax.grad(loss)(params, jax.tree.map(lambda x: x[:, lanes], samples))
            changes, adam = optimiser.update(gradient, adam)
            return (optax.apply_updates(params, changes), adam), None

        minibatches = jnp.tile(jnp.arange(LANES).reshape(MINIBATCHES, -1), (EPOCHS, 1))
        return (jax.lax.scan(gradient_step, learner, minibatches)[0], store), None

    network_key, store_key, run_key = jax.random.split(key, 3)
    params = NETWORK.init(network_key, specs.zeros(ENV.spec.observation))
    store = Store(random_levels(store_key, STORED), jnp.zeros(STORED), jnp.ones(STORED))
    carry = (params, optimiser.init(params)), store
    ((params, _), _), _ = jax.lax.scan(update, carry, jax.random.split(run_key, updates))
    return params


def unseen_mazes(n: int) -> dict[str, MazeLevel]:
    """Return `n` random mazes, and the `n` with the longest way out among twenty times as many."""
    levels = random_levels(jax.random.key(2**30), 20 * n)
    _, longest = jax.lax.top_k(jax.vmap(MazeLevel.shortest_path)(levels), n)
    return {"random mazes": take(levels, jnp.arange(n)), "long mazes": take(levels, longest)}


@jax.jit
def mean_return(params: Any, levels: MazeLevel) -> jax.Array:
    policy, n = policy_of(params), len(levels.walls)
    return jaxenv.evaluate(jax.random.key(0), ENV, policy, n, per_env={"level": levels}).mean


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare level replay with random levels.")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    parser.add_argument("--updates", type=int, default=2500)
    arguments = parser.parse_args()

    tests = unseen_mazes(1024)
    for method, chance in REPLAY_CHANCES.items():
        agents = [train(jax.random.key(s), chance, arguments.updates) for s in arguments.seeds]
        for name, levels in tests.items():
            scores = np.array([mean_return(params, levels) for params in agents])
            summary = f"mean return {scores.mean():.3f} by seed {scores.round(3)}"
            print(f"{method}, on {name}: {summary}", flush=True)


if __name__ == "__main__":
    main()
