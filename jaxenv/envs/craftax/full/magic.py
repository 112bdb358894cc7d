"""Potions, books and enchantments. `trades` has already taken the price, but for a gem."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.full.names import POTIONS, SPELLS, Element
from jaxenv.envs.craftax.full.state import Game, make_inventory
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.specs import ranks

# What each effect adds to health, mana and energy.
_EFFECTS = np.array([(8, 0, 0), (-3, 0, 0), (0, 8, 0), (0, -3, 0), (0, 0, 8), (0, 0, -3)], np.int32)


def drink(game: Game, trade: jax.Array) -> Game:
    colour = trade - Action.DRINK_POTION_RED
    effect = take_nearest(_EFFECTS, take_nearest(game.potion_effects, colour))
    health, mana, energy = jnp.where((colour >= 0) & (colour < len(POTIONS)), effect, 0)
    body = game.body
    return game.gain(mana=mana).with_body(
        health=body.health + jnp.float32(health), energy=body.energy + energy
    )


def read(game: Game, trade: jax.Array, roll: jax.Array) -> Game:
    """A book teaches a spell that the player lacks."""
    is_unknown = jnp.stack([game.has(spell) == 0 for spell in SPELLS])
    is_taught = _pick(is_unknown, roll) & (trade == Action.READ_BOOK)
    for spell, learns, is_new in zip(SPELLS, is_taught, is_unknown, strict=True):
        game = game.gain(**{spell: learns & is_new}).earn(learns, f"learn_{spell}")
    return game


def enchant(game: Game, trade: jax.Array, roll: jax.Array) -> Game:
    """A table of fire takes a ruby, and one of ice a sapphire."""
    is_fire = game.land.blocks.at(game.ahead) == Block.FIRE_TABLE
    element = jnp.where(is_fire, Element.FIRE, jnp.int32(Element.ICE))
    on_sword, on_bow = trade == Action.ENCHANT_SWORD, trade == Action.ENCHANT_BOW
    on_armour = trade == Action.ENCHANT_ARMOUR
    is_chosen = on_sword & (make_inventory(sword_enchantment=1) > 0) | on_bow & (
        make_inventory(bow_enchantment=1) > 0
    )

    # Pieces that have no enchantment come first, even those that the player does not own.
    pieces = game.armour_enchantments
    piece = _pick(jnp.where((pieces == 0).any(), pieces == 0, pieces != element), roll)
    gems = -jnp.int32(on_sword | on_bow | on_armour)
    return game.replace(
        inventory=jnp.where(is_chosen, element, game.inventory),
        armour_enchantments=jnp.where(piece & on_armour, element, pieces),
    ).gain(ruby=jnp.where(is_fire, gems, 0), sapphire=jnp.where(is_fire, 0, gems))


def _pick(flags: jax.Array, roll: jax.Array) -> jax.Array:
    """Return `flags` with only one set: any of those that were, or else the first."""
    word = jnp.maximum(ranks.as_word(flags), 1)
    count = ranks.ones(word)
    _, place = ranks.nth_one([word], jnp.minimum(jnp.int32(roll * jnp.float32(count)), count - 1))
    return jnp.arange(len(flags), dtype=jnp.int32) == place
