"""The numbers of the game that a user may change."""

import numpy as np

from jaxenv.core.params import leaf, static
from jaxenv.core.struct import Configurable
from jaxenv.envs.craftax.full.names import Role
from jaxenv.envs.craftax.limits import chance, check_creature_slots, whole

# Any more dexterity would make hunger run backwards.
HIGHEST_ATTRIBUTE = 9


class Constants(Configurable):
    """Where the original has a name for one of these, it has that name here."""

    day_length: int = whole(300)
    always_diamond: bool = False
    sapling_chance: float = chance(0.1)
    ripening_steps: int = whole(600)
    hunger_steps: int = whole(25)
    thirst_steps: int = whole(20)
    fatigue_steps: int = whole(30)
    kills_to_descend: int = leaf(8, at_least=0, at_most=10**9)
    mob_despawn_distance: int = whole(14)
    max_attribute: int = leaf(5, at_least=1, at_most=HIGHEST_ATTRIBUTE)
    max_melee_mobs: int = static(3, at_least=1)
    max_passive_mobs: int = static(3, at_least=1)
    max_ranged_mobs: int = static(2, at_least=1)
    max_mob_projectiles: int = static(3, at_least=1, at_most=32)
    max_player_projectiles: int = static(3, at_least=1, at_most=32)
    max_growing_plants: int = static(10, at_least=1, at_most=256)

    def __post_init__(self) -> None:
        check_creature_slots(
            max_melee_mobs=self.max_melee_mobs,
            max_passive_mobs=self.max_passive_mobs,
            max_ranged_mobs=self.max_ranged_mobs,
        )


def roles(rules: Constants) -> np.ndarray:
    """Return the role of the creature in each slot. They move in this order."""
    counts = rules.max_melee_mobs, rules.max_passive_mobs, rules.max_ranged_mobs
    return np.repeat(np.array([Role.MELEE, Role.PASSIVE, Role.RANGED], np.int32), counts)
