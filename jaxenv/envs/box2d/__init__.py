"""Gymnasium's LunarLander, with as much of Box2D 2.3.0 as it needs.

Box2D's rounds do not converge, so a better solver would make another task. Read the one here in
this order: `bodies`, `joints`, `manifolds`, `contacts`, `ground`, `island`, `impacts`, `world`.
"""

from functools import partial

from jaxenv.core.registry import register
from jaxenv.envs.box2d.lunar_lander import LunarLander

register("LunarLander-v3", LunarLander)
register("LunarLanderContinuous-v3", partial(LunarLander, continuous=True))

__all__ = ["LunarLander"]
