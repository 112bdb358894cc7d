"""The installed Craftax-Classic, its states as ours, and its draws as our `Luck`."""

import jax
import jax.numpy as jnp
from craftax.craftax_classic.envs import craftax_state as theirs
from craftax.craftax_classic.envs.craftax_symbolic_env import CraftaxClassicSymbolicEnvNoAutoReset

from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.classic import terrain, turn
from jaxenv.envs.craftax.classic.achievements import reward
from jaxenv.envs.craftax.classic.constants import kinds
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS, ITEMS, SIDE, Kind
from jaxenv.envs.craftax.classic.state import Arrows, Body, Creatures, Game
from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.plants import Plants
from jaxenv.ops import fused
from tests.envs.craftax import original as shared
from tests.envs.craftax.original import chain, leniently, like_ours

LEVELS = "health", "food", "drink", "energy", "recover", "hunger", "thirst", "fatigue"
play = fused(turn.play)


def original(env):
    task = CraftaxClassicSymbolicEnvNoAutoReset(like_ours(env, theirs.StaticEnvParams))
    return task, like_ours(env, theirs.EnvParams)


@leniently
def as_ours(state):
    """Below 0, a creature's health or cooldown means what 0 does."""
    herds = jax.tree.map(lambda *x: jnp.concatenate(x), state.zombies, state.cows, state.skeletons)
    rows, columns = herds.position.T
    achievements = (state.achievements << jnp.arange(len(ACHIEVEMENTS))).sum()
    game = Game(
        world=Grid.of(jnp.minimum(state.map, Block.PLANT), terrain.BITS),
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
    is_ripe = marked(game.plants.place, game.plants.are_ripe(env.ripening_steps))
    return theirs.EnvState(
        map=jnp.where(is_ripe, Block.RIPE_PLANT, game.world.whole()),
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
        light_level=daylight(env.day_length, game.time),
        achievements=env.info(game)["achievements"],
        state_rng=jax.random.key(0),
        timestep=game.time,
    )


def luck_of(env, key):
    """Return the draws that the original's step makes from `key`."""
    return shared.luck_of(*chain(key, 3)[1], env.max_zombies, env.max_cows, env.max_skeletons)


def is_over(game):
    return game.body.health == 0


def both(env, key, game, state, action):
    """Step both with equal draws. Return their states, theirs as ours, and what differs."""
    task, params = original(env)
    seen, state, paid, is_done, _ = leniently(task.step_env)(key, state, action, params)
    after = play(env, game, action, luck_of(env, key))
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
        "end": is_over(after) != is_done,
    }
    return after, state, differs
