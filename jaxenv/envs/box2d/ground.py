"""What Box2D remembers between a body and the ground, and how that follows the body.

A body can reach only the two edges beside the vertex that is nearest to it. Each has a slot.
"""

from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Flag, Number, maximum, minimum, negate, where
from jaxenv.envs.box2d.bodies import SKIN, Shape, place
from jaxenv.envs.box2d.manifolds import Manifold
from jaxenv.physics.algebra import Array, array

# The numbers of a packed slot, and the places of two of them.
SLOT_SIZE, AGE, COUNT = 8, 0, 1
_PADDING, _OUTWARD = SKIN + 0.1, array([-1.0, -1.0, 1.0, 1.0])


class Slot(NamedTuple):
    """A body's contact with one edge.

    Attributes:
        age: How often the body's box has been checked since it met the edge's. Box2D takes the
            newest contact first, and its rounds depend on the order.
        count: The points at which they touch.
        ids: Those of the points.
        impulses: Their last ones, as in a `Contact`.
    """

    age: Number
    count: Number
    ids: Array
    impulses: Array

    def pack(self) -> Array:
        return array([self.age, self.count, *self.ids, *self.impulses.ravel()])

    @classmethod
    def unpack(cls, numbers: Array) -> "Slot":
        return cls(numbers[AGE], numbers[COUNT], numbers[2:4], numbers[4:].reshape(2, 2))

    def refresh(self, manifold: Manifold) -> "Slot":
        """Return it with new points. Each that was there before keeps its impulses."""
        columns = []
        for id in manifold.ids:
            kept = array([0.0, 0.0])
            for old in 1, 0:
                is_same = (self.count > old + 0.5) & (abs(self.ids[old] - id) < 0.5)
                kept = where(is_same, self.impulses[:, old], kept)
            columns.append(kept)
        return Slot(self.age, manifold.count, manifold.ids, array(columns).T)


def list_edges(vertices: Array) -> Array:
    return array([vertices[:2], vertices[1:]])


def put_first(takes_right: Flag, pair: Array) -> Array:
    """Return the left slot's part and the right one's, swapped or not. Doing it twice undoes it."""
    return where(takes_right, pair[::-1], pair)


def is_right_newer(ages: Array) -> Flag:
    return ages[1] <= ages[0]


def latch(flag: Number, before: Number, after: Number) -> Number:
    """Gymnasium's flag is set by any contact that begins, and cleared by any that ends."""
    was, is_now = before > 0.5, after > 0.5
    return where(is_now & negate(was), 1.0, where(was & negate(is_now), 0.0, flag))


def may_reach(shape: Shape, poses: Array, edge: Array, distance: float) -> Flag:
    """Return false if a body stays further than this above an edge, all the way between poses."""
    (left, right), reach = edge, max(np.linalg.norm(shape.corners.astype(float), axis=1))
    slope = (right[1] - left[1]) / (right[0] - left[0])
    corners = _list_corners(shape, poses)
    heights = corners[:, 1] - left[1] - (corners[:, 0] - left[0]) * slope
    # A corner's arc bulges from its chord, and on a slope a height is more than a distance.
    turn = poses[-1][2] - poses[0][2]
    distance += turn * turn * (reach / 8)
    low, high = _bound(corners[:, :1])
    is_over = (high + distance >= left[0]) & (low - distance <= right[0])
    return is_over & (_bound(heights[:, None])[0] <= distance * (1 + abs(slope)))


def make_box(shape: Shape, poses: Array) -> Array:
    """Return the lowest x and y and then the highest that a body may soon reach, after a move."""
    ahead = (place(-shape.centre, poses[-1]) - place(-shape.centre, poses[0])) * 2
    stretch = _bound(array([ahead, [0.0, 0.0]]))
    return _bound(_list_corners(shape, poses)) + _OUTWARD * _PADDING + stretch


def follow(
    shape: Shape, poses: Array, vertices: Array, box: Array, ages: Array
) -> tuple[Array, Array]:
    """Return a body's box, which stays until it is outgrown, and its slots' ages after a move."""
    swept = _bound(_list_corners(shape, poses)) + _OUTWARD * SKIN
    fits = _is_ordered(box[:2], swept[:2]) & _is_ordered(swept[2:], box[2:])
    box = where(fits, box, make_box(shape, poses))
    others = (_bound(edge) + _OUTWARD * _PADDING for edge in list_edges(vertices))
    meet = (_is_ordered(box[:2], each[2:]) & _is_ordered(each[:2], box[2:]) for each in others)
    return box, array([where(meets, age + 1, 0.0) for meets, age in zip(meet, ages, strict=True)])


def _list_corners(shape: Shape, poses: Array) -> Array:
    return np.concatenate([place(shape.corners, pose) for pose in poses])


def _bound(points: Array) -> Array:
    folds = (np.frompyfunc(each, 2, 1).reduce(points) for each in (minimum, maximum))
    return np.concatenate(list(folds))


def _is_ordered(low: Array, high: Array) -> Flag:
    return (low[0] <= high[0]) & (low[1] <= high[1])
