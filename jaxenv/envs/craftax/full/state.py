"""All that there is to know about a game in progress."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.struct import Record
from jaxenv.envs.craftax.full.achievements import as_words
from jaxenv.envs.craftax.full.constants import Constants, roles
from jaxenv.envs.craftax.full.names import GRAVEYARD, INVENTORY, Role
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.places import Place, step
from jaxenv.envs.craftax.plants import Plants


class Land(Record):
    """A floor's `Block`s, the `Item`s on them, whether each cell is lit, and its ladders' ends."""

    blocks: Grid
    items: Grid
    light: Grid
    way_down: Place
    way_up: Place


class Creatures(Record):
    """A slot for each creature that a floor may have at once. No two share a cell.

    Attributes:
        place: Where it is. One that is absent still wanders, unseen.
        kind: Its `Role` plus its species.
        health: What it can still take.
        cooldown: The steps until it may attack.
        is_present: Whether it is in the game.
    """

    place: Place
    kind: jax.Array
    health: jax.Array
    cooldown: jax.Array
    is_present: jax.Array

    def at(self, place: Place) -> jax.Array:
        return self.is_present & self.place.is_at(place)


class Projectiles(Record):
    """A slot for each. One that is absent still flies on, unseen."""

    place: Place
    heading: Place
    kind: jax.Array
    is_present: jax.Array


class Floor(Record):
    """Time stands still on a floor while the player is away."""

    land: Land
    creatures: Creatures
    mob_projectiles: Projectiles
    player_projectiles: Projectiles
    kills: jax.Array
    has_opened_a_chest: jax.Array

    @classmethod
    def untouched(cls, rules: Constants, land: Land) -> Self:
        """Every slot begins absent in the top left corner, as the original's do."""

        def projectiles(count: int, role: int) -> Projectiles:
            kind, absent = jnp.full(count, role, jnp.int32), jnp.zeros(count, bool)
            return Projectiles(Place.filled(count), Place.filled(count, 1), kind, absent)

        kind = jnp.asarray(roles(rules))
        health, zeros = jnp.ones(len(kind), jnp.float32), jnp.zeros_like(kind)
        return cls(
            land=land,
            creatures=Creatures(Place.filled(len(kind)), kind, health, zeros, zeros > 0),
            mob_projectiles=projectiles(rules.max_mob_projectiles, Role.MOB_PROJECTILE),
            player_projectiles=projectiles(rules.max_player_projectiles, Role.PLAYER_PROJECTILE),
            kills=jnp.int32(0),
            has_opened_a_chest=jnp.bool_(False),
        )


class Body(Record):
    """Four levels, and for each of them and for mana a clock that says how near a change is."""

    health: jax.Array
    food: jax.Array
    drink: jax.Array
    energy: jax.Array
    recovery: jax.Array
    hunger: jax.Array
    thirst: jax.Array
    fatigue: jax.Array
    mana_recovery: jax.Array
    is_asleep: jax.Array
    is_resting: jax.Array


class Game(Record):
    """The state.

    Attributes:
        floor: The one that the player is on.
        depth: Its number, which is 0 for the overworld.
        other_floors: A row of words for each floor, as the player last left it.
        deepest: The last floor that has been made. Each is made when it is first entered.
        seed: The words of the key from which floors are made.
        place: Where the player is.
        facing: The direction of its last move.
        body: Its health and needs.
        inventory: Its number of each thing in `INVENTORY`.
        armour: For each piece, 0 for none, 1 for iron or 2 for diamond.
        armour_enchantments: The `Element` of each piece.
        potion_effects: What each colour of potion does in this episode.
        plants: Those of the overworld.
        necromancer_wounds: How often he has been hit.
        wave_steps: For how many more steps in the graveyard monsters arise.
        achievements: A bit for each.
        time: The steps so far.
    """

    floor: Floor
    depth: jax.Array
    other_floors: jax.Array
    deepest: jax.Array
    seed: jax.Array
    place: Place
    facing: jax.Array
    body: Body
    inventory: jax.Array
    armour: jax.Array
    armour_enchantments: jax.Array
    potion_effects: jax.Array
    plants: Plants
    necromancer_wounds: jax.Array
    wave_steps: jax.Array
    achievements: jax.Array
    time: jax.Array

    @property
    def land(self) -> Land:
        return self.floor.land

    @property
    def ahead(self) -> Place:
        return self.place + step(self.facing)

    @property
    def is_in_graveyard(self) -> jax.Array:
        return self.depth == GRAVEYARD

    @property
    def most_health(self) -> jax.Array:
        return jnp.float32(8 + self.has("strength"))

    @property
    def most_of_a_need(self) -> jax.Array:
        """The most food, drink and energy."""
        return 7 + 2 * self.has("dexterity")

    def has(self, item: str) -> jax.Array:
        return self.inventory[INVENTORY.index(item)]

    def gain(self, **counts: Any) -> Self:
        gains = sum(
            jnp.int32(count) * make_inventory(**{item: 1}) for item, count in counts.items()
        )
        return self.replace(inventory=self.inventory + gains)

    def earn(self, happens: jax.Array, achievement: str | jax.Array) -> Self:
        """The achievement is given by its name or by its words."""
        words = as_words([achievement]) if isinstance(achievement, str) else achievement
        return self.replace(achievements=self.achievements | jnp.where(happens, words, 0))

    def with_body(self, **changes: Any) -> Self:
        return self.replace(body=self.body.replace(**changes))

    def with_floor(self, **changes: Any) -> Self:
        return self.replace(floor=self.floor.replace(**changes))

    def with_land(self, **changes: Any) -> Self:
        return self.with_floor(land=self.land.replace(**changes))


def make_inventory(**counts: int) -> np.ndarray:
    """Return an inventory of only these things."""
    inventory = np.zeros(len(INVENTORY), np.int32)
    inventory[list(map(INVENTORY.index, counts))] = list(counts.values())
    return inventory
