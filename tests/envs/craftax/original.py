"""What the oracles of both games share: the original's parameters and draws, and replays."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax.luck import Luck

roll = jax.random.uniform


def leniently(function):
    """The original leans on the implicit promotions that our tests forbid."""

    @functools.wraps(function)
    def lenient(*arguments):
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*arguments)

    return lenient


def like_ours(env, kind):
    """Return the original's parameters, with each that `env` shares by name."""
    names = [field.name for field in dataclasses.fields(kind)]
    return kind(**{name: getattr(env, name) for name in names if hasattr(env, name)})


def chain(key, count):
    """It splits a key, draws from the second half, and goes on with the first."""
    drawn = []
    for _ in range(count):
        key, one = jax.random.split(key)
        drawn.append(one)
    return key, drawn


def luck_of(gathering, key, spawning, melee, passive, ranged):
    """Return the draws that it makes from the keys of three stages, with so many creatures."""

    def creature(role, key, _):
        key, drawn = chain(key, {"melee": 4, "passive": 1, "ranged": 3}[role])
        if role == "passive":
            return key, (jax.random.randint(drawn[0], (), 0, 8), False, 0.0)
        luck = jax.random.randint(drawn[0], (), 0, 4), roll(drawn[1]) < 0.5, roll(drawn[2])
        return drawn[3] if role == "melee" else key, luck

    herds = []
    for role, count in {"melee": melee, "passive": passive, "ranged": ranged}.items():
        key, herd = jax.lax.scan(functools.partial(creature, role), chain(key, 1)[0], length=count)
        herds.append(herd)
    spawn, place = jax.vmap(roll)(jnp.stack(chain(spawning, 6)[1])).reshape(3, 2).T
    moves = map(jnp.concatenate, zip(*herds, strict=True))
    return Luck(roll(chain(gathering, 1)[1][0]), *moves, spawn, 1 - place)


@functools.partial(jax.jit, static_argnums=0)
def _replay(oracle, env, key, games, actions):
    def step(carry, inputs):
        games, states, runs = carry
        both = jax.vmap(functools.partial(oracle.both, env))
        after, states, differs = both(inputs[0], games, states, inputs[1])
        differs = jax.tree.map(lambda part: part & runs, differs)
        return (after, states, runs & ~oracle.is_over(after)), differs

    states = jax.vmap(functools.partial(oracle.as_theirs, env))(games)
    inputs = jax.random.split(key, actions.shape), actions
    (games, *_), differs = jax.lax.scan(step, (games, states, ~oracle.is_over(games)), inputs)
    return games, differs


def assert_equal_replays(oracle, habits, env, games, steps, seed=0):
    """Play both with actions that are as frequent as their `habits`, and return the last games."""
    shape = steps, len(games.time)
    actions = np.random.default_rng(seed).choice(len(habits), shape, p=habits / habits.sum())
    games, differs = _replay(oracle, env, jax.random.key(seed), games, jnp.int32(actions))
    assert not {part: np.argwhere(where)[0] for part, where in differs.items() if where.any()}
    return games
