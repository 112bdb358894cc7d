"""Each factor and feature of a model on MJX, against MuJoCo with the same change in its XML."""

from operator import attrgetter

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenv.interop.mjx import MjxEnv, constants


class Probe(MjxEnv):
    readings = ("sensordata",)

    def observe(self, state):
        return state.qpos

    def reward(self, before, action, after):
        return 0.0


@pytest.fixture(autouse=True)
def doubles_and_no_log(quick_compiles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its warnings to a file.
    with jax.enable_x64():
        yield


def in_mujoco(xml, qvel, controls, timesteps):
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    data.qvel[:], data.ctrl[:] = qvel, controls
    mujoco.mj_step(model, data, nstep=timesteps)
    return data


@jax.jit
def stepped(env, qvel, controls):
    start = env.state_at(env.mj_model.qpos0, qvel)
    return env.transition(jax.random.key(0), start, controls)[0]


def assert_follows(env, xml, qvel=None, controls=None):
    model, rng = env.mj_model, np.random.default_rng(0)
    qvel = rng.uniform(-1, 1, model.nv) if qvel is None else np.array(qvel, float)
    controls = rng.uniform(0.3, 1.2, model.nu) if controls is None else np.array(controls, float)
    ours, theirs = stepped(env, qvel, controls), in_mujoco(xml, qvel, controls, env.frame_skip)
    found = ours.data | {"qpos": ours.qpos, "qvel": ours.qvel}
    for name in "time", "act", "qpos", "qvel", *env.readings:
        expected = getattr(theirs, name)
        np.testing.assert_allclose(found[name], expected, rtol=1e-5, atol=1e-5, err_msg=name)


def inertial(centre, mass, gyration):
    moments = " ".join(str(mass * each) for each in gyration)
    return f'<inertial pos="{centre}" mass="{mass}" diaginertia="{moments}"/>'


def workshop(mass=(1,) * 7, friction=(1,) * 3, damping=(1,) * 14, gear=(1,) * 6, gravity=1.0):
    """A model with something of everything that a factor reaches."""
    of_the_pair = 0.5 * max(friction[0], friction[2])
    return f"""
    <mujoco>
      <option gravity="{3 * gravity} 0 {-4 * gravity}" density="30" viscosity="0.2" wind="1 0 0"
              tolerance="1e-14"/>
      <default><geom contype="0" conaffinity="0" size="0.1"/></default>
      <worldbody>
        <geom name="floor" type="plane" size="9 9 1" conaffinity="1"
              friction="{0.3 * friction[0]}"/>
        <site name="hook" pos="0.3 0.2 2"/>
        <body name="ball" pos="2 0 0.099">
          <joint type="free" damping="{0.1 * damping[0]}"/>
          <geom mass="{mass[1]}" contype="1" friction="{0.6 * friction[1]}"/>
          <site name="skin" size="0.2"/>
        </body>
        <body name="puck" pos="-2 0 0.099">
          <joint name="x" type="slide" axis="1 0 0" damping="{damping[6]}"/>
          <joint type="slide" axis="0 0 1"/>
          <geom name="puck" mass="{2 * mass[2]}"/>
        </body>
        <body name="arm" pos="0 0 1" gravcomp="0.5">
          <joint name="shoulder" axis="0 1 0" range="-0.2 0.2" armature="0.01"
                 damping="{0.2 * damping[8]}"/>
          {inertial("0.2 0 0", mass[3], (0.01, 0.02, 0.025))}
          <camera name="eye" mode="trackcom" pos="0 -2 0"/>
          <body pos="0.4 0 0">
            <joint name="elbow" axis="0 0 1" range="-90 90" frictionloss="0.1"/>
            {inertial("0.1 0 0", mass[4], (0.01, 0.01, 0.01))}
            <body name="hand" pos="0.2 0 0">
              <joint name="wrist" type="ball" range="0 0.5"/>
              {inertial("0 0.1 0", mass[5], (0.01, 0.02, 0.02))}
              <site name="tip" pos="0.1 0 0"/>
            </body>
          </body>
        </body>
        <body pos="0 3 1">
          <joint name="wheel"/>
          {inertial("0 0 0", mass[6], (0.1, 0.1, 0.1))}
        </body>
      </worldbody>
      <contact>
        <pair geom1="floor" geom2="puck" friction="{of_the_pair} {of_the_pair}"/>
      </contact>
      <equality><joint joint1="wheel" joint2="elbow"/></equality>
      <tendon>
        <spatial name="rope" range="0 1.08" stiffness="3" damping="0.5">
          <site site="hook"/><site site="tip"/>
        </spatial>
      </tendon>
      <actuator>
        <general name="motor" joint="x" gear="3" ctrlrange="-1 1" gainprm="{gear[0]}"/>
        <position joint="shoulder" kp="{9 * gear[1]}" kv="{gear[1]}"/>
        <velocity joint="elbow" kv="{9 * gear[2]}" forcerange="{-gear[2]} {gear[2]}"/>
        <intvelocity joint="wheel" kp="{20 * gear[3]}" actrange="-1 1"/>
        <muscle tendon="rope" scale="{200 * gear[4]}" lengthrange="0.9 1.2"/>
        <muscle joint="elbow" force="{5 * gear[5]}" lengthrange="-1 1"/>
      </actuator>
      <sensor>
        <subtreelinvel body="arm"/><subtreeangmom body="arm"/><subtreecom body="arm"/>
        <framepos objtype="camera" objname="eye"/><touch site="skin"/>
        <accelerometer site="tip"/><gyro site="tip"/>
        <actuatorpos actuator="motor"/><actuatorvel actuator="motor"/>
        <actuatorfrc actuator="motor"/>
        <jointactuatorfrc joint="elbow"/><tendonvel tendon="rope"/>
      </sensor>
    </mujoco>
    """


@pytest.mark.exhaustive
def test_each_factor_acts_as_the_same_change_to_the_xml():
    rng = np.random.default_rng(1)
    sizes = {"mass": 7, "friction": 3, "damping": 14, "gear": 6}
    changes = {name: rng.uniform(0.3, 2, size) for name, size in sizes.items()}
    changes["damping"][:6] = changes["damping"][0]  # MJCF has one for a whole free joint.
    ones = {f"{name}_scale": np.ones(size) for name, size in sizes.items()}
    env = Probe(xml=workshop(), frame_skip=20, gravity=5, **ones)
    assert_follows(env, workshop())
    assert_follows(env.replace(gravity=15), workshop(gravity=3))
    for name, factors in changes.items():
        assert_follows(env.replace(**{f"{name}_scale": factors}), workshop(**{name: factors}))

    ours = constants.derived(env._mjx_source, env.replace(mass_scale=changes["mass"])._mjx_model())
    theirs = mujoco.MjModel.from_xml_string(workshop(mass=changes["mass"]))
    for name, value in ours.items():
        np.testing.assert_allclose(value, attrgetter(name)(theirs), atol=1e-12, err_msg=name)


def cart(option="", flags="", joint="", geom="", actuator="", rest="", world=""):
    return f"""
    <mujoco>
      <option {option}><flag {flags}/></option>
      <worldbody>
        <body name="cart">
          <joint name="x" type="slide" axis="1 0 0" {joint}/><geom name="cart" size="0.1" {geom}/>
          <site name="top"/><camera name="eye" resolution="2 2"/>
        </body>
        {world}
      </worldbody>
      <actuator><general joint="x" ctrlrange="0.5 1" {actuator}/></actuator>
      {rest}
    </mujoco>
    """


def sensors(text):
    return f"<sensor>{text}</sensor>"


def test_a_mass_that_adjust_changes_reaches_the_sensors():
    class Loaded(Probe):
        readings = "sensordata", "subtree_linvel"

        def adjust(self, model):
            return model.replace(body_mass=3 * model.body_mass)

    rest = sensors('<subtreelinvel body="cart"/><accelerometer site="top"/><force site="top"/>')
    assert_follows(Loaded(xml=cart(geom='mass="1"', rest=rest)), cart(geom='mass="3"', rest=rest))


@pytest.mark.parametrize(
    ("qvel", "control"), [(1, np.nan), (1, np.inf), (np.nan, 1), (2e10, 1), (1e8, 1), (-300, 1)]
)
def test_bad_controls_and_blow_ups_are_dropped_as_in_mujoco(qvel, control):
    """The drag is quadratic: from 1e8 the acceleration is huge, and from -300 it soon will be."""
    xml = cart('density="1e5"', actuator='dyntype="filter" dynprm="0.1"')
    assert_follows(Probe(xml=xml, frame_skip=8), xml, [qvel], [control])


def test_only_the_lane_that_blows_up_is_reset_and_an_overflow_is_not_seen():
    xml = cart('integrator="RK4"', joint='damping="1"')
    env = Probe(xml=xml)

    def after(damping, qvel):
        return stepped(env.replace(damping_scale=damping), qvel, jnp.ones(1))

    lanes = jax.vmap(after)(jnp.array([1, 1, 1e200]), jnp.array([[1], [np.nan], [0]]))
    for lane, qvel in enumerate([1, np.nan]):
        np.testing.assert_allclose(lanes.qvel[lane], in_mujoco(xml, qvel, 1, 1).qvel, atol=1e-12)
    assert 1e10 < abs(lanes.qvel[2, 0]) < np.inf


FLOOR = '<geom type="plane" size="9 9 1" pos="0 0 -2"/>'


def ball(geom=""):
    return f'{FLOOR}<body name="ball" pos="0 0 -1.901"><freejoint/><geom size="0.1" {geom}/></body>'


SERVO = 'gainprm="50" biastype="affine" biasprm="0 -50 -20"'
FOLLOWED = {
    "no dampers": cart(flags='damper="disable"', joint='stiffness="50" damping="50"'),
    "no springs": cart(flags='spring="disable"', joint='stiffness="50" damping="5"'),
    "no actuation": cart(flags='actuation="disable"', actuator='dyntype="filter"'),
    "no clamping": cart(flags='clampctrl="disable"'),
    "a history with no delay": cart(actuator='nsample="4"'),
    "sensors under Runge-Kutta": cart('integrator="RK4"', rest=sensors('<jointvel joint="x"/>')),
    "an implicit servo": cart('integrator="implicitfast"', actuator=SERVO),
    "an implicit servo at its limit": cart(
        'integrator="implicitfast"', actuator=SERVO + ' forcerange="-1 1"'
    ),
    "an implicit damper": cart(
        'integrator="implicitfast"', actuator='gaintype="affine" gainprm="0 0 -90"'
    ),
    "an implicit tumble": cart(
        'integrator="implicitfast"',
        world=f"<body><freejoint/>{inertial('0 0 0', 1, (2, 3, 4))}</body>",
    ),
    "a tendon's armature": cart(
        joint='range="-0.0001 0.0001"',
        rest='<tendon><fixed armature="3"><joint joint="x" coef="2"/></fixed></tendon>',
    ),
    "a slider's armature": cart(joint='range="-0.0001 0.0001" armature="3"'),
    "a gap": cart(world=ball('margin="0.01" gap="0.005"')),
    "rolling friction": cart('tolerance="0"', world=ball('condim="6" friction="1 0.1 0.1"')),
    "an elliptic cone": cart('cone="elliptic" impratio="3" tolerance="0"', world=ball()),
    "no friction": cart('tolerance="0"', world=ball('friction="0" priority="1"')),
    "a weld to a mocap body": cart(
        world='<body name="grip" mocap="true" pos="1 2 3"/>',
        rest='<equality><weld body1="cart" body2="grip"/></equality>',
    ),
    "an inactive equality": cart(rest='<equality><joint joint1="x" active="false"/></equality>'),
    "a rangefinder": cart(
        world='<geom size="0.2" pos="0 0 1"/>', rest=sensors('<rangefinder site="top"/>')
    ),
    "gravity compensation by a motor": cart(
        'gravity="3 0 0"', joint='actuatorgravcomp="true" actuatorfrcrange="-2 2"'
    ).replace('name="cart">', 'name="cart" gravcomp="1">'),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("feature", FOLLOWED)
def test_a_feature_that_is_accepted_acts_as_in_mujoco(feature):
    assert_follows(Probe(xml=FOLLOWED[feature], frame_skip=10), FOLLOWED[feature], controls=[1.2])


def tendon(attributes):
    return f'<tendon><fixed {attributes}><joint joint="x" coef="1"/></fixed></tendon>'


REFUSED = [
    ("an actuator's delay", cart(actuator='delay="0.01" nsample="8"')),
    ("an actuator's actearly", cart(actuator='dyntype="filter" actearly="true"')),
    ("an actuator's armature", cart(actuator='armature="1"')),
    ("an actuator's damping", cart(actuator='damping="1"')),
    ("a joint's polynomial damping", cart(joint='damping="0 1"')),
    ("a joint's polynomial stiffness", cart(joint='stiffness="0 0 1"')),
    ("a tendon's polynomial damping", cart(rest=tendon('damping="0 1"'))),
    ("a tendon's polynomial stiffness", cart(rest=tendon('stiffness="0 1"'))),
    ("a geom's adhesion", cart(geom='adhesion="1"')),
    ("a geom's surfacevel", cart(geom='surfacevel="1 0 0 0 0 0"')),
    ("a geom's fluidshape", cart('density="1"', geom='fluidshape="ellipsoid"')),
    ("the option actuatorgroupdisable", cart('actuatorgroupdisable="0"')),
    ("the option noslip_iterations", cart('noslip_iterations="3"')),
    ("the flag sleep", cart(flags='sleep="enable"')),
    ("mjINT_DISCRETE", cart('integrator="discrete"')),
    ("a sensor's delay", cart(rest=sensors('<jointpos joint="x" delay="0.01" nsample="8"/>'))),
    ("a sensor's interval", cart(rest=sensors('<jointpos joint="x" interval="0.1" nsample="2"/>'))),
    ("a spatial tendon's part in a force", workshop().replace("<gyro", "<force")),
    ("a rangefinder on a camera", cart(rest=sensors('<rangefinder camera="eye"/>'))),
    ("a rangefinder's data", cart(rest=sensors('<rangefinder site="top" data="dist point"/>'))),
    (
        "a rangefinder that sees a cylinder",
        cart(world='<geom type="cylinder" size="1 1"/>', rest=sensors('<rangefinder site="top"/>')),
    ),
]


@pytest.mark.parametrize(("feature", "xml"), REFUSED, ids=[feature for feature, _ in REFUSED])
def test_a_feature_that_mjx_would_leave_out_is_refused_by_name(feature, xml):
    with pytest.raises(ValueError, match=f"MJX cannot run the model, which needs: {feature}"):
        Probe(xml=xml)


def test_a_sensor_that_is_not_read_may_be_of_any_kind():
    class Blind(Probe):
        readings = ()

    xml = cart(rest=sensors('<jointpos joint="x" delay="0.01" nsample="8"/>'))
    assert Blind(xml=xml).spec.observation.shape == (1,)


def test_a_muscle_cannot_be_reversed():
    with pytest.raises(ValueError, match="gear_scale must be at least 0 for a muscle"):
        Probe(xml=workshop(), gear_scale=-1)
