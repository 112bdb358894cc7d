"""The hinge between the hull and a leg: a pin, two stops, and a weak motor as its spring."""

import math

from jaxenv.compiler.graph import Flag, Number, clip, where
from jaxenv.envs.box2d.bodies import (
    ANGULAR_SLOP,
    HULL,
    LEG,
    PIXELS_A_METRE,
    SLOP,
    TIMESTEP,
    axes_of,
    lever,
)
from jaxenv.physics.algebra import Array, array, identity, symmetric

# Of each leg: which way its pin lies from it, and its angle as it is built.
SIDES, BUILT_ANGLE = (-1, 1), 0.05
PIN = 20 / PIXELS_A_METRE, 18 / PIXELS_A_METRE
_STOPS = 0.4, 0.9
_MOTOR_SPEED, _MOST_MOTOR_IMPULSE = 0.3, 40 * TIMESTEP
_MOST_CORRECTION = math.radians(8)
_TURNING_MASS = 1 / (HULL.mobility[2] + LEG.mobility[2])
_TURN = array([0.0, 0.0, 1.0])

Pair = tuple[Array, Array]
"""The poses, or the velocities, of the hull and a leg."""


class Joint:
    """A leg's hinge during one timestep.

    Its four impulses are the pin's along x and y, the stop's and the motor's.

    Attributes:
        stop: 1 at its lower stop, -1 at its upper one, and else 0. It holds for the whole timestep.
    """

    def __init__(self, side: int, poses: Pair) -> None:
        self.side, self.pin = side, _Pin(side, poses)
        self.low, self.high = sorted(-side * each for each in _STOPS)
        angle = self._measure_angle(poses)
        self.stop = where(angle <= self.low, 1.0, where(angle >= self.high, -1.0, 0.0))
        # How a torque at the stop moves the pin, and what the pin must give to stay closed.
        coupling = self.pin.spread((_TURN, _TURN))
        self.relief = self.pin.mass @ coupling
        self.stop_mass = 1 / (1 / _TURNING_MASS - self.relief @ coupling)

    def inherit(self, impulses: Array) -> Array:
        """Return the last timestep's impulses, without that of a stop which it has left."""
        return impulses * array([1.0, 1.0, where(self.stop * impulses[2] > 0, 1.0, 0.0), 1.0])

    def apply(self, velocities: Pair, impulses: Array) -> Pair:
        return _twist(self.pin.push(velocities, impulses[:2]), impulses[2] + impulses[3])

    def solve_velocities(self, velocities: Pair, impulses: Array) -> tuple[Pair, Array]:
        """Make one round: the motor alone, and then the pin together with a stop that pushes."""
        *_, held, driven = impulses
        wanted = driven - _TURNING_MASS * (_find_spin(velocities) - self.side * _MOTOR_SPEED)
        motor = clip(wanted, -_MOST_MOTOR_IMPULSE, _MOST_MOTOR_IMPULSE)
        velocities = _twist(velocities, motor - driven)

        parting = self.pin.part(velocities)
        torque = (self.relief @ parting - _find_spin(velocities)) * self.stop_mass
        torque = where(self.stop * (held + torque) > 0, torque, -held)
        pull = -(self.pin.mass @ parting) - self.relief * torque
        velocities = _twist(self.pin.push(velocities, pull), torque)
        return velocities, array([*impulses[:2] + pull, held + torque, motor])

    def solve_poses(self, poses: Pair) -> tuple[Pair, Flag]:
        """Make one round, and say whether the joint was already near enough."""
        angle = self._measure_angle(poses)
        beyond = self.stop * (where(self.stop > 0, self.low, self.high) - angle)
        correction = clip(beyond - ANGULAR_SLOP, 0.0, _MOST_CORRECTION)
        hull, leg = poses = _twist(poses, self.stop * correction * _TURNING_MASS)

        pin = _Pin(self.side, poses)
        gap = leg[:2] + pin.arms[1] - hull[:2] - pin.arms[0]
        return pin.push(poses, -(pin.mass @ gap)), (gap @ gap <= SLOP**2) & (beyond <= ANGULAR_SLOP)

    def _measure_angle(self, poses: Pair) -> Number:
        return _find_spin(poses) - self.side * BUILT_ANGLE


class _Pin:
    """The point that both bodies share. Its `mass` takes a parting to the impulse that ends it."""

    def __init__(self, side: int, poses: Pair) -> None:
        anchors = -HULL.centre, array([side * PIN[0], PIN[1]])
        self.arms = [anchor @ axes_of(pose) for anchor, pose in zip(anchors, poses, strict=True)]
        self.rows = [array([lever(arm, axis) for axis in identity(2)]) for arm in self.arms]
        (xx, _), (xy, yy) = symmetric(self.spread((self.rows[0].T, self.rows[1].T)))
        self.mass = array([[yy, -xy], [-xy, xx]]) * (1 / (xx * yy - xy * xy))

    def spread(self, impulses: Pair) -> Array:
        """Return how it parts under these impulses, against the hull and on the leg."""
        hull, leg = self.rows
        return hull * HULL.mobility @ impulses[0] + leg * LEG.mobility @ impulses[1]

    def part(self, velocities: Pair) -> Array:
        return self.rows[1] @ velocities[1] - self.rows[0] @ velocities[0]

    def push(self, pair: Pair, pull: Array) -> Pair:
        hull, leg = self.rows
        return pair[0] - pull @ (hull * HULL.mobility), pair[1] + pull @ (leg * LEG.mobility)


def _find_spin(pair: Pair) -> Number:
    return pair[1][2] - pair[0][2]


def _twist(pair: Pair, torque: Number) -> Pair:
    return pair[0] - _TURN * HULL.mobility * torque, pair[1] + _TURN * LEG.mobility * torque
