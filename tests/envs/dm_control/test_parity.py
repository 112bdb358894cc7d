"""The tasks against the DeepMind Control Suite, from the same states."""

import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest
from scipy import stats

import jaxenv
from benchmarks.checks.dm_control_reference import (
    IDS,
    PREFIX,
    make_original,
    make_random_player,
    measure_errors,
    randomise_parameters,
    read_state,
    record_mixed_play,
    record_steps,
    replay_steps,
)
from jaxenv.batch import restarts
from jaxenv.interop import exports

suite = pytest.importorskip("dm_control.suite")

# One of each domain, but for those whose physics takes many seconds to compile.
QUICK = (
    *("acrobot-swingup", "ball_in_cup-catch", "cartpole-swingup", "fish-swim", "hopper-hop"),
    *("pendulum-swingup", "point_mass-easy", "reacher-easy", "swimmer-swimmer6", "walker-walk"),
)


def sample(*quick):
    quick = [f"{PREFIX}{name}-v0" for name in quick]
    return [pytest.param(id, marks=() if id in quick else pytest.mark.exhaustive) for id in IDS]


def record_near_the_goal(id, original, steps):
    """Random play seldom earns much. These single steps start near where the reward is full."""
    rng, reset, physics = np.random.default_rng(0), original.reset, original.physics
    domain = id.removeprefix(PREFIX).partition("-")[0]

    def start():
        timestep, spread = reset(), rng.choice([0.01, 0.05, 0.3])
        physics.data.qpos = physics.model.qpos0 + spread * rng.normal(size=physics.model.nq)
        physics.data.qvel = 0.1 * rng.normal(size=physics.model.nv)
        if domain in ("cheetah", "hopper", "humanoid", "walker"):
            physics.data.qvel[int(domain == "walker")] = rng.uniform(-2, 12)
            physics.data.qpos[{"humanoid": 2, "walker": 0}.get(domain, 1)] += spread
        if domain == "ball_in_cup":
            physics.data.qpos[3] += 0.35
        physics.forward()
        if "target" in read_state(id, original):
            tip = {"fish": "mouth", "reacher": "finger", "swimmer": "nose"}[domain]
            size = len(read_state(id, original)["target"])
            place = physics.named.data.geom_xpos[tip][:size] + spread * rng.normal(size=size)
            physics.named.model.geom_pos["target"][:size] = place
            physics.forward()
        return timestep

    original.reset = start
    return record_steps(id, original, [make_random_player(original)], steps, episode=1)


def assert_same_steps(env, steps, median, worst):
    inner, timestep = jax.device_get(replay_steps(env, steps))
    assert timestep.info["converged"].all()
    assert not timestep.terminated.any()
    assert np.median(measure_errors(inner, steps)) < median
    assert np.quantile(measure_errors(inner, steps), 0.99) < worst
    # Rounding may put the start of a contact in another timestep.
    assert np.quantile(abs(timestep.reward - steps.reward), 0.995) < 1e-5
    assert timestep.observation.keys() == steps.observation.keys()
    for name, theirs in steps.observation.items():
        errors = abs(timestep.observation[name] - theirs) / np.maximum(abs(theirs), 1)
        assert np.quantile(errors, 0.995) < max(worst, 1e-6), name


def test_the_ids_are_the_benchmarking_set_less_those_that_are_explained():
    theirs = {f"{PREFIX}{domain}-{task}-v0" for domain, task in suite.BENCHMARKING}
    assert {id.split("/")[1].split("-")[0] for id in theirs - set(IDS)} == {"finger", "manipulator"}
    assert set(IDS) < theirs
    for id in {f"{PREFIX}{domain}-{task}-v0" for domain, task in suite.ALL_TASKS} - set(IDS):
        with pytest.raises(ValueError, match=f"'gymnasium:shimmy:{id}'"):
            jaxenv.make(id)


@pytest.mark.parametrize("id", sample(*QUICK))
def test_steps_agree_in_float32_at_random_and_near_the_goal(id):
    original = make_original(id)
    parts = record_mixed_play(id, original, 100, 100), record_near_the_goal(id, original, 100)
    steps = jax.tree.map(lambda *each: np.concatenate(each), *parts)
    # A long chain of light links costs float32 more digits.
    median = 1e-3 if "swimmer15" in id else 5e-5 if "humanoid" in id else 2e-5
    assert_same_steps(jaxenv.make(id), steps, median, worst=max(2e-3, 10 * median))
    assert steps.reward.min() < 0.3
    assert steps.reward.max() > 0.7
    assert steps.contacts.any() == hasattr(jaxenv.make(id), "friction_scale")


@pytest.mark.parametrize("id", sample())
def test_steps_agree_in_float64_with_every_parameter_changed(id):
    original = make_original(id, exact=True)
    parameters = randomise_parameters(jaxenv.make(id), original)
    steps = record_mixed_play(id, original, 300, 150)
    with jax.enable_x64():
        assert_same_steps(jaxenv.make(id, **parameters), steps, median=1e-12, worst=1e-9)


@pytest.mark.parametrize("id", sample("ball_in_cup-catch", "swimmer-swimmer6"))
def test_specs_starts_and_limits_are_the_originals(key, id):
    original, env = make_original(id), jaxenv.make(id)
    shapes = {name: each.shape for name, each in original.observation_spec().items()}
    assert {name: each.shape for name, each in env.spec.observation.items()} == shapes
    controls = original.action_spec()
    assert env.spec.action == jaxenv.specs.Box(controls.minimum, controls.maximum)
    assert (env.max_steps, env.dt) == (round(original._step_limit), original.control_timestep())

    def flatten(observation, state):
        return np.hstack([np.ravel(each) for each in jax.tree.leaves([dict(observation), state])])

    count = 1000
    theirs = [flatten(original.reset().observation, read_state(id, original)) for _ in range(count)]
    state, first = jax.device_get(jax.jit(jax.vmap(env.reset))(jax.random.split(key, count)))
    assert first.info["converged"].all()
    parts = [
        first.observation,
        {name: vars(state.inner)[name] for name in read_state(id, original)},
    ]
    ours = np.hstack([each.reshape(count, -1) for each in jax.tree.leaves(parts)])
    assert stats.ks_2samp(ours.round(4), np.float32(theirs).round(4)).pvalue.min() > 1e-5


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", [f"{PREFIX}{name}-v0" for name in ("hopper-stand", "humanoid-run")])
def test_a_start_is_observed_alike_and_contacts_are_counted_alike(id):
    original, env, rows = make_original(id), jaxenv.make(id), []
    for _ in range(400):
        with original.physics.reset_context():
            suite.utils.randomizers.randomize_limited_and_rotational_joints(
                original.physics, original.task.random
            )
        seen, data = dict(original.task.get_observation(original.physics)), original.physics.data
        rows.append(jax.tree.map(np.array, (data.qpos, seen, data.ncon)))
    qpos, theirs, contacts = jax.tree.map(lambda *each: np.stack(each), *rows)

    def look(qpos):
        start = env.state_at(qpos)
        return env.observe(start), env._read(qpos, start.qvel, "ncon")["ncon"]

    ours, counted = jax.jit(jax.vmap(look))(np.float32(qpos))
    assert 0 < (contacts > 0).mean() < 1
    np.testing.assert_array_equal(counted, contacts)
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3)


@pytest.mark.exhaustive
def test_the_cheetah_settles_as_the_original_does(key, monkeypatch):
    id = f"{PREFIX}cheetah-run-v0"
    original, env = make_original(id, exact=True), jaxenv.make(id)
    model = original.physics.model
    qpos = np.zeros(model.nq)
    qpos[3:] = np.random.RandomState(0).uniform(*model.jnt_range[3:].T)
    monkeypatch.setattr(type(env), "_draw_joints", lambda self, key: qpos)
    original.reset()
    with jax.enable_x64():
        start = jax.jit(jaxenv.make(id).initial)(key)
    np.testing.assert_allclose(start.qpos, original.physics.data.qpos, atol=1e-7)
    np.testing.assert_allclose(start.qvel, original.physics.data.qvel, atol=1e-7)


@pytest.mark.exhaustive
@pytest.mark.parametrize("lanes", [4, 64])
def test_a_start_that_simulates_is_made_only_for_lanes_that_need_one(key, lanes, monkeypatch):
    begin = mock.Mock(wraps=restarts.begin)
    monkeypatch.setattr(restarts, "begin", begin)
    jax.eval_shape(jaxenv.Batch(jaxenv.make(f"{PREFIX}cheetah-run-v0"), lanes).reset, key)
    assert begin.call_args.args[2] == "compact"
    assert exports._has_a_dear_start(jaxenv.make(f"{PREFIX}cheetah-run-v0"), key)
    assert not exports._has_a_dear_start(jaxenv.make(f"{PREFIX}pendulum-swingup-v0"), key)


@pytest.mark.exhaustive
def test_the_suites_own_model_can_be_looked_up_and_a_changed_copy_is_followed(tmp_path):
    import mujoco

    id = f"{PREFIX}pendulum-swingup-v0"
    assert jaxenv.make(f"{PREFIX}swimmer-swimmer15-v0").mj_model.nu == 14
    text, assets = suite.pendulum.get_model_and_assets()
    changed = mujoco.MjSpec.from_string(text.decode(), assets=assets, include=assets)
    changed.joints[0].damping[0] = 0.7
    (path := tmp_path / "pendulum.xml").write_text(changed.to_xml())
    original = make_original(id)
    original.physics.model.dof_damping[0] = 0.7
    steps = record_mixed_play(id, original, 50, 50)
    assert_same_steps(jaxenv.make(id, xml_file=path), steps, median=1e-5, worst=1e-4)


@pytest.mark.exhaustive
def test_the_ids_are_shimmys_and_its_other_tasks_run_on_the_host(tmp_path):
    """Importing Shimmy changes Gymnasium's registry, so it gets a process of its own."""
    script = f"""
import gymnasium, shimmy
from jaxenv.interop.gymnasium import from_gymnasium_id
assert set({IDS}) <= set(gymnasium.registry)
finger = from_gymnasium_id("shimmy:dm_control/finger-spin-v0", 2)
assert set(finger.spec.observation) == {{"position", "touch", "velocity"}}
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
