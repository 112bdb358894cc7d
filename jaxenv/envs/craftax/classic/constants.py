"""The numbers of the game that a user may change."""

import numpy as np

from jaxenv.core.params import static
from jaxenv.core.struct import Configurable
from jaxenv.envs.craftax.classic.names import Kind
from jaxenv.envs.craftax.limits import chance, check_creature_slots, whole


class Constants(Configurable):
    """Where the original has a name for one of these, it has that name here."""

    day_length: int = whole(300)
    always_diamond: bool = True
    coal_chance: float = chance(0.04)
    iron_chance: float = chance(0.03)
    diamond_chance: float = chance(0.005)
    tree_chance: float = chance(0.2)
    sapling_chance: float = chance(0.1)
    ripening_steps: int = whole(600)
    hunger_steps: int = whole(25)
    thirst_steps: int = whole(20)
    fatigue_steps: int = whole(30)
    zombie_health: int = whole(5)
    cow_health: int = whole(3)
    skeleton_health: int = whole(3)
    mob_despawn_distance: int = whole(14)
    spawn_cow_chance: float = chance(0.1)
    spawn_zombie_base_chance: float = chance(0.02)
    spawn_zombie_night_chance: float = chance(0.1)
    spawn_skeleton_chance: float = chance(0.05)
    max_zombies: int = static(3, at_least=1)
    max_cows: int = static(3, at_least=1)
    max_skeletons: int = static(2, at_least=1)
    max_arrows: int = static(3, at_least=1, at_most=32)
    max_growing_plants: int = static(10, at_least=1, at_most=256)

    def __post_init__(self) -> None:
        check_creature_slots(
            max_zombies=self.max_zombies, max_cows=self.max_cows, max_skeletons=self.max_skeletons
        )


def kinds(rules: Constants) -> np.ndarray:
    """Return the kind of creature in each slot. They move in this order."""
    counts = rules.max_zombies, rules.max_cows, rules.max_skeletons
    return np.repeat(np.array([Kind.ZOMBIE, Kind.COW, Kind.SKELETON], np.int32), counts)
