"""The two routines that move the three bodies together: first their velocities, then their poses.

Arrays have a row for each body, and under that one for each of its two slots.
"""

from typing import Any

import numpy as np

from jaxenv.compiler.graph import Flag, Graph, add_if, where
from jaxenv.compiler.routines import replace_if
from jaxenv.envs.box2d import ground
from jaxenv.envs.box2d.bodies import (
    POSITION_ROUNDS,
    SHAPES,
    SKIN,
    SLOP,
    TIMESTEP,
    VELOCITY_ROUNDS,
    Shape,
    limit_velocity,
)
from jaxenv.envs.box2d.contacts import Contact, push_out
from jaxenv.envs.box2d.ground import AGE, COUNT, Slot
from jaxenv.envs.box2d.joints import SIDES, Joint
from jaxenv.envs.box2d.manifolds import Manifold, collide
from jaxenv.physics.algebra import Array, array, zeros

_PUSHING_RATE, _DEEPEST_WHEN_SOLVED = 0.2, 3 * SLOP
# Box2D begins from the body that was made last.
_LEGS = 2, 1


def solve_velocities(
    graph: Graph,
    poses: Array,
    velocities: Array,
    joint_impulses: Array,
    vertices: Array,
    slots: Array,
    flags: Array,
) -> tuple[list[Any], Flag]:
    """Find the contacts, and make the rounds from the last timestep's impulses.

    Return the new velocities, joints' impulses, slots and flags.
    """
    joints = {leg: Joint(SIDES[leg - 1], (poses[0], poses[leg])) for leg in _LEGS}
    touches = [_Touches(*each) for each in zip(SHAPES, poses, vertices, slots, strict=True)]
    start, inherited = velocities.copy(), joint_impulses.copy()
    for body, touch in enumerate(touches):
        for contact, slot in zip(touch.contacts, touch.slots, strict=True):
            pushed = contact.apply(zeros(3), slot.impulses)
            start[body] = add_if(slot.count > 0.5, start[body], pushed)
    for leg, joint in joints.items():
        inherited[leg - 1] = joint.inherit(joint_impulses[leg - 1])
        start[0], start[leg] = joint.apply((start[0], start[leg]), inherited[leg - 1])

    kept = array([[slot.impulses for slot in touch.slots] for touch in touches])
    variables = [graph.variable(each) for each in (start, inherited, kept)]
    now, of_joints, of_contacts = (each.copy() for each in variables)
    for leg, joint in joints.items():
        (now[0], now[leg]), of_joints[leg - 1] = joint.solve_velocities(
            (now[0], now[leg]), of_joints[leg - 1]
        )
    for body, touch in enumerate(touches):
        for index, (contact, slot) in enumerate(zip(touch.contacts, touch.slots, strict=True)):
            velocity, impulses = contact.solve(now[body], of_contacts[body, index])
            now[body] = replace_if(slot.count > 0.5, now[body], velocity)
            of_contacts[body, index] = replace_if(
                slot.count > 0.5, of_contacts[body, index], impulses
            )
    for variable, value in zip(variables, (now, of_joints, of_contacts), strict=True):
        graph.update(variable, value)

    return [
        [limit_velocity(velocity, TIMESTEP) for velocity in now],
        of_joints,
        [touch.store(impulses) for touch, impulses in zip(touches, of_contacts, strict=True)],
        [touch.latch(flag) for touch, flag in zip(touches, flags, strict=True)],
    ], _is_last(graph, VELOCITY_ROUNDS)


def solve_poses(
    graph: Graph, poses: Array, velocities: Array, vertices: Array, slots: Array, boxes: Array
) -> tuple[list[Any], Flag]:
    """Move the bodies, and make rounds until one finds little to correct.

    Return the new poses, boxes and slots, and 1 if there was such a round.
    """
    joints = {leg: Joint(SIDES[leg - 1], (poses[0], poses[leg])) for leg in _LEGS}
    variables = graph.variable(poses + velocities * TIMESTEP)
    now, is_solved = variables.copy(), True
    for body, shape in enumerate(SHAPES):
        for manifold in _Touches(shape, poses[body], vertices[body], slots[body]).manifolds:
            pushed = push_out(shape, manifold, now[body], _PUSHING_RATE)
            *now[body], depth = replace_if(manifold.count > 0.5, np.append(now[body], 0.0), pushed)
            is_solved &= depth <= _DEEPEST_WHEN_SOLVED
    for leg, joint in joints.items():
        (now[0], now[leg]), is_closed = joint.solve_poses((now[0], now[leg]))
        is_solved &= is_closed
    graph.update(variables, now)

    boxes, slots = boxes.copy(), slots.copy()
    for body, shape in enumerate(SHAPES):
        move, ages = array([poses[body], now[body]]), slots[body, :, AGE]
        boxes[body], slots[body, :, AGE] = ground.follow(
            shape, move, vertices[body], boxes[body], ages
        )
    outputs = [now, boxes, slots, where(is_solved, 1.0, 0.0)]
    return outputs, is_solved | _is_last(graph, POSITION_ROUNDS)


class _Touches:
    """A body's two contacts as a timestep begins, in the order in which they are solved.

    One that does not touch comes last, where it is likely to be skipped in all of a vector's lanes.
    """

    def __init__(self, shape: Shape, pose: Array, vertices: Array, slots: Array) -> None:
        found = array([_collide_if_near(shape, pose, edge) for edge in ground.list_edges(vertices)])
        counts = [Manifold.unpack(each).count for each in found]
        left, right = (count > 0.5 for count in counts)
        self.is_right_newer = ground.is_right_newer(slots[:, AGE])
        self.takes_right = where(left, right & self.is_right_newer, right)
        self.counts = array([slots[:, COUNT], counts]).T

        self.manifolds = list(map(Manifold.unpack, ground.put_first(self.takes_right, found)))
        before = map(Slot.unpack, ground.put_first(self.takes_right, slots))
        self.slots = [slot.refresh(new) for slot, new in zip(before, self.manifolds, strict=True)]
        self.contacts = [Contact(shape, manifold, pose) for manifold in self.manifolds]

    def store(self, impulses: Array) -> Array:
        """Return the left slot and the right one, with the impulses that the rounds came to."""
        pairs = zip(self.slots, impulses, strict=True)
        slots = array([slot._replace(impulses=own).pack() for slot, own in pairs])
        return ground.put_first(self.takes_right, slots)

    def latch(self, flag: Any) -> Any:
        for before, after in ground.put_first(self.is_right_newer, self.counts):
            flag = ground.latch(flag, before, after)
        return flag


def _collide_if_near(shape: Shape, pose: Array, edge: Array) -> Array:
    # A gap is along one axis, so from a corner the shapes may touch while further apart than that.
    found = collide(shape, pose, edge).pack()
    return add_if(ground.may_reach(shape, pose[None], edge, 4 * SKIN), zeros(len(found)), found)


def _is_last(graph: Graph, rounds: int) -> Flag:
    count = graph.variable(1.0)
    graph.update(count, count + 1)
    return count >= rounds
