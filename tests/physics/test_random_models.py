"""The engine against MuJoCo, in float64, on models that mix all its features."""

import copy
import functools

import jax
import mujoco
import numpy as np
import pytest

from jaxenv.physics import features, mjcf, readings, simulation
from jaxenv.physics.model import ADJUSTABLE
from tests.physics import oracle
from tests.physics.random_models import make_xml

pytestmark = [oracle.NEEDS_4_2, pytest.mark.usefixtures("quick_compiles")]


def seeds(quick, count):
    rest = [pytest.param(x, marks=pytest.mark.exhaustive) for x in range(count) if x not in quick]
    return pytest.mark.parametrize("seed", [*quick, *rest])


def load(xml):
    source = mjcf.Source(None, xml)
    original, model = mjcf.compile_mjcf(source), mjcf.load(source)
    assert not features.find_missing_readings(original, model, ["sensordata"])
    return original, model


def change_everything(original, rng):
    """Return MuJoCo's model with other numbers, and the changes that make ours the same."""
    changed, changes = copy.copy(original), {"geom_grip": np.full(original.ngeom, 0.75)}
    for name in (each for each in ADJUSTABLE if each not in changes):
        *path, field = name.split(".")
        holder = functools.reduce(getattr, path, changed)
        value = getattr(holder, field) * rng.uniform(0.8, 1.2, np.shape(getattr(holder, field)))
        if name.endswith(("pos", "quat", "stiffness", "damping", "armature", "gravity", "wind")):
            value += rng.uniform(0, 0.02, value.shape)
        if name.startswith("body_"):
            value[0] = getattr(holder, field)[0]  # The world's.
        if name.endswith("quat"):
            value /= np.linalg.norm(value, axis=1, keepdims=True)
        if name.startswith("qpos"):
            mujoco.mj_normalizeQuat(changed, value)
        setattr(holder, field, value)
        changes[name] = value
    changed.geom_friction *= 0.75
    changed.pair_friction *= 0.75
    mujoco.mj_setConst(changed, mujoco.MjData(changed))
    return changed, changes


@seeds(quick=(0, 2, 4, 10, 22, 28), count=60)
def test_steps_and_their_readings_are_mujocos(seed):
    original, model = load(make_xml(seed))
    oracle.assert_same(original, model, oracle.draw_states(original, seed), timesteps=2)


@seeds(quick=(6,), count=12)
def test_readings_at_a_start_are_mujocos(seed):
    original, model = load(make_xml(seed))
    names = tuple(name for name in readings.NAMES if name != "cfrc_ext")  # That is left blank.
    oracle.assert_same(original, model, oracle.draw_states(original, seed), 0, names)


@seeds(quick=(4,), count=12)
def test_every_adjustable_field_may_be_traced_and_changed(seed):
    # MuJoCo lets nobody move the mass of a body that it has found to be simple.
    original, model = load(make_xml(seed, bodies=3).replace("<body ", '<body simple="false" '))
    changed, changes = change_everything(original, np.random.default_rng(seed))
    if model.opt.integrator == "implicitfast":
        del changes["opt.density"], changes["opt.viscosity"]
    oracle.assert_same(changed, model, oracle.draw_states(changed, seed), 2, changes=changes)


@seeds(quick=(), count=4)
def test_the_slopes_of_a_step_and_its_sensors_are_the_finite_differences(seed):
    original, model = load(make_xml(seed, bodies=3))
    physics = simulation.Physics(model, model, model, 30)
    states = oracle.draw_states(original, seed, count=8)
    rng = np.random.default_rng(seed)
    moves = [rng.normal(size=each.shape) for each in states]
    weights = rng.normal(size=model.nv + model.nsensordata)

    @jax.vmap
    def score(*state):
        end = simulation.simulate(physics, *state, 1, ("sensordata",))
        return end.qvel @ weights[: model.nv] + end.readings["sensordata"] @ weights[model.nv :]

    with jax.enable_x64():
        gradients = jax.jit(jax.grad(lambda states: score(*states).sum()))(states)
        ahead, behind = (
            np.array(score(*(x + step * move for x, move in zip(states, moves, strict=True))))
            for step in (1e-7, -1e-7)
        )
    slopes = sum((np.array(x) * move).sum(1) for x, move in zip(gradients, moves, strict=True))
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-7, rtol=1e-4)
