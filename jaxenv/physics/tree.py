"""A model as a tree of links: one for the world, and one for each joint.

A body with no joint is part of its parent's link. Of a body's several joints, all but the last have
links with no mass. A link's origin is its joint's anchor.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Number
from jaxenv.physics.algebra import Array, Pose, identity, snap, symmetric, zeros
from jaxenv.physics.model import Model

WORLD = 0


class Link(NamedTuple):
    """A link and its joint, whose numbers start at `qpos` among the positions.

    Attributes:
        rest: Its pose in its parent's frame, while the joint is as in `qpos0`.
        base: The link from whose origin nearby points are measured. It follows a body that
            travels, so far from the world's origin float32 keeps its digits.
    """

    kind: str
    parent: int
    rest: Pose
    axis: Array
    qpos: int
    dofs: range
    base: int


class Mass(NamedTuple):
    """A mass, its centre times that mass, and its rotational inertia about the frame's origin."""

    total: Number
    moment: Array
    inertia: Array

    @classmethod
    def of(cls, mass: Number, moments: Array, pose: Pose) -> "Mass":
        """Return that of a body whose centre and principal axes have this pose."""
        centre, axes = pose
        beside = identity() * (centre @ centre) - np.outer(centre, centre)
        return cls(mass, centre * mass, symmetric(axes * moments @ axes.T + beside * mass))


class Tree:
    """`body_links` has the link of each body, and `body_poses` its pose in that link's frame."""

    def __init__(self, model: Model) -> None:
        self.model, unmoved = model, Pose(zeros(3), identity())
        self.links = [Link("world", WORLD, unmoved, zeros(3), 0, range(0), WORLD)]
        self.body_links, self.body_poses = [WORLD], [unmoved]
        for body in range(1, model.nbody):
            parent = model.body_parentid[body]
            link = self.body_links[parent]
            pose = self.body_poses[parent].compose(
                Pose.of(model.body_pos[body], model.body_quat[body])
            )
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
                anchor = model.jnt_pos[joint] if model.jnt_type[joint] == "hinge" else zeros(3)
                self._add_link(joint, link, pose.compose(Pose(anchor, identity())))
                link, pose = len(self.links) - 1, Pose(-anchor, identity())
            self.body_links.append(link)
            self.body_poses.append(pose)

    def chain(self, link: int) -> Iterator[int]:
        """Yield this link and those that carry it, but for the world."""
        while link != WORLD:
            yield link
            link = self.links[link].parent

    def list_subtree(self, root: int) -> list[int]:
        """Return a body and all the bodies that it carries."""
        bodies = [root]
        for body in range(root + 1, self.model.nbody):
            if self.model.body_parentid[body] in bodies:
                bodies.append(body)
        return bodies

    def are_in_line(self, dofs: Iterable[int]) -> bool:
        """Return whether the last of these degrees of freedom is carried by all the others."""
        links = {self.model.dof_jntid[dof] + 1 for dof in dofs}
        return links <= set(self.chain(max(links, default=WORLD)))

    def locate(self, kind: str, index: int) -> tuple[int, Pose]:
        """Return the link of a "geom", "site" or "inertia", and its pose in that link's frame."""
        model = self.model
        if kind == "inertia":
            body, pose = index, Pose.of(model.body_ipos[index], model.body_iquat[index])
        else:
            body, *place = (model.fields[f"{kind}_{x}"][index] for x in ("bodyid", "pos", "quat"))
            pose = Pose.of(*place)
        return self.body_links[body], self.body_poses[body].compose(pose)

    @functools.cached_property
    def masses(self) -> list[Mass]:
        """That of each link, in its own frame."""
        masses = [Mass(0.0, zeros(3), zeros(3, 3)) for _ in self.links]
        for body in range(1, self.model.nbody):
            link, pose = self.locate("inertia", body)
            own = Mass.of(self.model.body_mass[body], self.model.body_inertia[body], pose)
            masses[link] = Mass(*(a + b for a, b in zip(masses[link], own, strict=True)))
        return masses

    def _add_link(self, joint: int, parent: int, rest: Pose) -> None:
        model, own = self.model, len(self.links)
        kind, dof = str(model.jnt_type[joint]), int(model.jnt_dofadr[joint])
        only_slides_so_far = all(self.links[each].kind == "slide" for each in self.chain(parent))
        base = own if only_slides_so_far else self.links[parent].base
        dofs = range(dof, dof + (6 if kind == "free" else 1))
        axis = snap(model.jnt_axis[joint])
        self.links.append(Link(kind, parent, rest, axis, model.jnt_qposadr[joint], dofs, base))
