"""MuJoCo's integrators, written as stages that each need one acceleration.

A phase is the positions and then the velocities, in one array. After `advance`, an integrator's
`qacc` is what MuJoCo leaves in that field, which under RK4 is the mean over the timestep.
"""

import itertools

import numpy as np

from jaxenv.compiler.graph import Flag, Graph, is_zero, sin_cos, where
from jaxenv.physics import algebra, dynamics, forces
from jaxenv.physics.algebra import Array, array, cross, zeros
from jaxenv.physics.equations import Factors, dot, solve_dense
from jaxenv.physics.instant import Instant
from jaxenv.physics.tree import Tree

IMPLICIT_FLUID = 'density or viscosity with integrator="implicitfast"'


class Euler:
    """Semi-implicit Euler, with damping taken at the end of the timestep.

    Plain "euler" does that for the joints' damping, and "implicitfast" for tendons and servos too,
    and for the gyroscopic force on a free body that carries no other joint.
    """

    STAGES = 1
    is_first: Flag = True
    is_last: Flag = True

    def __init__(self, graph: Graph, tree: Tree, start: Array) -> None:
        self.graph, self.tree, self.now = graph, tree, graph.variable(start)

    def advance(self, instant: Instant, moves_on: Flag, restarts: Flag, rest: Array) -> Array:
        """Set the next pass's variables, and return the phase at the end of this timestep."""
        qpos, qvel = np.split(self.now, [self.tree.model.nq])
        dt, self.qacc = self.tree.model.opt.timestep, instant.qacc
        qvel = qvel + (instant.qacc - self._compute_braking(instant)) * dt
        ended = np.concatenate([_move(self.tree, qpos, qvel * dt), qvel])
        self.graph.update(self.now, where(restarts, rest, where(moves_on, ended, self.now)))
        return ended

    def _compute_braking(self, instant: Instant) -> Array:
        """With B for the damping, the acceleration is (M + dt B)^-1 M a, which is a less this."""
        model, dt = self.tree.model, self.tree.model.opt.timestep
        matrix = dynamics.compute_mass_matrix(instant.frames, instant.inertias)
        force = zeros(model.nv)
        for row, damping in self._list_dampers(instant):
            for i in row:
                # Of a "simple" body's mass matrix, MuJoCo keeps only the diagonal.
                is_simple = model.body_simple[model.jnt_bodyid[model.dof_jntid[i]]]
                kept = {i: row[i]} if is_simple else row
                force[i] += dt * damping * row[i] * dot(kept, instant.qacc)
                for j, slope in kept.items():
                    matrix.add(i, j, dt * damping * row[i] * slope)
        braking = Factors(matrix).solve(force)
        for index, link in enumerate(self.tree.links):
            is_alone = link.kind == "free" and all(x.parent != index for x in self.tree.links)
            if is_alone and model.opt.integrator == "implicitfast":
                dofs, slopes = list(link.dofs), _differentiate_gyroscopic_force(instant, index) * dt
                right = force[dofs] + slopes @ instant.qacc[dofs]
                braking[dofs] = solve_dense(matrix.take(dofs) + slopes, right)
        return braking

    def _list_dampers(self, instant: Instant) -> list[forces.Damper]:
        model = self.tree.model
        if model.opt.integrator == "euler":
            dampers = forces.list_dampers(instant.frames, of_tendons=False)
            return dampers if model.enables("eulerdamp") else []
        if not is_zero([model.opt.density, model.opt.viscosity]):
            raise ValueError(f"jaxenv's engine cannot run {IMPLICIT_FLUID}")
        dampers = forces.list_dampers(instant.frames)
        dampers += forces.list_servos(self.tree, instant.actuators, instant.actuation)
        # MuJoCo leaves out those that would couple one branch of the tree to another.
        return [each for each in dampers if self.tree.are_in_line(each.row)]


class RungeKutta:
    """The classical method of fourth order, with Munthe-Kaas's (1998) correction for rotations.

    Attributes:
        begun: Where this timestep began.
        trial: The move from there to where the next acceleration is needed.
        gained: The weighted sum of the rates so far, times the timestep.
    """

    STAGES = 4

    def __init__(self, graph: Graph, tree: Tree, start: Array) -> None:
        self.graph, self.tree, self.begun = graph, tree, graph.variable(start)
        self.trial, self.gained = (graph.variable(zeros(2 * tree.model.nv)) for _ in range(2))
        self.stage = graph.variable(0.0)
        self.is_first, self.is_last = self.stage < 0.5, self.stage > 2.5
        self.now = self._move_on(self.trial)

    def advance(self, instant: Instant, moves_on: Flag, restarts: Flag, rest: Array) -> Array:
        dt, rate = self.tree.model.opt.timestep, np.concatenate([instant.qvel, instant.qacc])
        for link in (each for each in self.tree.links if each.kind == "free"):
            spin = list(link.dofs[3:])
            rate[spin] = _rate_of_rotation_vector(self.trial[spin], rate[spin])
        gained = self.gained + rate * where(self.is_first | self.is_last, dt / 6, dt / 3)
        trial, ended = rate * where(self.stage > 1.5, dt, dt / 2), self._move_on(gained)
        self.qacc = gained[self.tree.model.nv :] / dt

        ends = moves_on & self.is_last
        self.graph.update(self.begun, where(restarts, rest, where(ends, ended, self.begun)))
        for old, new in (self.trial, trial), (self.gained, gained), (self.stage, self.stage + 1):
            self.graph.update(old, where(restarts | ends, 0.0, where(moves_on, new, old)))
        return ended

    def _move_on(self, change: Array) -> Array:
        qpos, qvel = np.split(self.begun, [self.tree.model.nq])
        moved, gain = np.split(change, 2)
        return np.concatenate([_move(self.tree, qpos, moved), qvel + gain])


INTEGRATORS: dict[str, type[Euler | RungeKutta]] = {
    "euler": Euler,
    "implicitfast": Euler,
    "rk4": RungeKutta,
}


def _move(tree: Tree, qpos: Array, change: Array) -> Array:
    """Return positions after a change, which has a number for each degree of freedom."""
    parts = []
    for link in tree.links[1:]:
        own = change[list(link.dofs)]
        parts.append(qpos[link.qpos : link.qpos + len(own[:3])] + own[:3])
        if link.kind == "free":
            turned = algebra.unit_quaternion(qpos[link.qpos + 3 : link.qpos + 7])
            parts.append(algebra.multiply_quaternions(turned, algebra.quaternion_of(own[3:])))
    return array(list(itertools.chain(*parts)))


def _rate_of_rotation_vector(rotation: Array, spin: Array) -> Array:
    angle, square, turning = algebra.norm(rotation), rotation @ rotation, cross(rotation, spin)
    is_small = angle < 0.1
    sin, cos = sin_cos(half := where(is_small, 1.0, angle / 2))
    series = 1 / 12 + square * (1 / 720 + square * (1 / 30240 + square / 1209600))
    factor = where(is_small, series, (1 - half * cos / sin) / (4 * half * half))
    return spin + turning / 2 + cross(rotation, turning) * factor


def _differentiate_gyroscopic_force(instant: Instant, link: int) -> Array:
    """Return how the force that keeps a lone free link turning changes with each of its rates."""
    axes = array([instant.frames.axes[dof] for dof in instant.tree.links[link].dofs]).T
    inertia, spin = instant.inertias[link][:, :3], instant.velocities[link][:3]
    halves = np.split(inertia, 2)
    slopes = [cross(spin, half @ axes[:3]) - cross(half @ spin, axes[:3]) for half in halves]
    return axes.T @ np.concatenate(slopes)
