"""The creatures and their projectiles: how hard each hits, what it bears, and where it lives."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.full.names import Projectile, Role

LAND, WATER, LAVA = 1, 2, 4
AIR = LAND | WATER | LAVA


class Creature(NamedTuple):
    """A damage or a defence has a part for each `Element`. A defence is the share that it stops."""

    achievement: Any
    health: Any
    bite: Any = (0, 0, 0)
    shoots: Any = 0
    defence: Any = (0, 0, 0)
    habitat: Any = LAND


_MELEE = (
    Creature("defeat_zombie", 5, (2, 0, 0)),
    Creature("defeat_gnome_warrior", 7, (4, 0, 0)),
    Creature("defeat_orc_solider", 9, (3, 0, 0)),
    Creature("defeat_lizard", 11, (5, 0, 0), habitat=LAND | WATER),
    Creature("defeat_knight", 12, (6, 0, 0), defence=(0.5, 0, 0)),
    Creature("defeat_troll", 20, (6, 1, 1), defence=(0.2, 0, 0)),
    Creature("defeat_pigman", 20, (3, 5, 0), defence=(0.9, 1, 0)),
    Creature("defeat_frost_troll", 24, (4, 0, 5), defence=(0.9, 0, 1)),
)
_PASSIVE = Creature("eat_cow", 3), Creature("eat_bat", 4, habitat=AIR), Creature("eat_snail", 6)
_RANGED = (
    Creature("defeat_skeleton", 3, shoots=Projectile.ARROW),
    Creature("defeat_gnome_archer", 5, shoots=Projectile.ARROW),
    Creature("defeat_orc_mage", 6, shoots=Projectile.FIREBALL),
    Creature("defeat_kobold", 8, shoots=Projectile.DAGGER),
    Creature("defeat_archer", 12, shoots=Projectile.ARROW2, defence=(0.5, 0, 0)),
    Creature("defeat_deep_thing", 4, shoots=Projectile.SLIMEBALL, habitat=WATER),
    Creature("defeat_fire_elemental", 14, (0, 0, 0), Projectile.FIREBALL2, (0.9, 1, 0), AIR),
    Creature("defeat_ice_elemental", 16, (0, 0, 0), Projectile.ICEBALL2, (0.9, 0, 1), AIR),
)
# By kind. Only three passive species exist, and the first stands in for the rest.
CREATURES = *_MELEE, *_PASSIVE, *[_PASSIVE[0]] * (Role.SPECIES - len(_PASSIVE)), *_RANGED

_PROJECTILE_DAMAGES = (
    *((2, 0, 0), (4, 0, 0), (0, 3, 0), (0, 0, 3)),
    *((5, 0, 0), (4, 3, 3), (3, 5, 0), (4, 0, 5)),
)
# The species on each floor. In the graveyard, each wave has the monsters of one floor.
PASSIVE_SPECIES = np.array([0, 2, 1, 2, 2, 1, 1, 1, 0], np.int32)
MONSTER_SPECIES = np.array([0, 2, 1, 3, 4, 5, 6, 7, 0], np.int32)


def look_up(trait: str, kind: jax.Array, dtype: Any = np.float32) -> jax.Array:
    """Return a trait of the creatures of these kinds."""
    return take_nearest(np.array([getattr(each, trait) for each in CREATURES], dtype), kind)


def projectile_damage(kind: jax.Array) -> jax.Array:
    return take_nearest(np.array(_PROJECTILE_DAMAGES, np.float32), kind % Role.SPECIES)
