"""The versions of Gymnasium's tasks that are not registered here."""

import re
from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.classic import CartPole

_PAYS_FOR_FALLING = "pays the healthy reward on the step that ends an episode too"
_ONLY_THE_INFO = "steps the same, and has other entries in its info"
_KEEPS_THE_WIND = "carries the wind's phase from one episode into the next"
# The version that we have, and how the one before it differs, by Gymnasium's version histories.
_LATEST = {
    "Acrobot": (1, "observes the angles and not their sines and cosines, and lasts 200 steps"),
    "Ant": (5, f"neither observes nor pays for contact forces, and {_PAYS_FOR_FALLING}"),
    "Blackjack": (1, "treats a natural differently"),
    "CliffWalking": (1, "steps the same"),
    "FrozenLake": (1, "has faults in its rewards"),
    "FrozenLake8x8": (1, "has faults in its rewards"),
    "HalfCheetah": (5, _ONLY_THE_INFO),
    "Hopper": (5, _PAYS_FOR_FALLING),
    "Humanoid": (5, f"observes 376 numbers, has no contact cost, and {_PAYS_FOR_FALLING}"),
    "HumanoidStandup": (5, "observes 376 numbers"),
    "InvertedDoublePendulum": (5, f"observes 11 numbers, and {_PAYS_FOR_FALLING}"),
    "InvertedPendulum": (5, _PAYS_FOR_FALLING),
    "LunarLander": (3, _KEEPS_THE_WIND),
    "LunarLanderContinuous": (3, _KEEPS_THE_WIND),
    "Pendulum": (1, "steps the same"),
    "Reacher": (5, "observes 11 numbers, and pays by the distance before the step"),
    "Swimmer": (5, _ONLY_THE_INFO),
    "Taxi": (4, "steps the same, but for faults in is_rainy and fickle_passenger"),
    "Walker2d": (5, f"has less friction under its right foot, and {_PAYS_FOR_FALLING}"),
}


def read(id: str) -> Factory | None:
    if id == "CartPole-v0":
        return partial(CartPole, max_steps=200)
    if not (parts := re.fullmatch(r"(\w+)-v(\d+)", id)) or parts[1] not in _LATEST:
        return None
    name, version = parts[1], int(parts[2])
    latest, difference = _LATEST[name]
    if version >= latest:
        return None
    older = f"{id!r} is an older version of a task that we have only as '{name}-v{latest}'"
    if version == latest - 1:
        raise ValueError(f"{older}. The older one {difference}")
    raise ValueError(f"{older}. Version {latest - 1} {difference}, and this one differs further")
