"""What actuators, springs, dampers and a fluid do."""

import math
from typing import NamedTuple

import numpy as np

from jaxenv.compiler.graph import Number, clip, is_zero, maximum, sqrt, where
from jaxenv.physics import algebra
from jaxenv.physics.algebra import MINVAL, Array, array, move_motion, move_wrench, zeros
from jaxenv.physics.equations import Row, dot
from jaxenv.physics.kinematics import Frames
from jaxenv.physics.tendons import measure_joint, measure_tendon
from jaxenv.physics.tree import WORLD, Link, Tree


class Damper(NamedTuple):
    """A force along `row` that falls by `damping` with each unit of the speed along it."""

    row: Row
    damping: Number


class Actuator(NamedTuple):
    length: Number
    velocity: Number
    force: Number
    damper: Damper


def compute_actuators(frames: Frames, qvel: Array, controls: Array) -> list[Actuator]:
    model, actuators = frames.tree.model, []
    for index, (target, _) in enumerate(model.actuator_trnid):
        measure = measure_tendon if model.actuator_trntype[index] == "tendon" else measure_joint
        length, row = measure(frames, target).times(model.actuator_gear[index, 0])
        velocity = dot(row, qvel) * float(model.enables("actuation"))
        gain = model.actuator_gainprm[index, :3] * _terms_of(model.actuator_gaintype[index])
        bias = model.actuator_biasprm[index, :3] * _terms_of(model.actuator_biastype[index])
        terms = (gain * controls[index] + bias) * float(model.enables("actuation"))
        force, damping = terms @ array([1.0, length, velocity]), -terms[2]
        if model.actuator_forcelimited[index] and model.enables("actuation"):
            low, high = model.actuator_forcerange[index]
            damping = where((low < force) & (force < high), damping, 0.0)
            force = clip(force, low, high)
        actuators.append(Actuator(length, velocity, force, Damper(row, damping)))
    return actuators


def compute_actuation(tree: Tree, actuators: list[Actuator]) -> Array:
    """Return the actuators' force on each degree of freedom."""
    model, forces = tree.model, zeros(tree.model.nv)
    for actuator in actuators:
        _push(forces, actuator.damper.row, actuator.force)
    for joint in np.flatnonzero(model.jnt_actfrclimited & model.enables("actuation")):
        dof = model.jnt_dofadr[joint]
        forces[dof] = clip(forces[dof], *model.jnt_actfrcrange[joint])
    return forces


def list_dampers(frames: Frames, of_tendons: bool = True) -> list[Damper]:
    model = frames.tree.model
    dampers = [Damper({dof: 1.0}, damping) for dof, damping in enumerate(model.dof_damping)]
    if of_tendons:
        rows = (measure_tendon(frames, tendon).row for tendon in range(model.ntendon))
        dampers += map(Damper, rows, model.tendon_damping)
    return [each for each in dampers if model.enables("damper") and not is_zero(each.damping)]


def list_servos(tree: Tree, actuators: list[Actuator], actuation: Array) -> list[Damper]:
    """Return how the actuators damp. One on a joint does not while the joint's force is clipped."""
    model, dampers = tree.model, [each.damper for each in actuators]
    for index, (joint, _) in enumerate(model.actuator_trnid):
        if model.actuator_trntype[index] != "tendon" and model.jnt_actfrclimited[joint]:
            force, (low, high) = actuation[model.jnt_dofadr[joint]], model.jnt_actfrcrange[joint]
            row, damping = dampers[index]
            dampers[index] = Damper(row, where((low < force) & (force < high), damping, 0.0))
    return dampers


def compute_springs_and_dampers(frames: Frames, qvel: Array) -> Array:
    tree, qpos = frames.tree, frames.qpos
    model, forces = tree.model, zeros(tree.model.nv)
    if model.enables("spring"):
        for link, stiffness in zip(tree.links[1:], model.jnt_stiffness, strict=True):
            if not is_zero(stiffness):
                forces[link.dofs] -= _measure_stretch(link, model.qpos_spring, qpos) * stiffness
        for index in range(model.ntendon):
            length, row = measure_tendon(frames, index)
            slack = clip(length, *model.tendon_lengthspring[index])
            _push(forces, row, model.tendon_stiffness[index] * (slack - length))
    for row, damping in list_dampers(frames):
        _push(forces, row, -damping * dot(row, qvel))
    return forces


def compute_drag(frames: Frames, velocities: list[Array]) -> list[Array]:
    """Return a fluid's wrench on each link. Each body counts as the box that has its inertia."""
    model, wrenches = frames.tree.model, [zeros(6) for _ in velocities]
    density, viscosity = model.opt.density, model.opt.viscosity
    if is_zero([density, viscosity]) or not (model.enables("spring") or model.enables("damper")):
        return wrenches
    for body, (mass, moments) in enumerate(zip(model.body_mass, model.body_inertia, strict=True)):
        link, (centre, axes) = frames.offset("inertia", body)
        if link == WORLD or is_zero(mass):
            continue
        per_mass = 6 / maximum(mass, MINVAL)
        sides = array([sqrt(maximum(sum(moments) - 2 * x, MINVAL) * per_mass) for x in moments])
        one, other, diameter = np.roll(sides, 1), np.roll(sides, 2), sum(sides) / 3
        motion = move_motion(velocities[link], centre)
        spin, flow = motion[:3] @ axes, (motion[3:] - model.opt.wind) @ axes
        turning = sides * (one**4 + other**4) * (density / 64) * abs(spin)
        moving = one * other * (density / 2) * abs(flow)
        torque = -spin * (turning + math.pi * diameter**3 * viscosity)
        force = -flow * (moving + 3 * math.pi * diameter * viscosity)
        wrench = move_wrench(np.concatenate([axes @ torque, axes @ force]), centre)
        wrenches[link] = wrenches[link] + where(mass < MINVAL, zeros(6), wrench)
    return wrenches


def _measure_stretch(link: Link, slack: Array, qpos: Array) -> Array:
    """Return how far a joint is from where its spring is slack, in each degree of freedom."""
    slack, qpos = slack[link.qpos :], qpos[link.qpos :]
    if link.kind != "free":
        return qpos[:1] - slack[:1]
    back, turned = algebra.conjugate(slack[3:7]), algebra.unit_quaternion(qpos[3:7])
    twist = algebra.rotation_vector_of(algebra.multiply_quaternions(back, turned))
    return np.concatenate([qpos[:3] - slack[:3], twist])


def _terms_of(kind: str) -> list[float]:
    """Return which of a constant, the length and the velocity are part of a gain or a bias."""
    return {"none": [0.0, 0.0, 0.0], "fixed": [1.0, 0.0, 0.0], "affine": [1.0, 1.0, 1.0]}[kind]


def _push(forces: Array, row: Row, force: Number) -> None:
    for dof, slope in row.items():
        forces[dof] += slope * force
