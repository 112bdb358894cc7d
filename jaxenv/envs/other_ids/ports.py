"""Other suites' ids for their own versions of games that we have."""

from typing import NamedTuple

_MINATAR = {
    "Asterix": "asterix",
    "Breakout": "breakout",
    "Freeway": "freeway",
    "Seaquest": "seaquest",
    "SpaceInvaders": "space_invaders",
}
_BSUITE = "Catch", "DeepSea", "DiscountingChain", "MemoryChain", "UmbrellaChain"
_BODIES = {
    "ant": "Ant-v5",
    "halfcheetah": "HalfCheetah-v5",
    "hopper": "Hopper-v5",
    "humanoid": "Humanoid-v5",
    "humanoidstandup": "HumanoidStandup-v5",
    "inverted_double_pendulum": "InvertedDoublePendulum-v5",
    "inverted_pendulum": "InvertedPendulum-v5",
    "reacher": "Reacher-v5",
    "swimmer": "Swimmer-v5",
    "walker2d": "Walker2d-v5",
}
_BOARDS = {
    "connect_four": "ConnectFour-v0",
    "hex": "Hex-v0",
    "othello": "Othello-v0",
    "tic_tac_toe": "TicTacToe-v0",
}


class _Port(NamedTuple):
    """A suite, our id for the same game, and what sets ours apart."""

    suite: str
    ours: str
    difference: str


def _like_the_original(suite: str, ours: str, original: str) -> _Port:
    return _Port(suite, ours, f"follows {original} step by step, which a port need not")


_PORTS = {
    **{
        f"{game}-MinAtar": _Port(
            "gymnax",
            f"MinAtar/{game}-v1",
            "follows MinAtar itself, so it has sticky actions and no added time limit",
        )
        for game in _MINATAR
    },
    **{
        f"{game}-bsuite": _like_the_original("gymnax", f"bsuite/{game}-v0", "bsuite")
        for game in _BSUITE
    },
    "SimpleBandit-bsuite": _like_the_original("gymnax", "bsuite/Bandit-v0", "bsuite"),
    "FrozenLake-misc": _like_the_original("gymnax", "FrozenLake-v1", "Gymnasium"),
    **{
        f"minatar-{name}": _like_the_original("pgx", f"MinAtar/{game}-v1", "MinAtar")
        for game, name in _MINATAR.items()
    },
    **{id: _like_the_original("pgx", ours, "OpenSpiel") for id, ours in _BOARDS.items()},
    "go_9x9": _Port("pgx", "Go-v0", "has OpenSpiel's rules"),
    "go_19x19": _Port("pgx", "Go-v0", "has OpenSpiel's rules, and needs size=19 for that board"),
    "2048": _Port("pgx", "Game2048-v0", "shows each tile as its exponent, and not one-hot"),
    **{
        id: _Port("brax", ours, "is Gymnasium's task, with MuJoCo's model and physics")
        for id, ours in _BODIES.items()
    },
    "Game2048-v1": _Port("jumanji", "Game2048-v0", "keeps the mask apart from the observation"),
    "Snake-v1": _Port("jumanji", "Snake-v0", "shows the order of the snake's cells in another way"),
    "LevelBasedForaging-v0": _Port(
        "jumanji",
        "Foraging-8x8-2p-2f-coop-v3",
        "follows lbforaging, so it has 50 steps, no mask, and players who can swap cells",
    ),
    "RobotWarehouse-v0": _Port(
        "jumanji",
        "rware-tiny-4ag-v2",
        "follows rware, so a collision ends nothing and each robot has its own reward",
    ),
    "overcooked": _Port(
        "jaxmarl", "Overcooked-v0", "follows overcooked-ai, so a cook must start each pot"
    ),
    "MPE_simple_spread_v3": _like_the_original("jaxmarl", "MPE/SimpleSpread-v0", "MPE2"),
}
_ONLY_IN_CRAFTAX = "Craftax-Pixels-v1", "Craftax-Classic-Pixels-v1"


def read(id: str) -> None:
    if port := _PORTS.get(id):
        raise ValueError(
            f"{id!r} is a task of {port.suite}'s, which runs here as '{port.suite}:{id}'. Our own "
            f"{port.ours!r} {port.difference}"
        )
    if (game := id.replace("-AutoReset", "")) in _ONLY_IN_CRAFTAX:
        raise ValueError(f"{id!r} needs the extra `craftax`, so its id is 'craftax:{game}'")
    if id in ("Craftax-Classic-Symbolic-AutoReset-v1", "Craftax-Symbolic-AutoReset-v1"):
        raise ValueError(f"{id!r} resets itself; here a Batch does that, so make {game!r}")
    if id.removeprefix("mpe/") == "simple_spread_v4":
        raise ValueError(f"MPE2's {id!r} is named 'MPE/SimpleSpread-v0' here")
