"""Where a body meets one edge of the ground: at no point, at one, or at two."""

from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Flag, Number, minimum, negate, sqrt, where
from jaxenv.envs.box2d.bodies import SKIN, Shape, axes_of, choose_least, place, to_the_right
from jaxenv.physics.algebra import Array, array

# A point's id is a feature of the edge and one of the polygon, and which of the two is a side.
POLYGON_FEATURE, EDGE_IS_SIDE = 8, 64
# The polygon's side must be clearly the better one, so that a body at rest does not waver.
_SHARE, _LEAD = 0.98, 0.001


class Manifold(NamedTuple):
    """A side of one shape, and up to two points of the other. Each is in its own shape's frame.

    Attributes:
        count: How many of the `points` there are.
        on_body: 1 if the side is the body's, and 0 if it is the edge.
        anchor: A point of that side.
        ids: Those by which the points inherit impulses.
    """

    count: Number
    on_body: Number
    normal: Array
    anchor: Array
    points: Array
    ids: Array

    def pack(self) -> Array:
        return np.concatenate([np.ravel(array(part)) for part in self])

    @classmethod
    def unpack(cls, numbers: Array) -> "Manifold":
        (count, on_body), normal, anchor, points, ids = np.split(numbers, [2, 4, 6, 10])
        return cls(count, on_body, normal, anchor, points.reshape(2, 2), ids)

    def measure(self, index: int, pose: Array) -> tuple[Array, Array, Number]:
        """Return the normal out of the ground, a point's place, and its gap from the side."""
        on_body, point = self.on_body > 0.5, self.points[index]
        normal = where(on_body, self.normal @ axes_of(pose), self.normal)
        moved = place(where(on_body, self.anchor, point), pose)
        anchor, point = where(on_body, moved, self.anchor), where(on_body, point, moved)
        return where(on_body, -normal, normal), point, (point - anchor) @ normal


class Gaps:
    """How far a polygon is from an edge, along the edge's normal and along its own best one.

    An edge is its left end and its right one. It has two sides, and knows no neighbours.
    """

    def __init__(self, shape: Shape, pose: Array, edge: Array) -> None:
        self.corners, self.normals = place(shape.corners, pose), shape.normals @ axes_of(pose)
        along = edge[1] - edge[0]
        down = to_the_right(along) * (1 / sqrt(along @ along))
        self.is_below = (pose[:2] - edge[0]) @ down >= 0
        self.normal = where(self.is_below, down, -down)
        self.of_edge, _ = choose_least((self.corners - edge[0]) @ self.normal, self.corners)

        beyond = [((end - self.corners) * self.normals).sum(axis=1) for end in edge]
        gaps = array([minimum(*both) for both in zip(*beyond, strict=True)])
        self.sides = _list_sides(shape, self.corners, self.normals)
        least, self.best_side = choose_least(-gaps, self.sides)
        self.of_polygon = -least


def collide(shape: Shape, pose: Array, edge: Array) -> Manifold:
    """Clip the side of one shape to the ends of the other's, and keep the points that are near."""
    gaps = Gaps(shape, pose, edge)
    on_body = gaps.of_polygon > _SHARE * gaps.of_edge + _LEAD
    _, facing = choose_least(gaps.normals @ gaps.normal, gaps.sides)
    side = where(on_body, gaps.best_side, facing)
    side_ends, (side_normal, own_normal, own_corner) = (
        side[:6].reshape(2, 3),
        side[6:].reshape(3, 2),
    )

    # Each end is a place and its feature's number. Box2D gives both of an edge's that of the side.
    edge_ends = array([[*edge[0], 0.0], [*edge[1], 1.0]])
    reference = where(on_body, side_ends, where(gaps.is_below, edge_ends, edge_ends[::-1]))
    incident = where(on_body, array([[*end, side_ends[0, 2]] for end in edge]), side_ends)
    normal = where(on_body, side_normal, gaps.normal)

    ends = array([[*end, 0.0, where(on_body, 0.0, 1.0)] for end in incident])
    is_met = (gaps.of_edge <= 2 * SKIN) & (gaps.of_polygon <= 2 * SKIN)
    for bound, outward in zip(reference, (1.0, -1.0), strict=True):
        ends, are_two = _clip(ends, bound, to_the_right(normal) * outward)
        is_met &= are_two

    are_near = [is_met & ((end[:2] - reference[0, :2]) @ normal <= 2 * SKIN) for end in ends]
    ends = where(are_near[0], ends, ends[::-1])
    points = where(on_body, ends[:, :2], (ends[:, :2] - pose[:2]) @ axes_of(pose).T)
    ids = [
        where(
            on_body,
            second + POLYGON_FEATURE * first + EDGE_IS_SIDE * (1 - is_side),
            first + POLYGON_FEATURE * second + EDGE_IS_SIDE * is_side,
        )
        for second, first, is_side in ends[:, 2:]
    ]
    return Manifold(
        sum(where(is_near, 1.0, 0.0) for is_near in are_near),
        where(on_body, 1.0, 0.0),
        where(on_body, own_normal, normal),
        where(on_body, own_corner, reference[0, :2]),
        points,
        array(ids),
    )


def _list_sides(shape: Shape, corners: Array, normals: Array) -> Array:
    """Return for each side its numbered ends, its normal, and that and its corner in the body."""
    ends = np.column_stack([corners, array(np.arange(len(corners), dtype=float))])
    return np.hstack([ends, np.roll(ends, -1, axis=0), normals, shape.normals, shape.corners])


def _clip(ends: Array, bound: Array, outward: Array) -> tuple[Array, Flag]:
    """Cut off what lies past a bound. The end that is left comes first, and the new one second."""
    first, second = (ends[:, :2] - bound[:2]) @ outward
    crosses, is_first_out = first * second < 0, first > 0
    share = first / where(crosses, first - second, 1.0)
    cut = array([*ends[0, :2] + (ends[1, :2] - ends[0, :2]) * share, ends[0, 2], bound[2], 0.0])
    clipped = array([where(is_first_out, ends[1], ends[0]), cut])
    return where(crosses, clipped, ends), crosses | negate(is_first_out | (second > 0))
