"""The installed Craftax-Classic, its states as ours, and its draws as our `Luck`."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from craftax.craftax_classic.envs import craftax_state as theirs
from craftax.craftax_classic.envs.craftax_symbolic_env import CraftaxClassicSymbolicEnvNoAutoReset

from jaxenv.envs.craftax import plants, turn
from jaxenv.envs.craftax.achievements import reward
from jaxenv.envs.craftax.constants import daylight, kinds
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import ACHIEVEMENTS, ITEMS, Block, Kind
from jaxenv.envs.craftax.places import SIDE, Place
from jaxenv.envs.craftax.state import Arrows, Body, Creatures, Game, Plants
from jaxenv.envs.craftax.world import World

LEVELS = "health", "food", "drink", "energy", "recover", "hunger", "thirst", "fatigue"


def leniently(function):
    """The original leans on the implicit promotions that our tests forbid."""

    @functools.wraps(function)
    def lenient(*arguments):
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*arguments)

    return lenient


def original(env):
    """Return the original and its parameters, with each that `env` shares by name."""

    def like_ours(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return kind(**{name: getattr(env, name) for name in names if hasattr(env, name)})

    sizes = like_ours(theirs.StaticEnvParams)
    return CraftaxClassicSymbolicEnvNoAutoReset(sizes), like_ours(theirs.EnvParams)


@leniently
def as_ours(state):
    """Below 0, a creature's health or cooldown means what 0 does."""
    herds = jax.tree.map(lambda *x: jnp.concatenate(x), state.zombies, state.cows, state.skeletons)
    rows, columns = herds.position.T
    achievements = (state.achievements << jnp.arange(len(ACHIEVEMENTS))).sum()
    game = Game(
        world=World.of(jnp.minimum(state.map, Block.PLANT)),
        place=Place(*state.player_position),
        facing=state.player_direction,
        body=Body(*(getattr(state, f"player_{name}") for name in LEVELS), state.is_sleeping),
        inventory=jnp.array([getattr(state.inventory, item) for item in ITEMS]),
        achievements=achievements,
        creatures=Creatures(
            Place(rows, columns),
            jnp.maximum(herds.health, 0),
            jnp.maximum(herds.attack_cooldown, 0),
            herds.mask,
            herds.mask & state.mob_map[rows, columns],
        ),
        arrows=Arrows(
            Place(*state.arrows.position.T), Place(*state.arrow_directions.T), state.arrows.mask
        ),
        plants=Plants(
            Place(*state.growing_plants_positions.T),
            jnp.where(state.growing_plants_mask, state.growing_plants_age, plants.FREE),
        ),
        time=state.timestep,
    )
    return jax.tree.map(jnp.asarray, game)


@leniently
def as_theirs(env, game):
    def pairs(place):
        return jnp.stack([place.row, place.column], axis=-1)

    def herd(kind):
        some = jax.tree.map(lambda each: each[kinds(env) == kind], game.creatures)
        return theirs.Mobs(pairs(some.place), some.health, some.is_present, some.cooldown)

    def marked(place, flags):
        return jnp.zeros((SIDE, SIDE), bool).at[place.row, place.column].max(flags)

    arrows, unused = game.arrows, jnp.zeros(env.max_arrows, jnp.int32)
    is_ripe = marked(game.plants.place, plants.are_ripe(env, game.plants))
    return theirs.EnvState(
        map=jnp.where(is_ripe, Block.RIPE_PLANT, game.world.blocks()),
        mob_map=marked(game.creatures.place, game.creatures.is_in_the_way),
        player_position=pairs(game.place),
        player_direction=game.facing,
        **{f"player_{n}": v for n, v in zip(LEVELS, jax.tree.leaves(game.body), strict=False)},
        is_sleeping=game.body.is_asleep,
        inventory=theirs.Inventory(*game.inventory),
        zombies=herd(Kind.ZOMBIE),
        cows=herd(Kind.COW),
        skeletons=herd(Kind.SKELETON),
        arrows=theirs.Mobs(pairs(arrows.place), unused, arrows.is_present, unused),
        arrow_directions=pairs(arrows.heading),
        growing_plants_positions=pairs(game.plants.place),
        growing_plants_age=jnp.maximum(game.plants.age, 0),
        growing_plants_mask=game.plants.age != plants.FREE,
        light_level=daylight(env, game.time),
        achievements=env.info(game)["achievements"],
        state_rng=jax.random.key(0),
        timestep=game.time,
    )


def luck_of(env, key):
    """Return the draws that the original's step makes from `key`."""

    def chain(key, count):
        """It splits a key, draws from the second half, and goes on with the first."""
        drawn = []
        for _ in range(count):
            key, one = jax.random.split(key)
            drawn.append(one)
        return key, drawn

    def creature(key, kind):
        key, drawn = chain(key, {Kind.ZOMBIE: 4, Kind.COW: 1, Kind.SKELETON: 3}[kind])
        if kind == Kind.COW:
            return key, (jax.random.randint(drawn[0], (), 0, 8), False, 0.0)
        luck = jax.random.randint(drawn[0], (), 0, 4), roll(drawn[1]) < 0.5, roll(drawn[2])
        return drawn[3] if kind == Kind.ZOMBIE else key, luck

    roll = jax.random.uniform
    _, (gathering, key, spawning) = chain(key, 3)
    herds = []
    for kind in Kind.ZOMBIE, Kind.COW, Kind.SKELETON:
        each = functools.partial(lambda kind, key, _: creature(key, kind), kind)
        key, herd = jax.lax.scan(each, chain(key, 1)[0], length=np.sum(kinds(env) == kind))
        herds.append(herd)
    spawn, place = jax.vmap(roll)(jnp.stack(chain(spawning, 6)[1])).reshape(3, 2).T
    moves = map(jnp.concatenate, zip(*herds, strict=True))
    return Luck(roll(chain(gathering, 1)[1][0]), *moves, spawn, 1 - place)


def both(env, key, game, state, action):
    """Step both with equal draws. Return their states, theirs as ours, and what differs."""
    task, params = original(env)
    seen, state, paid, is_done, _ = leniently(task.step_env)(key, state, action, params)
    after = turn.play(env, game, action, luck_of(env, key))
    expected, whole = as_ours(state), as_theirs(env, after)
    differs = {
        jax.tree_util.keystr(path): (mine != its).any()
        for (path, mine), its in zip(
            jax.tree.leaves_with_path(after), jax.tree.leaves(expected), strict=True
        )
    }
    del differs[".creatures.is_in_the_way"]  # Of two on a taken cell, either may be the one.
    error = abs(env.observe(after) - seen)
    differs |= {
        "map": (whole.map != state.map).any(),
        "taken cells": (whole.mob_map != state.mob_map).any(),
        "observation": (error.at[-2].set(0) != 0).any(),
        "light": error[-2] > 1e-4,  # The original rounds the count of days.
        "reward": abs(reward(game, after) - paid) > 1e-6,
        "end": (after.body.health == 0) != is_done,
    }
    return after, state, differs
