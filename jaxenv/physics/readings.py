"""The fields of MuJoCo's data that a task may read, from one instant."""

import functools
from collections.abc import Iterator

import numpy as np

from jaxenv.compiler.graph import Flag, Number, add_if, is_zero, maximum, sin_cos, where
from jaxenv.physics import algebra
from jaxenv.physics.algebra import MINVAL, Array, Pose, array, move_motion, move_wrench, zeros
from jaxenv.physics.contacts import Contact
from jaxenv.physics.equations import dot
from jaxenv.physics.instant import Instant
from jaxenv.physics.tendons import measure_tendon
from jaxenv.physics.tree import WORLD, Mass

NAMES = (
    *("xpos", "xquat", "xmat", "xipos", "ximat", "xanchor", "xaxis"),
    *("geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
    *("subtree_com", "subtree_linvel", "cinert", "cvel", "cfrc_ext", "ten_length", "ten_velocity"),
    *("actuator_length", "actuator_velocity", "actuator_force"),
    *("qacc", "qfrc_actuator", "qfrc_constraint", "sensordata"),
)
_POSES = {
    "body": ("nbody", "xpos", "xmat"),
    "inertia": ("nbody", "xipos", "ximat"),
    "geom": ("ngeom", "geom_xpos", "geom_xmat"),
    "site": ("nsite", "site_xpos", "site_xmat"),
}


class Readings:
    """Each of the `NAMES` but "sensordata", with MuJoCo's meaning. A matrix is 3 by 3."""

    def __init__(self, instant: Instant) -> None:
        self.instant, self.frames = instant, instant.frames
        self.tree, self.model = instant.tree, instant.model
        self.subtree_centre = functools.cache(self._find_subtree_centre)

    def __getitem__(self, name: str) -> Array:
        for kind, (count, *names) in _POSES.items():
            if name in names:
                part, poses = names.index(name), range(self.model.fields[count])
                found = [self.frames.pose(kind, index)[part] for index in poses]
                return array(found).reshape(-1, *[3] * (part + 1))
        if name.startswith("actuator_"):
            return array([getattr(each, name[9:]) for each in self.instant.actuators])
        return array(getattr(self, name))

    @functools.cached_property
    def xquat(self) -> list[Array]:
        model, qpos, found = self.model, self.instant.qpos, [array([1.0, 0.0, 0.0, 0.0])]
        for body in range(1, model.nbody):
            turn = algebra.multiply_quaternions(
                found[model.body_parentid[body]], algebra.unit_quaternion(model.body_quat[body])
            )
            for joint in np.flatnonzero(model.jnt_bodyid == body):
                at = model.jnt_qposadr[joint]
                if model.jnt_type[joint] == "free":
                    turn = algebra.unit_quaternion(qpos[at + 3 : at + 7])
                elif model.jnt_type[joint] == "hinge":
                    sin, cos = sin_cos((qpos[at] - model.qpos0[at]) / 2)
                    turn = algebra.multiply_quaternions(
                        turn, array([cos, *model.jnt_axis[joint] * sin])
                    )
            found.append(turn)
        return found

    @property
    def xanchor(self) -> list[Array]:
        anchors = []
        for index, link in enumerate(self.tree.links[1:], 1):
            origin = self.frames.origin(index)
            if link.kind == "slide":  # It is where the body was before it slid.
                parent = Pose(self.frames.origin(link.parent), self.frames.rotations[link.parent])
                origin = parent.place(link.rest.place(self.model.jnt_pos[index - 1]))
            anchors.append(origin)
        return anchors

    @property
    def xaxis(self) -> list[Array]:
        pairs = zip(self.tree.links[1:], self.frames.rotations[1:], strict=True)
        return [link.axis if link.kind == "free" else axes @ link.axis for link, axes in pairs]

    @property
    def subtree_com(self) -> list[Array]:
        return [self.subtree_centre(body, WORLD) for body in range(self.model.nbody)]

    @functools.cached_property
    def subtree_linvel(self) -> list[Array]:
        model, velocities = self.model, []
        for body in range(model.nbody):
            link, (centre, _) = self.frames.offset("inertia", body)
            velocities.append(move_motion(self.instant.velocities[link], centre)[3:])
        return [self._average(body, velocities, zeros(3)) for body in range(model.nbody)]

    @property
    def cinert(self) -> list[list[Number]]:
        model, rows = self.model, [[0.0] * 10]
        for body in range(1, model.nbody):
            base, centre = self._find_reference(body)
            position, axes = self.frames.pose("inertia", body, base)
            pose = Pose(position - centre, axes)
            mass, moment, inertia = Mass.of(model.body_mass[body], model.body_inertia[body], pose)
            rows.append([*inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], *moment, mass])
        return rows

    @property
    def cvel(self) -> list[Array]:
        rows = []
        for body, link in enumerate(self.tree.body_links):
            base, centre = self._find_reference(body)
            offset = centre - self.frames.origin(link, base)
            rows.append(move_motion(self.instant.velocities[link], offset))
        return rows

    @property
    def cfrc_ext(self) -> list[Array]:
        rows = [zeros(6) for _ in range(self.model.nbody)]
        for contact, exists, side, force in self.list_contact_forces():
            body, link = contact.pair.bodies[side], contact.pair.links[side]
            if body != WORLD:
                base, centre = self._find_reference(body)
                offset = self.frames.origin(link, base) - centre + contact.offsets[side]
                rows[body] = add_if(
                    exists, rows[body], move_wrench(algebra.pure_force(force), offset)
                )
        return rows

    @property
    def ten_length(self) -> list[Number]:
        return [measure_tendon(self.frames, each).value for each in range(self.model.ntendon)]

    @property
    def ten_velocity(self) -> list[Number]:
        rows = (measure_tendon(self.frames, each).row for each in range(self.model.ntendon))
        return [dot(row, self.instant.qvel) for row in rows]

    @property
    def qacc(self) -> Array:
        return self.instant.qacc

    @property
    def qfrc_actuator(self) -> Array:
        return self.instant.actuation

    @property
    def qfrc_constraint(self) -> Array:
        forces = zeros(self.model.nv)
        for constraint in self.instant.constraints:
            for dof, slope in constraint.row.items():
                forces[dof] += slope * constraint.force(self.instant.qacc)
        for contact, exists, side, force in self.list_contact_forces():
            wrench = move_wrench(algebra.pure_force(force), contact.offsets[side])
            for dof, share in self.frames.project(contact.pair.links[side], wrench).items():
                forces[dof] = add_if(exists, forces[dof], share)
        return forces

    def list_contact_forces(self) -> Iterator[tuple[Contact, Flag, int, Array]]:
        """Yield each contact, whether it exists, and each of its sides with the force on that."""
        for contact in self.instant.contacts:
            force = contact.force(self.instant.accelerations) @ contact.frame
            yield contact, contact.guess.exists, 0, -force
            yield contact, contact.guess.exists, 1, force

    def locate_contact(self, contact: Contact, base: int) -> Array:
        """Return the vector to a contact's point from the origin of a base."""
        return self.frames.origin(contact.pair.base, base) + contact.touch.point

    def _find_reference(self, body: int) -> tuple[int, Array]:
        """Return a base, and from there the centre of mass of the whole tree that a body is in."""
        root = self.model.body_rootid[body]
        base = self.tree.links[self.tree.body_links[root]].base
        return base, self.subtree_centre(root, base)

    def _find_subtree_centre(self, body: int, base: int) -> Array:
        centres = [self.frames.pose("inertia", each, base)[0] for each in range(self.model.nbody)]
        return self._average(body, centres, centres[body])

    def _average(self, root: int, vectors: list[Array], if_massless: Array) -> Array:
        """Return the mean of one vector for each body, over the masses of a subtree."""
        masses, bodies = self.model.body_mass, self.tree.list_subtree(root)
        mass = sum(masses[bodies])
        if is_zero(mass):
            return if_massless
        mean = sum(vectors[body] * masses[body] for body in bodies) * (1 / maximum(mass, MINVAL))
        return where(mass < MINVAL, if_massless, mean)
