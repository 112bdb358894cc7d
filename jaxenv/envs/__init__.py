"""The built-in environments. Importing a family registers its ids."""

from jaxenv.envs import other_ids as other_ids
from jaxenv.envs.boards import ConnectFour, Go, Hex, Othello, TicTacToe
from jaxenv.envs.box2d import LunarLander
from jaxenv.envs.bsuite import Bandit, Catch, DeepSea, DiscountingChain, MemoryChain, UmbrellaChain
from jaxenv.envs.classic import Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum
from jaxenv.envs.cooperation import Foraging, Overcooked, Warehouse
from jaxenv.envs.craftax import Craftax, CraftaxClassic
from jaxenv.envs.dm_control import (
    DmcAcrobot,
    DmcBallInCup,
    DmcCartpole,
    DmcCheetah,
    DmcFish,
    DmcHopper,
    DmcHumanoid,
    DmcPendulum,
    DmcPointMass,
    DmcReacher,
    DmcSwimmer,
    DmcWalker,
)
from jaxenv.envs.games import Game2048, Snake
from jaxenv.envs.grid import DoorKey, Empty, FourRooms, LavaGap, Maze, MazeLevel
from jaxenv.envs.hybrid import Courier
from jaxenv.envs.minatar import Asterix, Breakout, Freeway, Seaquest, SpaceInvaders
from jaxenv.envs.mujoco import (
    Ant,
    HalfCheetah,
    Hopper,
    Humanoid,
    HumanoidStandup,
    InvertedDoublePendulum,
    InvertedPendulum,
    Reacher,
    Swimmer,
    Walker2d,
)
from jaxenv.envs.multi_agent import SimpleSpread, Tag
from jaxenv.envs.toy_text import Blackjack, CliffWalking, FrozenLake, Taxi

__all__ = [
    "Acrobot",
    "Ant",
    "Asterix",
    "Bandit",
    "Blackjack",
    "Breakout",
    "CartPole",
    "Catch",
    "CliffWalking",
    "ConnectFour",
    "Courier",
    "Craftax",
    "CraftaxClassic",
    "DeepSea",
    "DiscountingChain",
    "DmcAcrobot",
    "DmcBallInCup",
    "DmcCartpole",
    "DmcCheetah",
    "DmcFish",
    "DmcHopper",
    "DmcHumanoid",
    "DmcPendulum",
    "DmcPointMass",
    "DmcReacher",
    "DmcSwimmer",
    "DmcWalker",
    "DoorKey",
    "Empty",
    "Foraging",
    "FourRooms",
    "Freeway",
    "FrozenLake",
    "Game2048",
    "Go",
    "HalfCheetah",
    "Hex",
    "Hopper",
    "Humanoid",
    "HumanoidStandup",
    "InvertedDoublePendulum",
    "InvertedPendulum",
    "LavaGap",
    "LunarLander",
    "Maze",
    "MazeLevel",
    "MemoryChain",
    "MountainCar",
    "MountainCarContinuous",
    "Othello",
    "Overcooked",
    "Pendulum",
    "Reacher",
    "Seaquest",
    "SimpleSpread",
    "Snake",
    "SpaceInvaders",
    "Swimmer",
    "Tag",
    "Taxi",
    "TicTacToe",
    "UmbrellaChain",
    "Walker2d",
    "Warehouse",
]
