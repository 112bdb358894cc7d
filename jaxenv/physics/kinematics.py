"""Where each link is, and how it moves, given the joints' coordinates and their rates."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxenv.ops import sin_cos
from jaxenv.physics.algebra import ZERO, Number, Vector, reused
from jaxenv.physics.model import Hinge, Model, Point, Slide


class Frame(NamedTuple):
    """A link's origin and the direction of its x axis, and the `arm` from its parent's origin."""

    origin: Vector = Vector()
    heading: Vector = Vector(1.0)
    angle: Number = ZERO
    arm: Vector = Vector()

    def offset(self, point: Point) -> Vector:
        """Return the vector from the origin to one of the link's own points."""
        return Vector.fixed(point).turned(self.heading)

    def place(self, point: Point) -> Vector:
        return self.origin + self.offset(point)


class Motion(NamedTuple):
    """How fast a link turns anticlockwise, and how fast its origin moves."""

    spin: Number = ZERO
    linear: Vector = Vector()

    def at(self, offset: Vector) -> Vector:
        return self.linear + offset.left * self.spin


def frames(model: Model, qpos: Sequence[Number]) -> list[Frame]:
    placed: list[Frame] = []
    for index, (link, parent) in enumerate(zip(model.links, model.parents, strict=True)):
        above = Frame() if parent is None else placed[parent]
        arm, angle, heading = above.offset(link.at), above.angle, above.heading
        for j, joint in zip(model.joints_of(index), link.joints, strict=True):
            moved = qpos[j] - (joint.rest or ZERO)
            if isinstance(joint, Slide):
                arm += Vector.fixed(joint.axis) * moved
            elif isinstance(joint, Hinge):
                angle += joint.sense * moved
                sin, cos = reused(sin_cos(angle))
                heading = Vector(cos, sin)
        origin = above.origin + arm
        placed.append(Frame(Vector(origin.x, reused(origin.y)), heading, angle, arm))
    return placed


def motions(model: Model, placed: Sequence[Frame], rates: Sequence[Number]) -> list[Motion]:
    """Return each link's Jacobian times `rates`: its velocity, if they are the joints'."""
    moving: list[Motion] = []
    for index, (frame, parent) in enumerate(zip(placed, model.parents, strict=True)):
        above = Motion() if parent is None else moving[parent]
        spin, linear = above.spin, above.at(frame.arm)
        for j in model.joints_of(index):
            own = joint_motion(model, j)
            spin, linear = spin + own.spin * rates[j], linear + own.linear * rates[j]
        moving.append(Motion(spin, linear if parent is None else reused(linear)))
    return moving


def joint_motion(model: Model, index: int) -> Motion:
    """Return how a joint's own link moves when that joint alone moves, at a rate of 1."""
    joint = model.joints[index]
    if isinstance(joint, Slide):
        return Motion(linear=Vector.fixed(joint.axis))
    assert isinstance(joint, Hinge)
    return Motion(spin=joint.sense)


def jacobian(model: Model, placed: Sequence[Frame], link: int, point: Vector) -> dict[int, Motion]:
    """Return, by joint, how a point of the world that is fixed to `link` moves with that joint."""
    columns = {}
    for j in model.joints_moving(link):
        own = joint_motion(model, j)
        columns[j] = Motion(own.spin, own.at(point - placed[model.owners[j]].origin))
    return columns


def centripetal(model: Model, placed: Sequence[Frame], moving: Sequence[Motion]) -> list[Vector]:
    """Return the acceleration that each link's origin has while no joint accelerates."""
    found: list[Vector] = []
    for frame, parent in zip(placed, model.parents, strict=True):
        if parent is None:
            found.append(Vector())
        else:
            spin = moving[parent].spin
            found.append(reused(found[parent] - frame.arm * (spin * spin)))
    return found
