"""Box2D's guard against tunnelling: it takes a body back to its time of impact, and on from there.

It treats each body alone, without its joints. Times are shares of what is left of the timestep.
"""

import enum
from typing import Any

import numpy as np

from jaxenv.compiler.graph import Flag, Graph, Number, clip, maximum, negate, sqrt, where
from jaxenv.compiler.routines import Stages
from jaxenv.envs.box2d import ground
from jaxenv.envs.box2d.bodies import (
    SLOP,
    TIMESTEP,
    VELOCITY_ROUNDS,
    Shape,
    axes_of,
    choose_least,
    limit_velocity,
    place,
)
from jaxenv.envs.box2d.contacts import Contact, push_out
from jaxenv.envs.box2d.ground import AGE, COUNT, Slot
from jaxenv.envs.box2d.manifolds import Gaps, Manifold, collide
from jaxenv.physics.algebra import Array, array, zeros

# An impact is where the bare shapes are this near, within this tolerance.
_TARGET, _TOLERANCE = SLOP, SLOP / 4
_MOST_AXES, _MOST_CORNERS, _MOST_ROOT_STEPS, _MOST_IMPACTS = 20, 16, 50, 9
_PUSHING_RATE, _DEEPEST_WHEN_SOLVED, _PUSHING_ROUNDS = 0.75, 1.5 * SLOP, 20
_NEVER = 1 - 10 * float(np.finfo(np.float32).eps)
# Enough for every impact that two edges allow, with all their rounds.
MOST_PASSES = 4096


class Stage(enum.IntEnum):
    """The first five find the time of impact with each edge. The next four deal with the first."""

    BEGIN, AXIS, CORNER, ROOT, FOUND, HIT, PUSH, BRAKE, MOVE, DONE = range(10)


def resolve_impacts(
    shape: Shape,
    graph: Graph,
    sweep: Array,
    velocity: Array,
    vertices: Array,
    slots: Array,
    box: Array,
    flag: Number,
) -> tuple[list[Any], Flag]:
    """Return the pose, velocity, slots, box and flag of a body that swept between two poses."""
    edges = ground.list_edges(vertices)
    left, right = (ground.may_reach(shape, sweep, edge, _TARGET + _TOLERANCE) for edge in edges)
    stages = Stages(graph, where(left | right, Stage.BEGIN, Stage.DONE))
    body = _Body(shape, stages, vertices, sweep, velocity, slots, box, flag)
    body.define_impact(_Search(shape, stages, edges, body).times)
    stages.close()

    passes = graph.variable(1.0)
    graph.update(passes, passes + 1)
    outputs = [body.sweep[1], body.velocity, body.slots, body.box, body.flag]
    return outputs, stages.is_at(Stage.DONE) | (passes >= MOST_PASSES)


class _Body:
    """The variables of a body, and the stages in which it meets the ground.

    Attributes:
        left: The share of the timestep that its `sweep` takes.
        impacts: How many each slot has had.
    """

    def __init__(self, shape: Shape, stages: Stages, vertices: Array, *state: Any) -> None:
        self.shape, self.stages, self.vertices = shape, stages, vertices
        variable = stages.graph.variable
        self.sweep, self.velocity, self.slots, self.box, self.flag = map(variable, state)
        self.left, self.impacts, self.rounds = variable(1.0), variable(zeros(2)), variable(0.0)

    def pose_at(self, time: Number) -> Array:
        return self.sweep[0] * (1 - time) + self.sweep[1] * time

    def define_impact(self, times: Array) -> None:
        manifolds = self._define_hit(times)
        self._define_push(manifolds)
        self._define_brake(manifolds)
        self._define_move()

    def _define_move(self) -> None:
        seconds = self.left * TIMESTEP
        velocity = limit_velocity(self.velocity, seconds)
        sweep = array([self.sweep[0], self.sweep[0] + velocity * seconds])
        box, ages = ground.follow(self.shape, sweep, self.vertices, self.box, self.slots[:, AGE])
        assign = self.stages.define(Stage.MOVE, then=Stage.BEGIN)
        assign(self.velocity, velocity)
        assign(self.sweep[1], sweep[1])
        assign(self.box, box)
        assign(self.slots[:, AGE], ages)

    def _define_hit(self, times: Array) -> list[Manifold]:
        """Go back to the earlier impact and refresh both contacts, that of the impact first."""
        is_right_newer = ground.is_right_newer(self.slots[:, AGE])
        takes_right = where(is_right_newer, times[1] <= times[0], times[1] < times[0])
        time = where(takes_right, times[1], times[0])
        pose, edges = self.pose_at(time), ground.list_edges(self.vertices)
        found = [collide(self.shape, pose, edge) for edge in ground.put_first(takes_right, edges)]
        before = ground.put_first(takes_right, self.slots)
        slots, flag = zeros(*before.shape), self.flag
        for index, (slot, manifold) in enumerate(zip(map(Slot.unpack, before), found, strict=True)):
            slots[index] = slot.refresh(manifold).pack()
            flag = ground.latch(flag, slot.count, manifold.count)
        # If that edge turns out not to be touched, Box2D gives up on it and leaves the other be.
        is_real = found[0].count > 0.5
        slots[1] = where(is_real, slots[1], before[1])
        flag = where(is_real, flag, ground.latch(self.flag, before[0, COUNT], 0.0))
        spent = array([where(is_real, 1.0, _MOST_IMPACTS), 0.0])

        packed = array([each.pack() for each in found])
        manifolds = self.stages.graph.variable(zeros(*packed.shape))
        assign = self.stages.define(Stage.HIT, then=where(is_real, Stage.PUSH, Stage.BEGIN))
        assign(self.sweep[0], where(is_real, pose, self.sweep[0]))
        assign(self.left, where(is_real, self.left * (1 - time), self.left))
        assign(self.slots, ground.put_first(takes_right, slots))
        assign(self.impacts, self.impacts + ground.put_first(takes_right, spent))
        assign(self.flag, flag)
        assign(manifolds, packed)
        assign(self.rounds, 1.0)
        return list(map(Manifold.unpack, manifolds))

    def _define_push(self, manifolds: list[Manifold]) -> None:
        pose, is_solved = self.sweep[0], True
        for manifold in manifolds:
            pose, (depth,) = np.split(push_out(self.shape, manifold, pose, _PUSHING_RATE), [3])
            is_solved &= depth <= _DEEPEST_WHEN_SOLVED
        is_over = is_solved | (self.rounds >= _PUSHING_ROUNDS)
        assign = self.stages.define(Stage.PUSH, then=where(is_over, Stage.BRAKE, Stage.PUSH))
        assign(self.sweep[0], pose)
        assign(self.rounds, where(is_over, 1.0, self.rounds + 1))

    def _define_brake(self, manifolds: list[Manifold]) -> None:
        """The rounds begin with no impulses, and keep none. They end once nothing changes."""
        kept = self.stages.graph.variable(zeros(2, 2, 2))
        velocity, impulses = self.velocity, where(self.rounds > 1.5, kept, 0.0)
        for index, manifold in enumerate(manifolds):
            contact = Contact(self.shape, manifold, self.sweep[0])
            velocity, impulses[index] = contact.solve(velocity, impulses[index])
        noise = 2 * self.stages.graph.epsilon * sum(abs(impulses).ravel())
        is_still = (self.rounds > 1.5) & (sum(abs(impulses - kept).ravel()) <= noise)
        is_over = is_still | (self.rounds >= VELOCITY_ROUNDS)
        assign = self.stages.define(Stage.BRAKE, then=where(is_over, Stage.MOVE, Stage.BRAKE))
        assign(self.velocity, velocity)
        assign(kept, impulses)
        assign(self.rounds, self.rounds + 1)


class _Search:
    """The stages that find the `times` of impact, with the left edge and then with the right one.

    The body is known to be clear until `early`. There the nearest features give an axis. The corner
    that is deepest along it at `late` is followed back to where it comes near, and so on until
    none is deeper.

    Attributes:
        axis: From the edge to the body. It `turns` with the body if it is that of one of its sides.
        points: A corner in the body's frame, and an end of the edge.
        bracket: A time before the root and one after it, each with its gap.
        counts: Those of axes, of corners along this axis, and of steps toward this root.
    """

    def __init__(self, shape: Shape, stages: Stages, edges: Array, body: _Body) -> None:
        self.shape, self.stages, self.edges, self.body = shape, stages, edges, body
        variable = stages.graph.variable
        self.times, self.axis, self.counts = (variable(zeros(size)) for size in (2, 2, 3))
        self.points, self.bracket = variable(zeros(2, 2)), variable(zeros(2, 2))
        self.is_right, self.turns, self.early, self.late = variable(zeros(4))
        self.edge = where(self.is_right > 0.5, edges[1], edges[0])
        self._define_ends()
        self._define_axis()
        self._define_corner()
        self._define_root()

    def _define_ends(self) -> None:
        """A search ends with its result in `early`, which is 1 if there is no impact."""
        left, right = (
            ground.may_reach(self.shape, self.body.sweep, edge, _TARGET + _TOLERANCE)
            & (impacts < _MOST_IMPACTS)
            for edge, impacts in zip(self.edges, self.body.impacts, strict=True)
        )
        assign = self.stages.define(Stage.BEGIN, then=where(left | right, Stage.AXIS, Stage.DONE))
        assign(self.is_right, where(left, 0.0, 1.0))
        assign(self.times, [1.0, where(right, 0.0, 1.0)])  # 0 marks it as yet to be searched.
        assign(self.early, 0.0)
        assign(self.counts, 0.0)

        is_right = self.is_right > 0.5
        times = where(is_right, array([self.times[0], self.early]), array([self.early, 1.0]))
        first, second = (1 - self.body.left * (1 - time) <= _NEVER for time in times)
        then = where(first | second, Stage.HIT, Stage.DONE)
        goes_right = negate(is_right) & (self.times[1] < 0.5)
        assign = self.stages.define(Stage.FOUND, then=where(goes_right, Stage.AXIS, then))
        assign(self.is_right, 1.0)
        assign(self.times, times)
        assign(self.early, 0.0)
        assign(self.counts, 0.0)

    def _define_axis(self) -> None:
        pose = self.body.pose_at(self.early)
        gaps = Gaps(self.shape, pose, self.edge)
        square, axis, turns = _find_nearest(self.shape, gaps, self.edge)
        is_hopeless = (maximum(gaps.of_edge, gaps.of_polygon) <= 0) | (self.counts[0] >= _MOST_AXES)
        is_near = square < (_TARGET + _TOLERANCE) ** 2
        then = where(is_hopeless | is_near, Stage.FOUND, Stage.CORNER)
        assign = self.stages.define(Stage.AXIS, then)
        assign(self.early, where(is_hopeless, 1.0, self.early))
        assign(self.axis, axis)
        assign(self.turns, turns)
        assign(self.late, 1.0)
        assign(self.counts[:2], [self.counts[0] + 1, 0.0])

    def _define_corner(self) -> None:
        pose = self.body.pose_at(self.late)
        axis = self._turn_axis(pose)
        _, corner = choose_least(self.shape.corners @ (axes_of(pose) @ axis), self.shape.corners)
        points = array([corner, choose_least(-(self.edge @ axis), self.edge)[1]])
        before, after = (self._measure(points, time) for time in (self.early, self.late))

        is_clear, is_reached = after > _TARGET + _TOLERANCE, after > _TARGET - _TOLERANCE
        is_missed, is_there = before < _TARGET - _TOLERANCE, before <= _TARGET + _TOLERANCE
        then = where(is_reached, Stage.AXIS, where(is_there, Stage.FOUND, Stage.ROOT))
        early = where(is_reached, self.late, where(is_missed, 1.0, self.early))
        assign = self.stages.define(Stage.CORNER, then=where(is_clear, Stage.FOUND, then))
        assign(self.early, where(is_clear, 1.0, early))
        assign(self.points, points)
        assign(self.bracket, [[self.early, before], [self.late, after]])
        assign(self.counts[1:], [self.counts[1] + 1, 0.0])

    def _define_root(self) -> None:
        """Bisection and the secant take turns."""
        (start, before), (end, after) = self.bracket
        steps, is_secant = self.counts[2] + 1, self.stages.graph.variable(0.0)
        takes_secant = (steps > 1.5) & (is_secant > 0.5)
        secant = (_TARGET - before) / where(takes_secant, after - before, 1.0)
        time = start + (end - start) * where(takes_secant, secant, 0.5)
        gap = self._measure(self.points, time)

        is_root, found = abs(gap - _TARGET) < _TOLERANCE, array([time, gap])
        then = where(self.counts[1] >= _MOST_CORNERS, Stage.AXIS, Stage.CORNER)
        is_over = is_root | (steps >= _MOST_ROOT_STEPS)
        assign = self.stages.define(Stage.ROOT, then=where(is_over, then, Stage.ROOT))
        assign(self.late, where(is_root, time, self.late))
        assign(self.bracket[0], where(gap > _TARGET, found, self.bracket[0]))
        assign(self.bracket[1], where(gap > _TARGET, self.bracket[1], found))
        assign(self.counts[2], steps)
        assign(is_secant, where(takes_secant, 0.0, 1.0))

    def _turn_axis(self, pose: Array) -> Array:
        return where(self.turns > 0.5, self.axis @ axes_of(pose), self.axis)

    def _measure(self, points: Array, time: Number) -> Number:
        pose = self.body.pose_at(time)
        return (place(points[0], pose) - points[1]) @ self._turn_axis(pose)


def _find_nearest(shape: Shape, gaps: Gaps, edge: Array) -> tuple[Number, Array, Number]:
    """Return the squared distance of shapes that are apart, its axis, and 1 if that is a side's."""
    squares, axes, along = [], [], edge[1] - edge[0]
    for corner in gaps.corners:
        share = (corner - edge[0]) @ along / (along @ along)
        apart = corner - edge[0] - along * clip(share, 0.0, 1.0)
        squares.append(apart @ apart)
        axes.append([*where((share > 0) & (share < 1), gaps.normal, apart), 0.0])
    sides = np.roll(gaps.corners, -1, axis=0) - gaps.corners
    for corner, side, normal, own in zip(
        gaps.corners, sides, gaps.normals, shape.normals, strict=True
    ):
        for end in edge:
            share, gap = (end - corner) @ side, (end - corner) @ normal
            is_facing = (share > 0) & (share < side @ side) & (gap > 0)
            squares.append(where(is_facing, gap * gap, squares[0]))
            axes.append([*-own, 1.0])
    square, (*axis, turns) = choose_least(array(squares), array(axes))
    length = sqrt(maximum(axis[0] ** 2 + axis[1] ** 2, _TOLERANCE**2))
    return square, array(axis) * (1 / length), turns
