"""Tree search with mctx, which plans through `env.step` and needs no network, at Connect Four.

It wins at least 95% of its games against random play, whether it moves first or second.
It needs `pip install mctx pgx`.
"""

import argparse
import functools
from typing import Any

import jax
import jax.numpy as jnp
import mctx

import jaxenv

env = jaxenv.make("pgx:connect_four")
random_policy = jaxenv.random_policy(env)


def play_out(key: jax.Array, policy: Any, state: Any, timestep: jaxenv.TimeStep) -> jax.Array:
    """Play one game to its end, and return what each player earns from here on."""

    def move(carry: Any) -> Any:
        key, state, timestep, returns = carry
        key, action_key, step_key = jax.random.split(key, 3)
        state, timestep = env.step(step_key, state, policy(action_key, state, timestep))
        return key, state, timestep, returns + timestep.reward

    start = key, state, timestep, jnp.zeros(env.spec.players)
    return jax.lax.while_loop(lambda carry: ~carry[2].done, move, start)[3]


def judge(key: jax.Array, state: Any, timestep: jaxenv.TimeStep) -> tuple[jax.Array, jax.Array]:
    """Return even odds on the allowed moves, and the mover's return from one random ending."""
    returns = play_out(key, lambda key, _, ts: random_policy(key, ts), state, timestep)
    return jnp.where(timestep.action_mask, 0.0, -1e9), returns[timestep.player]


def expand(key: jax.Array, action: jax.Array, node: Any) -> Any:
    """Try a move. The search counts a node's reward and value for whoever moves there."""
    (state, before), (step_key, judge_key) = node, jax.random.split(key)
    state, after = env.step(step_key, state, action)
    logits, value = judge(judge_key, state, after)
    sign = jnp.where(after.player == before.player, 1.0, -1.0)
    discount = jnp.where(after.done, 0.0, sign)
    output = mctx.RecurrentFnOutput(
        reward=after.reward[before.player], discount=discount, prior_logits=logits, value=value
    )
    return output, (state, after)


def search(key: jax.Array, state: Any, timestep: jaxenv.TimeStep, simulations: int) -> jax.Array:
    """Return the best move found in one position, which mctx takes as a batch of one."""
    judge_key, search_key = jax.random.split(key)
    logits, value = judge(judge_key, state, timestep)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=(state, timestep))
    root, forbidden = jax.tree.map(lambda part: part[None], (root, ~timestep.action_mask))

    def expand_each(_: None, key: jax.Array, actions: jax.Array, nodes: Any) -> Any:
        return jax.vmap(expand, (None, 0, 0))(key, actions, nodes)

    return mctx.muzero_policy(
        None,
        search_key,
        root,
        expand_each,
        simulations,
        forbidden,
        qtransform=functools.partial(mctx.qtransform_by_min_max, min_value=-1, max_value=1),
        pb_c_init=4.0,  # One random ending is a noisy guide, so it explores widely.
        dirichlet_fraction=0.0,
        temperature=0.0,
    ).action[0]


def wins(key: jax.Array, opens: jax.Array, simulations: int) -> jax.Array:
    """Play one game against random moves, and return whether the search won it."""
    reset_key, play_key = jax.random.split(key)
    state, timestep = env.reset(reset_key)
    searcher = jnp.where(opens, timestep.player, 1 - timestep.player)  # Pgx draws who opens.

    def policy(key: jax.Array, state: Any, timestep: jaxenv.TimeStep) -> jax.Array:
        return jax.lax.cond(
            timestep.player == searcher,
            lambda: search(key, state, timestep, simulations),
            lambda: random_policy(key, timestep),
        )

    return play_out(play_key, policy, state, timestep)[searcher] > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", type=int, default=100, help="from each seat")
    parser.add_argument("--simulations", type=int, default=256, help="for each move")
    options = parser.parse_args()
    play = jax.jit(wins, static_argnames="simulations")
    keys = jax.random.split(jax.random.key(options.seed), (2, options.games))
    for seat, games in zip(("first", "second"), keys, strict=True):
        won = sum(int(play(key, seat == "first", options.simulations)) for key in games)
        print(f"moving {seat}, it won {won / options.games:.1%}")


if __name__ == "__main__":
    main()
