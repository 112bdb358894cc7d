"""The benchmarking tasks of the DeepMind Control Suite, under the ids that Shimmy gives them."""

from functools import partial

from jaxenv.core.registry import Factory, register
from jaxenv.envs.dm_control.acrobot import DmcAcrobot
from jaxenv.envs.dm_control.ball_in_cup import DmcBallInCup
from jaxenv.envs.dm_control.cartpole import DmcCartpole
from jaxenv.envs.dm_control.cheetah import DmcCheetah
from jaxenv.envs.dm_control.fish import DmcFish
from jaxenv.envs.dm_control.hopper import DmcHopper
from jaxenv.envs.dm_control.humanoid import DmcHumanoid
from jaxenv.envs.dm_control.pendulum import DmcPendulum
from jaxenv.envs.dm_control.point_mass import DmcPointMass
from jaxenv.envs.dm_control.reacher import DmcReacher
from jaxenv.envs.dm_control.swimmer import DmcSwimmer
from jaxenv.envs.dm_control.walker import DmcWalker

_TASKS: dict[str, Factory] = {
    "acrobot-swingup": DmcAcrobot,
    "acrobot-swingup_sparse": partial(DmcAcrobot, sparse=True),
    "ball_in_cup-catch": DmcBallInCup,
    "cartpole-balance": DmcCartpole,
    "cartpole-balance_sparse": partial(DmcCartpole, sparse=True),
    "cartpole-swingup": partial(DmcCartpole, swing_up=True),
    "cartpole-swingup_sparse": partial(DmcCartpole, swing_up=True, sparse=True),
    "cheetah-run": DmcCheetah,
    "fish-swim": partial(DmcFish, swim=True),
    "fish-upright": DmcFish,
    "hopper-hop": partial(DmcHopper, move_speed=2),
    "hopper-stand": DmcHopper,
    "humanoid-run": partial(DmcHumanoid, move_speed=10),
    "humanoid-stand": DmcHumanoid,
    "humanoid-walk": partial(DmcHumanoid, move_speed=1),
    "pendulum-swingup": DmcPendulum,
    "point_mass-easy": DmcPointMass,
    "reacher-easy": DmcReacher,
    "reacher-hard": partial(DmcReacher, target_size=0.015),
    "swimmer-swimmer15": partial(DmcSwimmer, xml_file="dm_control:swimmer15"),
    "swimmer-swimmer6": DmcSwimmer,
    "walker-run": partial(DmcWalker, move_speed=8),
    "walker-stand": DmcWalker,
    "walker-walk": partial(DmcWalker, move_speed=1),
}
for _name, _factory in _TASKS.items():
    register(f"dm_control/{_name}-v0", _factory)

__all__ = [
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
]
