"""A user's own model, on our engine and on MJX."""

import subprocess
import sys
from pathlib import Path

import cloudpickle
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxenv
from jaxenv import MujocoEnv, learn, specs
from jaxenv.interop.mjx import MjxEnv
from jaxenv.physics import mjcf

XML = """
<mujoco>
  <option gravity="0 0 -4" timestep="0.01"/>
  <worldbody>
    <body name="arm">
      <joint name="pivot" axis="0 1 0" damping="0.1"/>
      <geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.03"/>
      <site name="tip" pos="0.5 0 0"/>
    </body>
  </worldbody>
  <actuator>
    <general joint="pivot" gear="2" ctrlrange="-1 2"/>
  </actuator>
</mujoco>
"""
FILTERED = XML.replace("<general", '<general dyntype="filter" dynprm="0.05"')


class Lift(MujocoEnv):
    readings = ("site_xpos",)
    xml: str | None = XML
    frame_skip: int = 3

    def observe(self, state):
        return {"tip": state.data["site_xpos"][0], "speed": state.qvel}

    def reward(self, before, action, after):
        return {"height": after.data["site_xpos"][0, 2], "effort": -0.1 * jnp.sum(action**2)}

    def terminated(self, state):
        return state.qpos[0] > 1


class LiftOnMjx(Lift, MjxEnv):
    xml: str | None = FILTERED


on_both = pytest.mark.parametrize("task", [Lift, LiftOnMjx])


@on_both
def test_a_users_model_follows_mujoco_with_its_own_parameters_in_each_lane(key, task):
    scales = {"mass_scale": [1, 2.0], "damping_scale": [1, 3.0], "gear_scale": [1, 0.5]}
    env = task(reset_noise_scale=0)
    batch = jaxenv.Batch(env, 2, per_env=scales | {"gravity": [4, 7.0]})
    _, seen = jaxenv.rollout(key, batch, lambda *_: jnp.full((2, 1), -0.5), 6)
    for lane, gravity in enumerate([4, 7]):
        model = mujoco.MjModel.from_xml_string(env.xml)
        model.body_mass[:] *= scales["mass_scale"][lane]
        model.body_inertia[:] *= scales["mass_scale"][lane]
        model.dof_damping[:] *= scales["damping_scale"][lane]
        model.actuator_gainprm[:] *= scales["gear_scale"][lane]
        model.opt.gravity[2] = -gravity
        data = mujoco.MjData(model)
        data.ctrl[:] = -0.5
        mujoco.mj_step(model, data, nstep=18)
        np.testing.assert_allclose(seen.next_observation["speed"][-1, lane], data.qvel, rtol=1e-4)
        tip = seen.next_observation["tip"][-1, lane]
        np.testing.assert_allclose(tip, data.site_xpos[0], atol=1e-5)
    np.testing.assert_allclose(seen.reward, seen.info["height"] + seen.info["effort"], atol=1e-6)


@on_both
def test_the_spec_and_the_state_follow_from_the_model(key, tmp_path, task):
    (path := tmp_path / "my arm.xml").write_text(XML)
    env = task(xml=None, xml_file=path)
    assert env.gravity == 4
    assert env.spec.action == jaxenv.specs.Box(-1, 2, (1,))
    assert env.spec.observation["tip"] == jaxenv.specs.Box(-np.inf, np.inf, (3,))
    state = env.state_at([np.pi / 2], [0])
    np.testing.assert_allclose(env.observe(state)["tip"], [0, 0, -0.5], atol=1e-6)
    assert sum(leaf.size for leaf in jax.tree.leaves(state)) == 9
    lifted, hanging = env.render(env.state_at([0], [0])), env.render(state)
    assert (lifted != hanging).any()


@on_both
def test_an_env_has_the_model_that_was_in_its_file_when_it_was_made(tmp_path, monkeypatch, task):
    monkeypatch.chdir(tmp_path)
    Path("hopper.xml").write_text(XML.replace("<site", '<include file="tip.xml"/><site'))

    def make(reach):
        Path("tip.xml").write_text(f'<mujoco><site pos="{reach} 0 0"/></mujoco>')
        return task(xml=None, xml_file="hopper.xml")

    short, long, again = make(0.25), make(0.75), make(0.25)
    find_tip = jax.jit(lambda env: env.observe(env.state_at([0], [0]))["tip"][0])
    assert [find_tip(env) for env in (short, long, again)] == [0.25, 0.75, 0.25]
    assert jax.tree.structure(short) == jax.tree.structure(again)
    assert long.xml_file == "hopper.xml"

    Path("hopper.xml").unlink()
    mjcf.load.cache_clear()
    mjcf.compile_mjcf.cache_clear()
    assert cloudpickle.loads(cloudpickle.dumps(long)).mj_model.site_pos[0, 0] == 0.75
    assert jaxenv.make("Hopper-v5", xml_file="hopper.xml").spec.action.shape == (3,)


@pytest.mark.exhaustive
@on_both
def test_a_users_model_passes_the_checker_and_is_learnt(key, task):
    env = task(max_steps=40)
    jaxenv.check_env(env)
    settings = learn.PPO(steps=20_000, lanes=16, rollout_steps=40, greedy=True)
    agent, _ = learn.train(key, env, settings)
    untrained = jaxenv.evaluate(key, env, lambda *_: jnp.full((8, 1), -0.3), 8).mean
    assert jaxenv.evaluate(key, env, agent, 8).mean > untrained + 1


@pytest.mark.exhaustive
@on_both
def test_a_model_with_contacts_runs_on_a_mesh_and_resets_without_its_solver(
    key, quick_compiles, task
):
    floor = '<worldbody><geom type="plane" pos="0 0 -0.04" size="1 1 1"/>'
    env = task(xml=XML.replace("<worldbody>", floor), max_steps=4)
    batch = jaxenv.Batch(env, 4)
    sharded = batch.replace(mesh=jax.sharding.Mesh(np.array(jax.devices()), "lanes"))
    one, many = (jaxenv.rollout(key, b, jaxenv.random_policy(b), 6)[1] for b in (batch, sharded))
    np.testing.assert_allclose(one.reward, many.reward, atol=1e-5)
    start = jax.jit(lambda q: env.state_at(q, q)).lower(jnp.zeros(1)).compile().as_text()
    assert "/fwd_position/" in start or task is Lift
    assert "potrf" not in start  # The mass matrix is not even factored.


@on_both
def test_a_parameter_of_ones_own_adjusts_the_model(key, task):
    class Strong(task):
        strength: float = 1.0

        def adjust(self, model):
            return model.replace(actuator_gear=self.strength * model.actuator_gear)

    def speed(env):
        return env.step(key, env.reset(key)[0], [1.0])[1].observation["speed"]

    np.testing.assert_allclose(speed(Strong(strength=3)), speed(task(gear_scale=3)), rtol=1e-6)
    assert speed(Strong(strength=3)) > speed(Strong()) + 0.1


def test_too_few_threads_get_a_warning(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")
    monkeypatch.setattr(jax, "local_device_count", lambda: 1)
    env = LiftOnMjx(frame_skip=17)
    with pytest.warns(UserWarning, match="PJRT_NPROC=4"):
        jax.eval_shape(lambda k: env.step(k, env.reset(k)[0], [0.0]), jax.random.key(0))


@on_both
def test_motion_that_blows_up_raises_if_checked(key, task):
    env = task(checked=True)
    state, _ = env.reset_to(env.state_at([0], [np.inf]))
    with pytest.raises(FloatingPointError, match=r"Lift.*motion blew up"):
        env.step(key, state, [0.0])


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        (
            {"xml": XML.replace("<option", '<option solver="PGS"')},
            'mjSOL_PGS; pass solver="newton"',
        ),
        ({"xml": XML.replace("<option", '<option integrator="implicit"')}, "needs: mjINT_IMPLICIT"),
        ({"xml": XML.replace("capsule", "banana")}, "MuJoCo cannot read the model: .*banana"),
        ({"xml": None, "xml_file": "absent.xml"}, "no model file at absent.xml"),
        ({"xml_file": "hopper.xml"}, "either `xml_file` or `xml`"),
        ({"mass_scale": [1, 2, 3]}, "one for each of its 2 bodies"),
    ],
)
def test_a_model_that_cannot_run_gets_one_line(parameters, complaint):
    with pytest.raises((ValueError, FileNotFoundError), match=complaint) as caught:
        LiftOnMjx(**parameters)
    assert "\n" not in str(caught.value)


def test_what_the_engine_lacks_is_refused_by_name():
    with pytest.raises(ValueError, match=r"cannot run the model, which needs: .*filter.*MjxEnv"):
        Lift(xml=FILTERED)


@on_both
def test_unknown_names_get_the_nearest(task):
    class Misread(task):
        readings = ("site_pos",)

    with pytest.raises(ValueError, match="site_xpos"):
        Misread()
    with pytest.raises(ValueError, match="torso"):
        jaxenv.make("Ant-v5", main_body="torsi")


def test_a_field_that_cannot_be_adjusted_is_named(key):
    class Soft(Lift):
        def adjust(self, model):
            return model.replace(geom_solimp=model.geom_solimp / 2)

    with pytest.raises(ValueError, match="geom_solimp"):
        Soft().reset(key)


def test_the_shared_model_cannot_be_changed_in_place(key):
    class Moved(Lift):
        def adjust(self, model):
            model.body_pos[1, 0] = 1
            return model

    with pytest.raises(ValueError, match="read-only"):
        Moved().reset(key)


class Follow(Lift):
    """It is told an angle, and chooses between two torques."""

    @property
    def action_spec(self):
        return specs.Discrete(2)

    def initial(self, key):
        return self.state_at([0], [0], {"goal": jax.random.uniform(key), "steps": 0})

    def control(self, state, action):
        return jnp.array([[-1.0], [2.0]])[action]

    def update_task(self, key, before, action, after):
        return before.task | {"steps": before.task["steps"] + 1}

    def observe(self, state):
        return state.task["goal"] - state.qpos

    def global_state(self, state):
        return jnp.append(state.qvel, state.task["steps"].astype(float))

    def reward(self, before, action, after):
        return -abs(self.observe(after)[0])


def test_a_task_has_its_own_state_its_own_actions_and_a_global_state(key):
    env = Follow(max_steps=3)
    assert env.spec.action == specs.Discrete(2)
    assert env.spec.global_state == specs.Box(-np.inf, np.inf, (2,))
    _, seen = jaxenv.rollout(key, jaxenv.Batch(env, 2), lambda *_: jnp.arange(2), 6)
    np.testing.assert_array_equal(seen.global_state[:, 0, 1], [0, 1, 2, 0, 1, 2])
    assert len(np.unique(seen.observation[::3])) == 4

    plain = Lift(reset_noise_scale=0)
    speeds = [
        plain.step(key, plain.reset(key)[0], [x])[1].observation["speed"] for x in (-1.0, 2.0)
    ]
    np.testing.assert_allclose(seen.global_state[1, :, :1], speeds, rtol=1e-6)


@pytest.mark.slow
def test_a_built_in_task_needs_no_mujoco_and_a_cached_program_runs_in_a_new_process(tmp_path):
    script = f"""
import sys, jax
sys.modules["mujoco"] = sys.modules["gymnasium"] = None
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
import jaxenv
env, key = jaxenv.make("InvertedPendulum-v5"), jax.random.key(0)
print(jax.jit(lambda: env.step(key, env.reset(key)[0], [1.0])[1].observation)(), any(hits))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], text=True) for _ in "12"
    )
    assert first.endswith("False\n")
    assert second == first.replace("False", "True")
