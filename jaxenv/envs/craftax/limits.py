"""Parameters with the bounds that both games put on them."""

from jaxenv.core.params import leaf
from jaxenv.envs.craftax.moving import MOST_CREATURES

_LARGEST = 10**9


def chance(default: float) -> float:
    return leaf(default, at_least=0, at_most=1)


def whole(default: int) -> int:
    return leaf(default, at_least=1, at_most=_LARGEST)


def check_creature_slots(**slots: int) -> None:
    if (count := sum(slots.values())) > MOST_CREATURES:
        *others, last = slots
        names = f"{', '.join(others)} and {last}"
        raise ValueError(f"{names} must add up to at most {MOST_CREATURES}, got {count}")
