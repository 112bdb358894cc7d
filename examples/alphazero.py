"""AlphaZero at tic-tac-toe: a network learns from its own searches, which mctx runs on `env.step`.

The check at the end plays it against every possible sequence of replies, and so against every
perfect player. It loses none. It needs `pip install mctx`.
"""

import argparse
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax

import jaxenv

env = jaxenv.make("TicTacToe-v0")
GAMES, MOVES, SIMULATIONS = 256, 9, 32
optimiser = optax.adam(3e-3)
step_each = jax.jit(jax.vmap(env.step, (None, 0, 0)))


class Network(nn.Module):
    """From timesteps to the logits of the legal moves, and the mover's expected result."""

    @nn.compact
    def __call__(self, timestep: jaxenv.TimeStep) -> tuple[jax.Array, jax.Array]:
        x = jaxenv.specs.encode(env.spec.observation, timestep.observation)
        x = nn.relu(nn.Dense(128)(nn.relu(nn.Dense(128)(x))))
        logits = jnp.where(timestep.action_mask, nn.Dense(env.spec.action.n)(x), -1e9)
        return logits, jnp.tanh(nn.Dense(1)(x)[:, 0])


def starts(key: jax.Array, n: int) -> Any:
    return jax.vmap(env.reset)(jax.random.split(key, n))


def expand(params: Any, key: jax.Array, action: jax.Array, node: Any) -> Any:
    state, after = step_each(key, node[0], action)
    logits, value = Network().apply(params, after)
    discount = jnp.where(after.done, 0.0, -1.0)  # What is good for the next mover is bad for this.
    reward = after.reward[jnp.arange(len(action)), node[1].player]
    output = mctx.RecurrentFnOutput(
        reward=reward, discount=discount, prior_logits=logits, value=value
    )
    return output, (state, after)


@functools.partial(jax.jit, static_argnames="explores")
def search(params: Any, key: jax.Array, node: Any, explores: bool) -> Any:
    logits, value = Network().apply(params, node[1])
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=node)
    forbidden = ~node[1].action_mask
    return mctx.gumbel_muzero_policy(
        params, key, root, expand, SIMULATIONS, forbidden, gumbel_scale=float(explores)
    )


@jax.jit
def improve(params: Any, moments: Any, key: jax.Array) -> tuple[Any, Any]:
    """Play games against itself, and fit the network to the searches and their values."""

    def move(node: Any, key: jax.Array) -> tuple[Any, Any]:
        search_key, slip_key, move_key = jax.random.split(key, 3)
        found = search(params, search_key, node, explores=True)
        # Slips show it the positions that good play never reaches.
        slips = jax.random.bernoulli(slip_key, 0.3, (GAMES,))
        action = jnp.where(slips, jaxenv.random_policy(env)(move_key, node[1]), found.action)
        value = jnp.take_along_axis(found.search_tree.summary().qvalues, found.action[:, None], 1)
        return step_each(key, node[0], action), (node[1], found.action_weights, value[:, 0])

    def loss(params: Any, seen: jaxenv.TimeStep, weights: Any, targets: Any) -> jax.Array:
        logits, value = Network().apply(params, seen)
        errors = optax.softmax_cross_entropy(logits, weights) + (value - targets) ** 2
        return jnp.where(seen.done, 0, errors).mean()

    def descend(_: int, carry: Any) -> Any:
        updates, moments = optimiser.update(jax.grad(loss)(carry[0], *samples), carry[1])
        return optax.apply_updates(carry[0], updates), moments

    _, played = jax.lax.scan(move, starts(key, GAMES), jax.random.split(key, MOVES))
    samples = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), played)
    return jax.lax.fori_loop(0, 20, descend, (params, moments))


def results(params: Any, key: jax.Array, seat: int, lanes: int = 1024) -> np.ndarray:
    """Return its result in every game that an opponent can make it play."""

    def padded(tree: Any, rows: np.ndarray) -> Any:
        """Spare lanes repeat the others, so that each program is compiled once."""
        return jax.tree.map(lambda x: x[np.resize(rows, lanes)], tree)

    node, count, found = starts(key, lanes), 1, []
    for move in range(MOVES):
        if move % 2 == seat:
            games, actions = np.arange(count), search(params, key, node, explores=False).action
        else:
            games, actions = np.nonzero(node[1].action_mask[:count])
        node = step_each(key, padded(node[0], games), np.resize(actions, lanes))
        is_done, rewards = (np.asarray(x)[: len(games)] for x in (node[1].done, node[1].reward))
        found.append(rewards[is_done, seat])
        node, count = padded(node, np.flatnonzero(~is_done)), np.sum(~is_done)
    return np.concatenate(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=60, help=f"of {GAMES} games each")
    options = parser.parse_args()
    key = jax.random.key(options.seed)
    params = Network().init(key, starts(key, 1)[1])
    moments = optimiser.init(params)
    for round_key in jax.random.split(key, options.rounds):
        params, moments = improve(params, moments, round_key)
    for seat, name in enumerate(["first", "second"]):
        ends = results(params, key, seat)
        won, drawn, lost = (np.sum(ends == each) for each in (1, 0, -1))
        print(f"moving {name}, it won {won}, drew {drawn} and lost {lost}")


if __name__ == "__main__":
    main()
