"""The lengths that actuators, springs and limits act on: those of joints and of tendons."""

import itertools
from typing import NamedTuple

from jaxenv.compiler.graph import Number, is_zero
from jaxenv.physics.algebra import move_wrench, norm, normalise, pure_force
from jaxenv.physics.equations import Row
from jaxenv.physics.kinematics import Frames


class Length(NamedTuple):
    """A length, and in `row` how it grows with each degree of freedom."""

    value: Number
    row: Row

    def times(self, factor: Number) -> "Length":
        return _add_up([Length(self.value * factor, {i: x * factor for i, x in self.row.items()})])


def measure_joint(frames: Frames, joint: int) -> Length:
    """Return the position of a hinge or a slide."""
    model = frames.tree.model
    return Length(frames.qpos[model.jnt_qposadr[joint]], {int(model.jnt_dofadr[joint]): 1.0})


def measure_tendon(frames: Frames, tendon: int) -> Length:
    """A fixed tendon is a weighted sum of joints, and a spatial one runs from site to site."""
    model = frames.tree.model
    wraps = slice(first := model.tendon_adr[tendon], first + model.tendon_num[tendon])
    objects = model.wrap_objid[wraps]
    if model.wrap_type[first] == "site":
        return _add_up([_measure_span(frames, *sites) for sites in itertools.pairwise(objects)])
    weighted = zip(objects, model.wrap_prm[wraps], strict=True)
    return _add_up([measure_joint(frames, joint).times(weight) for joint, weight in weighted])


def _measure_span(frames: Frames, *sites: int) -> Length:
    tree = frames.tree
    (first, near), (second, far) = (frames.offset("site", site) for site in sites)
    base = tree.links[first].base
    span = frames.origin(second, base) + far.position - frames.origin(first, base) - near.position
    pull = pure_force(normalise(span, [1.0, 0.0, 0.0]))
    shared = frozenset(tree.chain(first)) & frozenset(tree.chain(second))
    row = frames.project(first, move_wrench(-pull, near.position), shared)
    return Length(norm(span), row | frames.project(second, move_wrench(pull, far.position), shared))


def _add_up(parts: list[Length]) -> Length:
    row: Row = {}
    for dof, slope in itertools.chain(*(part.row.items() for part in parts)):
        row[dof] = row.get(dof, 0.0) + slope
    slopes = {dof: slope for dof, slope in row.items() if not is_zero(slope)}
    return Length(sum(part.value for part in parts), slopes)
