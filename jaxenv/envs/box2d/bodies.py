"""The lander's three bodies, and plane geometry in single numbers.

A pose is the x and y of a body's centre of mass, and its angle. A velocity is their rates.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Number, maximum, minimum, sin_cos, sqrt, where
from jaxenv.physics.algebra import Array, array

TIMESTEP = 1 / 50
VELOCITY_ROUNDS, POSITION_ROUNDS = 180, 60
# The errors in a distance and in an angle that Box2D lets be.
SLOP, ANGULAR_SLOP = 0.005, math.radians(2)
# Every shape is this much larger than its corners.
SKIN = 0.01
_MOST_TRAVEL, _MOST_TURN = 2.0, math.pi / 2
_GROUND_FRICTION = 0.1


class Shape(NamedTuple):
    """A convex polygon of even density.

    Attributes:
        corners: Anticlockwise, from its centre of mass. Box2D's order breaks ties.
        normals: That of each side, from its corner to the next.
        centre: From the body's origin.
        mobility: The velocity that a unit of impulse gives along x, along y and around.
        friction: That of its contacts with the ground.
    """

    corners: Array
    normals: Array
    centre: Array
    mobility: Array
    friction: float

    @classmethod
    def of(cls, outline: np.ndarray, density: float, friction: float) -> "Shape":
        ahead = np.roll(outline, -1, axis=0)
        masses = density / 2 * cross(outline.T, ahead.T)
        mass = masses.sum()
        centre = (masses @ (outline + ahead) / (3 * mass)).round(12)
        inertia = masses @ (outline**2 + outline * ahead + ahead**2).sum(1) / 6
        mobility = 1 / np.array([mass, mass, inertia - mass * centre @ centre])
        normals = (ahead - outline)[:, ::-1] * [1, -1]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        corners, friction = outline - centre, math.sqrt(friction * _GROUND_FRICTION)
        return cls(array(corners), array(normals), array(centre), array(mobility), friction)


def cross(first: Array, second: Array) -> Number:
    return first[0] * second[1] - first[1] * second[0]


def to_the_right(vector: Array) -> Array:
    return array([vector[1], -vector[0]])


def axes_of(pose: Array) -> Array:
    """Return a body's axes as rows, so `local @ axes` turns a vector into the world's."""
    sin, cos = sin_cos(pose[2])
    return array([[cos, sin], [-sin, cos]])


def place(local: Array, pose: Array) -> Array:
    """Return where one or several points of a body are."""
    return pose[:2] + local @ axes_of(pose)


def lever(arm: Array, direction: Array) -> Array:
    """Return the row that takes a velocity to the speed of the point at `arm` in this direction."""
    return array([*direction, cross(arm, direction)])


def choose_least(values: Array, options: Array) -> tuple[Number, Array]:
    """Return the least value, and the option that goes with it. The first wins a tie."""
    least, chosen = values[0], options[0]
    for value, option in zip(values[1:], options[1:], strict=True):
        least, chosen = minimum(least, value), where(value < least, option, chosen)
    return least, chosen


def limit_velocity(velocity: Array, seconds: Number) -> Array:
    """Return it slowed, if it would go more than 2 metres or a quarter turn in this time."""
    travel = velocity * seconds
    square, turn = travel[:2] @ travel[:2], abs(travel[2])
    moving = _MOST_TRAVEL / sqrt(maximum(square, _MOST_TRAVEL**2))
    return velocity * array([moving, moving, _MOST_TURN / maximum(turn, _MOST_TURN)])


_HULL_PIXELS = (17, -10), (17, 0), (14, 17), (-14, 17), (-17, 0), (-17, -10)
_LEG_PIXELS = (-2, -8), (2, -8), (2, 8), (-2, 8)
PIXELS_A_METRE = 30
HULL = Shape.of(np.array(_HULL_PIXELS) / PIXELS_A_METRE, density=5, friction=0.1)
LEG = Shape.of(np.array(_LEG_PIXELS) / PIXELS_A_METRE, density=1, friction=0.2)
# The order of every array that has a row for each body. The right leg is Gymnasium's first.
SHAPES = HULL, LEG, LEG
