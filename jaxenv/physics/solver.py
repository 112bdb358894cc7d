"""One round of the search for the pressed rows: solve with a guess, and see if it was right.

This is Newton's method on MuJoCo's convex cost. A guess that is right gives its exact minimum.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.physics import constraints, dynamics, kinematics
from jaxenv.physics.algebra import Number, kept, total
from jaxenv.physics.kinematics import Frame
from jaxenv.physics.model import Model
from jaxenv.physics.parameters import Parameters, Weights

Guess = list[jax.Array]
"""A bit for each row, set if it is pressed, in words of 32."""

_WORD = 32
# A row this many roundings from its target may count as pressed or not. It could flip for ever.
_ROUNDINGS = 4
# After so many wrong guesses in a row, the search may be going round in a circle.
_BOLD_GUESSES = 4


class Round(NamedTuple):
    """What followed from a guess.

    Attributes:
        qacc: The joints' accelerations.
        limit_forces: What the limits do to each joint.
        placed: The links' frames.
        pressed: The rows that fall short at that acceleration, or would if they touched.
        wrong: The rows that touch, and were guessed wrongly.
    """

    qacc: list[Number]
    limit_forces: list[Number]
    placed: list[Frame]
    pressed: Guess
    wrong: Guess

    @property
    def is_right(self) -> jax.Array:
        return jnp.all(jnp.array([word == 0 for word in self.wrong]))

    def next_guess(self, guess: Guess, misses: jax.Array) -> Guess:
        """Correct every wrong row, or after many misses just the first, which cannot cycle.

        The latter is Murty's rule for linear complementarity problems (1974).
        """
        corrected, is_first = [], jnp.bool_(True)
        for old, pressed, wrong in zip(guess, self.pressed, self.wrong, strict=True):
            cautious = old ^ jnp.where(is_first, wrong & -wrong, 0)
            corrected.append(jnp.where(misses < _BOLD_GUESSES, pressed, cautious))
            is_first &= wrong == 0
        return corrected


def first_guess(model: Model) -> Guess:
    """Guess that whatever touches is pressed."""
    rows = sum(bool(joint.limits) for joint in model.joints)
    if model.contacts:
        capsules = [len(link.capsules) for link in model.links]
        pairs = model.unjoined_pairs if model.contacts.with_itself else []
        rows += 6 * sum(capsules) + sum(capsules[i] * capsules[j] for i, j in pairs)
    return [jnp.uint32(2**_WORD - 1)] * -(-rows // _WORD)


def solve(
    model: Model,
    given: Parameters,
    weights: Weights,
    qpos: Sequence[Number],
    qvel: Sequence[Number],
    controls: Sequence[Number],
    guess: Guess,
) -> Round:
    placed = kinematics.frames(model, qpos)
    moving = kinematics.motions(model, placed, qvel)
    limits = constraints.limits(model, weights, qpos, qvel)
    stops = limits + constraints.self_contacts(model, weights, placed, qvel)
    footholds = constraints.footholds(model, given, weights, placed, moving)

    bits = _bits(guess)
    inertias = dynamics.inertias(model, given, placed)
    forces = dynamics.link_forces(model, given, placed, moving)
    loads = [inertia + force for inertia, force in zip(inertias, forces, strict=True)]
    for foothold in footholds:
        loads[foothold.link] += foothold.load(bits)
    driven = dynamics.joint_forces(model, given, qpos, qvel, controls)
    system = dynamics.equations(model, placed, loads, driven)
    for stop in stops:
        stop.add_to(system, next(bits))
    qacc = system.solve()

    accelerations = kinematics.motions(model, placed, qacc)
    rows = [(each, excess) for each in footholds for excess in each.excesses(accelerations)]
    rows += [(stop, stop.excess(qacc)) for stop in stops]
    slack = kept(_ROUNDINGS * jnp.finfo(qacc[0].dtype).eps * (10 + total(map(abs, qacc))))
    pressed = _words(
        [excess < jnp.where(was, slack, -slack) for (_, excess), was in zip(rows, _bits(guess))]
    )
    touching = _words([each.stiffness > 0 for each, _ in rows])
    wrong = [(new ^ old) & on for new, old, on in zip(pressed, guess, touching, strict=True)]

    limit_forces = [jnp.zeros_like(qacc[0])] * len(qacc)
    for limit in limits:
        [(j, side)] = limit.row.items()
        limit_forces[j] = side * limit.stiffness * jnp.maximum(-limit.excess(qacc), 0)
    return Round(qacc, limit_forces, placed, pressed, kept(wrong))


def _bits(words: Guess) -> Iterator[jax.Array]:
    return (word & np.uint32(1 << place) != 0 for word in words for place in range(_WORD))


def _words(bits: Sequence[jax.Array]) -> Guess:
    values = [jnp.where(bit, np.uint32(1 << i % _WORD), 0) for i, bit in enumerate(bits)]
    return kept([total(values[i : i + _WORD]) for i in range(0, len(values), _WORD)])
