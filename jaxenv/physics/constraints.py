"""MuJoCo's soft constraints: joint limits, and contacts with a pyramid of friction.

Each row `J` of a constraint wants the acceleration `J a` to reach a target. A row that falls short
is pressed, and pushes back in proportion to the shortfall and to its stiffness. So once it is
known which rows are pressed, the equations of motion are linear.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.ops import clipped
from jaxenv.physics import collisions
from jaxenv.physics.algebra import Equations, Number, Vector, reused, total
from jaxenv.physics.dynamics import Load
from jaxenv.physics.kinematics import Frame, Motion, jacobian
from jaxenv.physics.model import Model, Softness
from jaxenv.physics.parameters import Parameters, Weights

_IMPEDANCE_RANGE = 1e-4, 0.9999


class Stop(NamedTuple):
    """One row, by joint: a joint's limit, or a contact between links. Apart, its stiffness is 0."""

    row: dict[int, Number]
    target: Number
    stiffness: Number

    def excess(self, qacc: Sequence[Number]) -> Number:
        return total(slope * qacc[j] for j, slope in self.row.items()) - self.target

    def add_to(self, system: Equations, pressed: jax.Array) -> None:
        stiffness = jnp.where(pressed, self.stiffness, 0)
        for i, slope in self.row.items():
            system.right[i] += stiffness * slope * self.target
            for j in (j for j in self.row if j <= i):
                system.add(i, j, stiffness * slope * self.row[j])


class Foothold(NamedTuple):
    """A point of a link on the floor. Its three rows are (friction, 1), (-friction, 1) and (0, 1).

    The last stands for the pyramid's two edges that lean out of the plane, so it counts twice.
    """

    link: int
    offset: Vector
    friction: Number
    target: Vector
    stiffness: Number

    def excesses(self, accelerations: Sequence[Motion]) -> list[Number]:
        excess = accelerations[self.link].at(self.offset) - self.target
        return [excess.y + self.friction * excess.x, excess.y - self.friction * excess.x, excess.y]

    def load(self, pressed: Iterator[jax.Array]) -> Load:
        """Return the pressed rows as an inertia and a force, about the link's origin."""
        ahead, behind, across = (jnp.where(next(pressed), self.stiffness, 0) for _ in range(3))
        xx, xy = self.friction**2 * (ahead + behind), self.friction * (ahead - behind)
        yy = ahead + behind + 2 * across
        force = Load(xx=xx, xy=xy, yy=yy).resistance(self.target)
        return Load(xx=xx, xy=xy, yy=yy, force=force).moved_by(self.offset)


def limits(
    model: Model, weights: Weights, qpos: Sequence[Number], qvel: Sequence[Number]
) -> list[Stop]:
    """Return a row for the nearer limit of each joint that has limits."""
    stops = []
    for j, joint in enumerate(model.joints):
        if joint.limits:
            low, high = joint.limits
            is_low = qpos[j] < (low + high) / 2
            gap = jnp.where(is_low, qpos[j] - low, high - qpos[j]) - joint.margin
            side = jnp.where(is_low, 1, -jnp.ones_like(gap))
            spring = _Spring.at(gap, model.limit_softness, model.timestep, weights.joints[j])
            stops.append(Stop({j: side}, reused(spring.target(side * qvel[j])), spring.stiffness))
    return stops


def self_contacts(
    model: Model, weights: Weights, placed: Sequence[Frame], qvel: Sequence[Number]
) -> list[Stop]:
    if not (model.contacts and model.contacts.with_itself):
        return []
    stops = []
    for first, second in model.unjoined_pairs:
        weight = weights.links[first] + weights.links[second]
        for one, other in itertools.product(*(model.links[i].capsules for i in (first, second))):
            gap, offset, normal = collisions.between(placed[first], one, placed[second], other)
            point = reused(placed[second].origin + offset)
            away, towards = (jacobian(model, placed, link, point) for link in (second, first))
            row = {j: normal.dot(away[j].linear) for j in away if j not in towards}
            row |= {j: -normal.dot(towards[j].linear) for j in towards if j not in away}
            row, gap = reused(row), gap - model.contacts.margin
            spring = _Spring.at(gap, model.contacts.softness, model.timestep, weight)
            target = spring.target(total(slope * qvel[j] for j, slope in row.items()))
            stops.append(Stop(row, reused(target), spring.stiffness))
    return stops


def footholds(
    model: Model,
    given: Parameters,
    weights: Weights,
    placed: Sequence[Frame],
    moving: Sequence[Motion],
) -> list[Foothold]:
    if not model.contacts:
        return []
    found = []
    for index, link in enumerate(model.links):
        friction, weight = given.frictions[index], weights.edges[index]
        for capsule in link.capsules:
            for end in capsule.start, capsule.end:
                gap, offset, _ = collisions.with_floor(placed[index], end, capsule.radius)
                gap -= model.contacts.margin
                spring = _Spring.at(gap, model.contacts.softness, model.timestep, weight)
                velocity = moving[index].at(offset)
                target = Vector(-spring.damping * velocity.x, reused(spring.target(velocity.y)))
                found.append(Foothold(index, offset, friction, target, spring.stiffness))
    return found


class _Spring(NamedTuple):
    """The critically damped spring that a row imitates, and how hard the row insists on it."""

    push: Number
    damping: float
    stiffness: Number

    @classmethod
    def at(cls, gap: Number, softness: Softness, timestep: float, weight: Number) -> "_Spring":
        least, most = (min(max(d, _IMPEDANCE_RANGE[0]), _IMPEDANCE_RANGE[1]) for d in softness[:2])
        impedance: Number = least
        if most != least:
            x = clipped(gap * (-1 / softness.width), 0, 1)
            impedance += (most - least) * jnp.where(x < 0.5, 2 * x * x, 1 - 2 * (1 - x) * (1 - x))
        time = most * max(softness.time_constant, 2 * timestep)
        stiffness = jnp.where(gap < 0, impedance / ((1 - impedance) * weight), 0)
        return cls(-(time**-2) * impedance * gap, 2 / time, reused(stiffness))

    def target(self, speed: Number) -> Number:
        return self.push - self.damping * speed
