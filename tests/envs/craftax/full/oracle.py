"""The installed Craftax, its states as ours and ours as its own, and its draws as our luck."""

import jax
import jax.numpy as jnp
import numpy as np
from craftax.craftax import craftax_state as theirs
from craftax.craftax.envs.craftax_symbolic_env import CraftaxSymbolicEnvNoAutoReset
from craftax.craftax.game_logic import add_items_from_chest
from craftax.craftax.world_gen.world_gen import get_new_empty_inventory

from jaxenv import ops
from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.full import achievements, ladders, turn
from jaxenv.envs.craftax.full.constants import roles
from jaxenv.envs.craftax.full.env import is_over, reward
from jaxenv.envs.craftax.full.landscapes import BLOCK_BITS, ITEM_BITS
from jaxenv.envs.craftax.full.luck import FullLuck
from jaxenv.envs.craftax.full.names import FLOORS, INVENTORY, POTIONS, SIDE, SPELLS, Role
from jaxenv.envs.craftax.full.state import Body, Creatures, Floor, Game, Land, Projectiles
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import Place
from jaxenv.specs import ranks
from tests.envs.craftax import original as shared
from tests.envs.craftax.original import chain, leniently, like_ours, roll

LEVELS = "health", "food", "drink", "energy", "recover", "hunger", "thirst", "fatigue"
BODY = *(f"player_{name}" for name in (*LEVELS, "recover_mana")), "is_sleeping", "is_resting"
CARRIED = *INVENTORY[:13], "bow"
OF_THE_PLAYER = {name: name for name in INVENTORY[13:15]} | {
    name: f"player_{name}" for name in INVENTORY[22:27]
}
HERDS = {"melee_mobs": Role.MELEE, "passive_mobs": Role.PASSIVE, "ranged_mobs": Role.RANGED}
VOLLEYS = {"mob_projectile": Role.MOB_PROJECTILE, "player_projectile": Role.PLAYER_PROJECTILE}
# The overworld's ladder is open as if ten monsters had died there.
GIVEN_KILLS = np.int32([10, *[0] * (FLOORS - 1)])
play = ops.fused(turn.play)


def original(env):
    task = CraftaxSymbolicEnvNoAutoReset(like_ours(env, theirs.StaticEnvParams))
    return task, like_ours(env, theirs.EnvParams)


def as_place(pairs):
    return Place(pairs[..., 0], pairs[..., 1])


def as_pairs(place):
    return jnp.stack([place.row, place.column], axis=-1)


def as_land(blocks, items, light, down, up):
    blocks = jnp.where(blocks == Block.RIPE_PLANT, Block.PLANT, blocks)
    grids = (
        Grid.of(blocks, BLOCK_BITS),
        Grid.of(items, ITEM_BITS),
        Grid.of(jnp.int32(light > 0.05), 1),
    )
    return Land(*grids, as_place(down), as_place(up))


def as_inventory(carried, state=None):
    counts = {name: getattr(carried, name) for name in CARRIED}
    counts |= dict(zip(POTIONS, carried.potions, strict=True))
    if state is not None:
        counts |= {name: getattr(state, its) for name, its in OF_THE_PLAYER.items()}
        counts |= dict(zip(SPELLS, state.learned_spells, strict=True))
    return jnp.array([counts.get(name, 0) for name in INVENTORY], jnp.int32)


def floors_of(state):
    """Below 0, a creature's cooldown means what 0 does."""
    herds = [
        getattr(state, n).replace(type_id=getattr(state, n).type_id + x) for n, x in HERDS.items()
    ]
    mobs = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *herds)
    cooldown = jnp.maximum(mobs.attack_cooldown, 0)

    def volley(name, role):
        slots, heading = getattr(state, f"{name}s"), getattr(state, f"{name}_directions")
        return Projectiles(
            as_place(slots.position), as_place(heading), slots.type_id + role, slots.mask
        )

    maps = state.map, state.item_map, state.light_map, state.down_ladders, state.up_ladders
    return Floor(
        jax.vmap(ops.fused(as_land))(*maps),
        Creatures(as_place(mobs.position), mobs.type_id, mobs.health, cooldown, mobs.mask),
        *(volley(*each) for each in VOLLEYS.items()),
        state.monsters_killed - GIVEN_KILLS,
        state.chests_opened,
    )


@leniently
def as_ours(state):
    """Return a game in which every floor has been made."""
    floors = floors_of(state)
    game = Game(
        floor=jax.tree.map(lambda rows: rows[state.player_level], floors),
        depth=state.player_level,
        other_floors=jax.vmap(ladders.pack)(floors),
        deepest=FLOORS - 1,
        seed=jnp.zeros(2, jnp.uint32),
        place=as_place(state.player_position),
        facing=state.player_direction,
        body=Body(*(getattr(state, name) for name in BODY)),
        inventory=as_inventory(state.inventory, state),
        armour=state.inventory.armour,
        armour_enchantments=state.armour_enchantments,
        potion_effects=state.potion_mapping,
        plants=plants.Plants(
            as_place(state.growing_plants_positions),
            jnp.where(state.growing_plants_mask, state.growing_plants_age, plants.FREE),
        ),
        necromancer_wounds=state.boss_progress,
        wave_steps=jnp.maximum(state.boss_timesteps_to_spawn_this_round, 0),
        achievements=jnp.stack(ranks.packed(state.achievements)),
        time=state.timestep,
    )
    return jax.tree.map(jnp.asarray, game)


def all_floors(game):
    rows = game.other_floors.at[game.depth].set(ladders.pack(game.floor))
    return jax.vmap(ladders.unpack, (0, None))(rows, game.floor)


def with_every_floor(env, game):
    """Return a new game with the floors that it would make later."""

    @ops.fused
    def make(env, seed, depth):
        return ladders.pack(Floor.untouched(env, ladders.make_land(seed, depth)))

    rows = jax.vmap(make, (None, None, 0))(env, game.seed, jnp.arange(FLOORS))
    return game.replace(other_floors=rows, deepest=jnp.int32(FLOORS - 1))


def marked(place, flags):
    return jnp.zeros((SIDE, SIDE), bool).at[place.row, place.column].max(flags)


@leniently
def as_theirs(env, game):
    floors, fields = all_floors(game), {}
    land, creatures = floors.land, floors.creatures
    blocks, items, light = (jax.vmap(Grid.whole)(x) for x in (land.blocks, land.items, land.light))
    is_ripe = marked(game.plants.place, game.plants.are_ripe(env.ripening_steps))
    for name, role in HERDS.items():
        some = jax.tree.map(lambda each, role=role: each[:, roles(env) == role], creatures)
        parts = some.health, some.is_present, some.cooldown, some.kind - role
        fields[name] = theirs.Mobs(as_pairs(some.place), *parts)
    for name, role in VOLLEYS.items():
        some = getattr(floors, f"{name}s")
        parts = jnp.ones(some.kind.shape), some.is_present, 0 * some.kind, some.kind - role
        fields[f"{name}s"] = theirs.Mobs(as_pairs(some.place), *parts)
        fields[f"{name}_directions"] = as_pairs(some.heading)
    return theirs.EnvState(
        **fields,
        **dict(zip(BODY, jax.tree.leaves(game.body), strict=True)),
        **{its: game.has(name) for name, its in OF_THE_PLAYER.items()},
        map=blocks.at[0].set(jnp.where(is_ripe, Block.RIPE_PLANT, blocks[0])),
        item_map=items,
        mob_map=jax.vmap(marked)(creatures.place, creatures.is_present),
        light_map=jnp.float32(light),
        down_ladders=as_pairs(land.way_down),
        up_ladders=as_pairs(land.way_up),
        chests_opened=floors.has_opened_a_chest,
        monsters_killed=floors.kills + GIVEN_KILLS,
        player_position=as_pairs(game.place),
        player_level=game.depth,
        player_direction=game.facing,
        inventory=theirs.Inventory(
            **{name: game.has(name) for name in CARRIED},
            armour=game.armour,
            potions=jnp.stack(list(map(game.has, POTIONS))),
        ),
        growing_plants_positions=as_pairs(game.plants.place),
        growing_plants_age=jnp.maximum(game.plants.age, 0),
        growing_plants_mask=game.plants.age != plants.FREE,
        potion_mapping=game.potion_effects,
        learned_spells=jnp.stack(list(map(game.has, SPELLS))) > 0,
        armour_enchantments=game.armour_enchantments,
        boss_progress=game.necromancer_wounds,
        boss_timesteps_to_spawn_this_round=game.wave_steps,
        light_level=daylight(env.day_length, game.time),
        achievements=achievements.as_flags(game.achievements),
        state_rng=jax.random.key(0),
        timestep=game.time,
    )


@leniently
def loot_of(key):
    """Return what its chest gives to a player who has nothing, on a floor with no gift."""
    state = type("State", (), {"player_level": 0, "chests_opened": jnp.ones(1, bool)})
    return as_inventory(add_items_from_chest(key, state, get_new_empty_inventory(), True))


def luck_of(env, key, action):
    """Return the draws that the original's step makes from `key`."""
    _, (gathering, reading, enchanting, moving, spawning) = chain(key, 5)
    counts = env.max_melee_mobs, env.max_passive_mobs, env.max_ranged_mobs
    spell, piece = (1 - roll(chain(each, 1)[1][0]) for each in (reading, enchanting))
    return FullLuck(
        shared.luck_of(gathering, moving, spawning, *counts),
        loot_of(chain(gathering, 2)[1][1]),
        jnp.where(action == Action.READ_BOOK, spell, piece),
    )


def both(env, key, game, state, action):
    """Step both with equal draws. Return their states, and for each part whether it differs."""
    task, params = original(env)
    seen, state, paid, is_done, _ = leniently(task.step_env)(key, state, action, params)
    after = play(env, game, action, luck_of(env, key, action))

    def parts(game):
        is_made, floors = jnp.arange(FLOORS) <= after.deepest, all_floors(game)
        floors = ops.select(is_made, floors, jax.tree.map(jnp.zeros_like, floors))
        return game.replace(other_floors=floors, deepest=None, seed=None)

    def is_other(mine, its):
        return (abs(mine - its) > 1e-4 if mine.dtype == jnp.float32 else mine != its).any()

    found = jax.tree.leaves_with_path(jax.tree.map(is_other, parts(after), parts(as_ours(state))))
    taken = marked(after.floor.creatures.place, after.floor.creatures.is_present)
    is_ripe = marked(after.plants.place, after.plants.are_ripe(env.ripening_steps))
    differs = {jax.tree_util.keystr(path): each for path, each in found} | {
        "taken cells": (taken != state.mob_map[after.depth]).any(),
        "ripe plants": (is_ripe != (state.map[0] == Block.RIPE_PLANT)).any(),
        "observation": is_other(env.observe(after), seen),
        "reward": is_other(reward(game, after), paid),
        "end": is_over(after) != is_done,
    }
    return after, state, differs
