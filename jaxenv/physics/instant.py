"""A model at one instant: its accelerations under one guess, and whether that guess was right."""

import numpy as np

from jaxenv.compiler.graph import Flag, Number, add_if, any_of, only_if
from jaxenv.physics import dynamics, forces
from jaxenv.physics.algebra import Array, zeros
from jaxenv.physics.collisions import list_pairs
from jaxenv.physics.constraints import make_constraints
from jaxenv.physics.contacts import Contact, find_touches
from jaxenv.physics.kinematics import Frames
from jaxenv.physics.search import Search
from jaxenv.physics.tree import Tree


class Instant:
    """What MuJoCo's `mj_forward` finds. The lists have an entry for each link.

    Attributes:
        accelerations: The part that is due to `qacc`.
        drifts: The rest, and the acceleration upward that would do what gravity does.
    """

    def __init__(self, tree: Tree, qpos: Array, qvel: Array, controls: Array) -> None:
        self.tree, self.model, self.qpos, self.qvel = tree, tree.model, qpos, qvel
        self.frames = frames = Frames(tree, qpos)
        self.velocities = frames.motions(qvel)
        self.inertias = dynamics.compute_inertias(frames)
        gravity = self.model.opt.gravity * float(self.model.enables("gravity"))
        lift = np.concatenate([zeros(3), -gravity])
        self.drifts = [drift + lift for drift in frames.drifts(self.velocities, qvel)]
        self.actuators = forces.compute_actuators(frames, qvel, controls)
        self.actuation = forces.compute_actuation(tree, self.actuators)

    def count_contacts(self) -> Number:
        count: Number = 0.0
        for pair in list_pairs(self.tree):
            for _, is_touching in find_touches(self.frames, pair):
                count = add_if(is_touching, count, 1.0)
        return count

    def solve(self, search: Search) -> None:
        """Find the constraints and `qacc`, and check the guess."""
        tree, frames, weights = self.tree, self.frames, dynamics.Weights(self.tree)
        self.constraints = list(make_constraints(frames, weights, search, self.qvel))
        self.contacts = [
            Contact(frames, self.velocities, weights, search, pair, touch, is_touching)
            for pair in list_pairs(tree)
            for touch, is_touching in find_touches(frames, pair)
            if is_touching is not False
        ]
        self.qacc = self._assemble().solve()
        self.accelerations = frames.motions(self.qacc)
        search.begin_checks(self.qacc)
        for constraint in self.constraints:
            constraint.check(search, self.qacc)
        for contact in self.contacts:
            contact.check(search, self.accelerations)

    def settle(self, search: Search, keeps: Flag) -> Flag:
        """Return whether `qacc` is exact. Unless it `keeps` them, contacts forget how they sank."""
        unsettled: Number = search.wrong
        for contact in self.contacts:
            moved = contact.settle(search, self.accelerations, keeps)
            unsettled = add_if(contact.guess.exists, unsettled, moved)
        return unsettled < 0.5

    @property
    def is_doubtful(self) -> Flag:
        """Whether MuJoCo may find other contacts here. No other guess would help."""
        return any_of(only_if(x.guess.exists, x.touch.is_doubtful) for x in self.contacts)

    def _assemble(self) -> dynamics.System:
        inertias, wrenches = list(self.inertias), forces.compute_drag(self.frames, self.velocities)
        for link, state in enumerate(zip(inertias, self.velocities, self.drifts, strict=True)):
            wrenches[link] = wrenches[link] - dynamics.compute_needed_wrench(*state)
        for contact in self.contacts:
            if contact.is_on_the_world:
                contact.add_to_link(inertias, wrenches)
        passive = forces.compute_springs_and_dampers(self.frames, self.qvel)
        system = dynamics.System(self.frames, inertias, wrenches, self.actuation + passive)
        for each in *self.constraints, *(x for x in self.contacts if not x.is_on_the_world):
            each.add_to(system)
        return system
