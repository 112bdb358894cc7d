"""One round of the solver for a body on one edge, in its velocity or in its pose."""

import numpy as np

from jaxenv.compiler.graph import Number, clip, maximum, where
from jaxenv.envs.box2d.bodies import SKIN, SLOP, Shape, lever, to_the_right
from jaxenv.envs.box2d.manifolds import Manifold
from jaxenv.physics.algebra import Array, array, symmetric, zeros

# Past this condition number, two points are taken as one.
_WORST_CONDITION = 1000
_MOST_CORRECTION = 0.2


class Contact:
    """A manifold's points, midway between the surfaces. One that is absent moves nothing.

    Its impulses have a row for the normals and one for friction, with a column for each point.
    """

    def __init__(self, shape: Shape, manifold: Manifold, pose: Array) -> None:
        rows = []
        for index in range(2):
            normal, point, gap = manifold.measure(index, pose)
            arm = point - normal * where(manifold.on_body > 0.5, -gap / 2, gap / 2) - pose[:2]
            rows.append([lever(arm, normal), lever(arm, to_the_right(normal))])
        normals, tangents = array(rows).swapaxes(0, 1)
        (first, _), (shared, second) = symmetric(normals * shape.mobility @ normals.T)
        determinant = first * second - shared * shared
        are_two = (manifold.count > 1.5) & (first * first < _WORST_CONDITION * determinant)
        exist = array([where(manifold.count > 0.5, 1.0, 0.0), where(are_two, 1.0, 0.0)])

        self.friction, self.are_two = shape.friction, are_two
        self.rows = array([normals, tangents])
        self.yields = self.rows * shape.mobility * exist[:, None]
        self.masses = exist / ((self.rows * self.yields).sum(axis=2) + (1 - exist))
        self.matrix = array([[first, shared], [shared, second]])
        scale = 1 / where(are_two, determinant, 1.0)
        self.inverse = array([[second, -shared], [-shared, first]]) * scale

    def apply(self, velocity: Array, impulses: Array) -> Array:
        return velocity + impulses.ravel() @ self.yields.reshape(4, 3)

    def solve(self, velocity: Array, impulses: Array) -> tuple[Array, Array]:
        """Make one round: friction at each point, and then the normals together."""
        pushes, grips = impulses[0], impulses[1].copy()
        for index, (push, grip) in enumerate(impulses.T):
            wanted = grip - self.masses[1, index] * (self.rows[1, index] @ velocity)
            grips[index] = clip(wanted, -self.friction * push, self.friction * push)
            velocity = velocity + self.yields[1, index] * (grips[index] - grip)
        speeds = self.rows[0] @ velocity
        alone = maximum(pushes[0] - self.masses[0, 0] * speeds[0], 0.0)
        found = where(self.are_two, self._share(pushes, speeds), array([alone, pushes[1]]))
        grips[1] = where(self.are_two, grips[1], impulses[1, 1])
        return velocity + (found - pushes) @ self.yields[0], array([found, grips])

    def _share(self, pushes: Array, speeds: Array) -> Array:
        """Return the first pushes that are consistent: of both points, of either, or of neither."""
        free, shared = speeds - self.matrix @ pushes, self.matrix[0, 1]
        both, (first, second) = -(self.inverse @ free), -self.masses[0] * free
        cases = [
            (both, both),
            ([first, 0.0], [first, shared * first + free[1]]),
            ([0.0, second], [second, shared * second + free[0]]),
            (zeros(2), free),
        ]
        for found, (one, other) in reversed(cases):
            pushes = where((one >= 0) & (other >= 0), array(found), pushes)
        return pushes


def push_out(shape: Shape, manifold: Manifold, pose: Array, rate: float) -> Array:
    """Make one round, point by point. Return the new pose, and then how deep it was at most."""
    deepest: Number = 0.0
    for index in range(2):
        normal, point, gap = manifold.measure(index, pose)
        exists, row = manifold.count > index + 0.5, lever(point - pose[:2], normal)
        depth, motion = where(exists, 2 * SKIN - gap, 0.0), row * shape.mobility
        correction = clip(rate * (depth - SLOP), 0.0, _MOST_CORRECTION)
        pose = pose + motion * (correction / where(exists, row @ motion, 1.0))
        deepest = maximum(deepest, depth)
    return np.append(pose, deepest)
