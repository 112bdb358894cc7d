"""Passive creatures wander, melee ones chase and bite, and ranged ones keep away and shoot."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import moving
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.full import bestiary, combat, projectiles
from jaxenv.envs.craftax.full.constants import Constants, roles
from jaxenv.envs.craftax.full.names import GROUND, Role
from jaxenv.envs.craftax.full.state import Game
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Block
from jaxenv.ops import computed_once, select

_BITE_FACTOR_IN_SLEEP = 3.5


def act(rules: Constants, game: Game, luck: Luck) -> Game:
    """In the graveyard, monsters chase from afar and never leave."""
    creatures, role = game.floor.creatures, roles(rules)
    is_melee, is_passive, is_ranged = role == Role.MELEE, role == Role.PASSIVE, role == Role.RANGED
    distance = creatures.place.distance(game.place)
    towards = moving.towards(game.place - creatures.place, luck)

    chases = is_melee & ((distance < 10) | game.is_in_graveyard) & (luck.whim < 0.75)
    has_a_plan = is_ranged & (luck.whim > 0.85)
    nears = chases | (has_a_plan & (distance >= 6))
    goal = creatures.place + select(nears, towards, moving.wander(luck, is_passive))
    goal = computed_once(select(has_a_plan & (distance <= 3), creatures.place - towards, goal))

    is_ready = creatures.is_present & (creatures.cooldown == 0)
    bites = is_ready & is_melee & (distance == 1)
    aims = is_ready & is_ranged & (distance >= 4) & (distance <= 5)
    is_open = _is_habitat(creatures.kind, game.land.blocks.at(goal)) & ~goal.is_at(game.place)
    is_near = distance < jnp.int32(rules.mob_despawn_distance)
    stays = creatures.is_present & (is_near | (game.is_in_graveyard & ~is_passive))
    tries, is_present = computed_once(is_open & ~bites & ~aims), creatures.is_present
    moves, _ = moving.take_turns(creatures.place, goal, tries, is_present, is_present, stays)
    shoots = aims | (is_ready & is_ranged & (distance <= 3) & ~moves)

    def attack(game: Game) -> Game:
        for slot in is_melee.nonzero()[0]:
            game = _bite(game, bites[slot], creatures.kind[slot])
        flying = game.floor.mob_projectiles
        kind = Role.MOB_PROJECTILE + bestiary.look_up("shoots", creatures.kind, jnp.int32)
        for i in is_ranged.nonzero()[0]:
            flying = projectiles.launch(flying, shoots[i], creatures.place[i], towards[i], kind[i])
        return game.with_floor(mob_projectiles=flying)

    cooldown = jnp.where(bites, moving.STEPS_BETWEEN_BITES, jnp.maximum(creatures.cooldown - 1, 0))
    moved = creatures.replace(
        place=select(moves, goal, creatures.place),
        cooldown=jnp.where(shoots, moving.STEPS_BETWEEN_SHOTS, cooldown),
        is_present=stays,
    )
    return only_if((bites | shoots).any(), attack, game).with_floor(creatures=moved)


def _is_habitat(kind: jax.Array, block: jax.Array) -> jax.Array:
    terrain = (
        bestiary.LAND * jnp.int32(is_any(block, *GROUND))
        + bestiary.WATER * jnp.int32(block == Block.WATER)
        + bestiary.LAVA * jnp.int32(block == Block.LAVA)
    )
    return bestiary.look_up("habitat", kind, jnp.int32) & terrain != 0


def _bite(game: Game, happens: jax.Array, kind: jax.Array) -> Game:
    damage, is_asleep = bestiary.look_up("bite", kind), game.body.is_asleep
    damage = jnp.where(is_asleep, _BITE_FACTOR_IN_SLEEP * damage, damage)
    return combat.hurt(game, happens, damage).earn(happens & is_asleep, "wake_up")
