"""MuJoCo's soft constraints on joints and tendons: their limits, and their dry friction.

Each row `J` of a constraint wants the acceleration `J a` to reach a target. A row that falls short
is active, and pushes back in proportion to the shortfall and to its stiffness. So once it is
known which rows are active, the equations of motion are linear.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Number, clip, is_zero, maximum, negate, where
from jaxenv.physics.algebra import MINVAL, Array, array
from jaxenv.physics.dynamics import System, Weights
from jaxenv.physics.equations import Row, dot
from jaxenv.physics.kinematics import Frames
from jaxenv.physics.model import Model
from jaxenv.physics.search import Search
from jaxenv.physics.tendons import measure_joint, measure_tendon

_IMPEDANCE_RANGE = 1e-4, 0.9999


class Softness(NamedTuple):
    """The damped spring that a row imitates, and its impedance: how hard it insists on that.

    The impedance rises from `least` to `most` over a depth of `width`. At 1 it would be rigid.
    """

    spring: float
    damping: float
    least: float
    most: float
    width: float
    midpoint: float
    power: int

    @classmethod
    def of(cls, model: Model, solref: Array, solimp: Array) -> "Softness":
        least, most, midpoint = (clip(solimp[k], *_IMPEDANCE_RANGE) for k in (0, 1, 3))
        time = most * max(solref[0], 2 * model.opt.timestep * model.enables("refsafe"))
        shape = least, most, solimp[2], midpoint, max(1, round(solimp[4]))
        return cls(1 / max(MINVAL, (time * solref[1]) ** 2), 2 / max(MINVAL, time), *shape)

    def impedance(self, depth: Number) -> Number:
        if self.width <= MINVAL:
            return (self.least + self.most) / 2
        x, middle, power = clip(depth / self.width, 0, 1), self.midpoint, self.power
        rise = x**power / middle ** (power - 1), 1 - (1 - x) ** power / (1 - middle) ** (power - 1)
        return self.least + (self.most - self.least) * where(x <= middle, *rise)


def compute_stiffness(impedance: Number, weight: Number) -> Number:
    return impedance / maximum((1 - impedance) * weight, MINVAL * impedance)


class Limit:
    """The nearer end of a joint's or a tendon's range."""

    def __init__(
        self,
        search: Search,
        row: Row,
        state: tuple[Number, Number],
        bounds: tuple[Number, Number],
        softness: Softness,
        weight: Number,
    ) -> None:
        (length, speed), (low, high) = state, bounds
        is_low = length < (low + high) / 2
        depth, self.side = where(is_low, low - length, length - high), where(is_low, 1.0, -1.0)
        impedance = softness.impedance(depth)
        self.row, self.stiffness = row, compute_stiffness(impedance, weight)
        self.target = softness.spring * impedance * depth - softness.damping * self.side * speed
        self.guess = search.guess(depth > 0, [True])

    def add_to(self, system: System) -> None:
        stiffness = where(self.guess.active[0], self.stiffness, 0.0)
        force = array([stiffness * self.side * self.target])
        system.add_rows(self.guess.exists, [self.row], array([[stiffness]]), force)

    def check(self, search: Search, qacc: Array) -> None:
        search.correct(self.guess, [search.is_active(self.guess.active[0], self._excess(qacc))])

    def force(self, qacc: Array) -> Number:
        is_pushing = self.guess.exists & self.guess.active[0]
        return where(is_pushing, -self.side * self.stiffness * self._excess(qacc), 0.0)

    def _excess(self, qacc: Array) -> Number:
        return self.side * dot(self.row, qacc) - self.target


class DryFriction:
    """A row that sticks while that takes less force than `most`, and else slips one way."""

    def __init__(
        self,
        search: Search,
        row: Row,
        speed: Number,
        most: Number,
        softness: Softness,
        weight: Number,
    ) -> None:
        self.row, self.most, self.target = row, most, -softness.damping * speed
        self.stiffness = compute_stiffness(softness.impedance(0.0), weight)
        wanted = self.stiffness * self.target
        # Whether it pushes forward with all that it has, and whether backward.
        self.guess = search.guess(most > 0, [wanted > most, wanted < -most])

    def add_to(self, system: System) -> None:
        stiffness, force = self._linearise()
        system.add_rows(self.guess.exists, [self.row], array([[stiffness]]), array([force]))

    def check(self, search: Search, qacc: Array) -> None:
        """It sticks before it turns round, or the search could swing from side to side for ever."""
        forward, backward = self.guess.active
        excess, reach = dot(self.row, qacc) - self.target, self.most / self.stiffness
        verdicts = [
            search.is_active(forward, reach + excess) & negate(backward),
            search.is_active(backward, reach - excess) & negate(forward),
        ]
        search.correct(self.guess, verdicts)

    def force(self, qacc: Array) -> Number:
        stiffness, force = self._linearise()
        return where(self.guess.exists, force - stiffness * dot(self.row, qacc), 0.0)

    def _linearise(self) -> tuple[Number, Number]:
        forward, backward = self.guess.active
        slipping = where(forward, self.most, -self.most)
        stiffness = where(forward | backward, 0.0, self.stiffness)
        return stiffness, where(forward | backward, slipping, self.stiffness * self.target)


def make_constraints(
    frames: Frames, weights: Weights, search: Search, qvel: Array
) -> Iterator[Limit | DryFriction]:
    model = frames.tree.model
    if model.enables("constraint", "frictionloss"):
        for dof, most in enumerate(model.dof_frictionloss):
            if not is_zero(most):
                softness = Softness.of(model, model.dof_solref[dof], model.dof_solimp[dof])
                yield DryFriction(
                    search, {dof: 1.0}, qvel[dof], most, softness, weights.of_dof(dof)
                )
    if not model.enables("constraint", "limit"):
        return
    for kind, suffix in ("jnt", ""), ("tendon", "_lim"):
        names = "limited", "range", "margin", f"solref{suffix}", f"solimp{suffix}"
        limited, ranges, margins, solrefs, solimps = (model.fields[f"{kind}_{x}"] for x in names)
        for index in np.flatnonzero(limited).tolist():
            if kind == "jnt":
                length, row = measure_joint(frames, index)
                weight = weights.of_dof(*row)
            else:
                length, row = measure_tendon(frames, index)
                weight = weights.of_row(measure_tendon(weights.frames, index).row)
            bounds = ranges[index, 0] + margins[index], ranges[index, 1] - margins[index]
            softness = Softness.of(model, solrefs[index], solimps[index])
            yield Limit(search, row, (length, dot(row, qvel)), bounds, softness, weight)
