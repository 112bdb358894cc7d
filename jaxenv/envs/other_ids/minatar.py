"""MinAtar's ids of version 0, in which every game has all six actions."""

from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.minatar import Asterix, Breakout, Freeway, Seaquest, SpaceInvaders

_GAMES: dict[str, Factory] = {
    f"MinAtar/{game.__name__}-v0": partial(game, minimal_actions=False)
    for game in (Asterix, Breakout, Freeway, Seaquest, SpaceInvaders)
}


def read(id: str) -> Factory | None:
    return _GAMES.get(id)
