"""Whatever the engine lacks is refused by its name."""

import re

import mujoco
import numpy as np
import pytest

from jaxenv.physics import features, mjcf
from jaxenv.physics.model import Model
from scripts.compile_models import SOURCES
from tests.physics import oracle
from tests.physics.oracle import NEEDS_4_2

TEMPLATE = """
<mujoco>
  <option {option}><flag {flag}/></option>
  <asset>
    <mesh name="mesh" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/>
    <hfield name="hills" nrow="2" ncol="2" size="1 1 1 1"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/><site name="post"/><camera name="eye"/>
    <body name="arm" pos="0 0 1" {body}>
      <joint name="hinge" {joint}/><geom name="arm" size=".1 .1 .1" {geom}/>
      <site name="tip" {site}/>
    </body>
    <body name="ball" pos="1 0 1"><freejoint name="free"/><geom name="ball" size=".1"/></body>
    {world}
  </worldbody>
  <tendon><fixed name="cord" {fixed}><joint joint="hinge" coef="1"/></fixed>{tendon}</tendon>
  <actuator><general joint="hinge" {general}/>{actuator}</actuator>
  <contact>{contact}</contact><equality>{equality}</equality><sensor>{sensor}</sensor>
</mujoco>
"""
STRING = '<spatial><site site="post"/>{}<site site="tip"/></spatial>'
PAIR = '<pair geom1="floor" geom2="arm" {}/>'


def make(**parts):
    places = dict.fromkeys(re.findall(r"{(\w+)}", TEMPLATE), "")
    return mjcf.Source(None, TEMPLATE.format(**places | parts))


def find_missing(source, find=features.find_missing):
    original = mjcf.compile_mjcf(source)
    return find(original, mjcf.convert(original))


def find_missing_sensors(original, model):
    return features.find_missing_readings(original, model, ["sensordata"])


def repeat(count, body):
    return "".join(body.format(i) for i in range(count))


LACKING = [
    ("option", 'cone="elliptic"', 'cone="elliptic"'),
    ("option", 'integrator="implicit"', 'integrator="implicit"'),
    ("option", 'integrator="discrete"', 'integrator="discrete"'),
    ("option", 'integrator="implicitfast" density="1"', "density or viscosity with"),
    ("option", 'integrator="implicitfast" viscosity="1"', "density or viscosity with"),
    ("option", 'noslip_iterations="3"', "noslip_iterations"),
    ("option", 'actuatorgroupdisable="0"', "actuatorgroupdisable"),
    pytest.param("option", 'fricmix="min"', "fricmix", marks=NEEDS_4_2),
    pytest.param("option", 'solmix="series"', 'solmix="series"', marks=NEEDS_4_2),
    ("flag", 'override="enable"', "flag override"),
    ("flag", 'sleep="enable"', "flag sleep"),
    ("flag", 'diagexact="enable"', "flag diagexact"),
    pytest.param("flag", 'speculative="enable"', "flag speculative", marks=NEEDS_4_2),
    ("body", 'gravcomp="1"', "gravcomp"),
    ("world", '<body mocap="true"/>', "mocap"),
    ("world", '<body><joint type="ball"/><geom size="1"/></body>', "ball joint"),
    ("world", '<flexcomp name="rope" dim="1" count="2 1 1" spacing="1 1 1"/>', "flex"),
    ("world", '<geom type="hfield" hfield="hills"/>', "hfield-sphere collisions"),
    ("joint", 'stiffness="1 1"', "joint's polynomial stiffness"),
    ("joint", 'damping="1 1"', "joint's polynomial damping"),
    ("joint", 'damping="-1"', "negative damping"),
    pytest.param("joint", 'stiffness="1" springyield="1"', "springyield", marks=NEEDS_4_2),
    ("joint", 'range="-1 1" margin="1"', "margin of over half its range"),
    ("joint", 'range="-1 1" solreflimit="-100 -1"', "solreflimit that is negative"),
    ("joint", 'range="-1 1" solimplimit=".9 .9 .1 .5 2.5"', "fractional power in solimplimit"),
    ("joint", 'frictionloss="1" solreffriction="-1 -1"', "solreffriction that is negative"),
    ("geom", 'condim="4"', 'condim="4"'),
    ("geom", 'condim="6"', 'condim="6"'),
    ("geom", 'solref="-.001 -.1"', "solref that is negative"),
    ("geom", 'solimp=".9 .95 .001 .5 3"', "fractional power"),  # The mean of 2 and 3.
    ("geom", 'solimp=".9 .95 .001 .5 1000"', "power above 10"),
    ("geom", 'adhesion="1"', "geom's adhesion"),
    ("geom", 'surfacevel="1 0 0 0 0 0"', "surfacevel"),
    ("geom", 'fluidshape="ellipsoid"', "fluidshape"),
    ("geom", 'type="ellipsoid"', "plane-ellipsoid collisions, sphere-ellipsoid collisions"),
    ("geom", 'type="mesh" mesh="mesh"', "plane-mesh collisions"),
    ("contact", PAIR.format('condim="4"'), 'condim="4"'),
    ("contact", PAIR.format('adhesion="1"'), "pair's adhesion"),
    ("equality", '<joint joint1="hinge"/>', "joint equality"),
    ("equality", '<weld body1="ball"/>', "weld equality"),
    ("equality", '<connect body1="ball" anchor="0 0 0"/>', "connect equality"),
    ("equality", '<tendon tendon1="cord"/>', "tendon equality"),
    ("tendon", STRING.format('<geom geom="ball"/>'), "spatial tendon with a sphere"),
    ("fixed", 'frictionloss="1"', "tendon's frictionloss"),
    ("fixed", 'armature="1"', "tendon's armature"),
    ("fixed", 'actuatorfrcrange="-1 1"', "tendon's actuatorfrcrange"),
    ("fixed", 'stiffness="1 1"', "tendon's polynomial stiffness"),
    ("fixed", 'damping="1 1"', "tendon's polynomial damping"),
    pytest.param("fixed", 'stiffness="1" springyield="1"', "springyield", marks=NEEDS_4_2),
    ("general", 'dyntype="filter"', 'dyntype="filter"'),
    ("general", 'gaintype="user"', 'gaintype="user"'),
    ("general", 'biastype="user"', 'biastype="user"'),
    ("general", 'armature="1"', "actuator's armature"),
    ("general", 'damping="1"', "actuator's damping"),
    ("general", 'damping="0 1"', "actuator's damping"),
    ("general", 'nsample="2" delay=".01"', "actuator's delay"),
    ("actuator", '<pid joint="hinge" kp="1"/>', 'gaintype="pid"'),
    ("actuator", '<motor joint="free"/>', "actuator on a free joint"),
    ("actuator", '<motor site="tip"/>', "site transmission"),
    ("actuator", '<adhesion body="ball" ctrlrange="0 1"/>', "body transmission"),
]


@pytest.mark.parametrize(("place", "text", "name"), LACKING)
def test_a_feature_that_changes_the_motion_is_refused_by_name(place, text, name):
    with pytest.raises(ValueError, match=f"cannot run the model, .*{re.escape(name)}.*MjxEnv"):
        mjcf.load(make(**{place: text}))


def test_a_pair_that_is_welded_together_is_refused():
    contact = '<pair geom1="floor" geom2="rock"/>'
    source = make(world='<body><geom name="rock" size="1"/></body>', contact=contact)
    assert find_missing(source) == ["a pair of geoms that are welded together"]


def test_a_world_with_no_joint_is_refused():
    assert find_missing(mjcf.Source(None, "<mujoco/>")) == ["a world with no joint"]


@pytest.mark.skipif(not hasattr(mujoco.MjModel, "geom_solmix"), reason="MuJoCo 4 ignores this")
def test_geoms_whose_solmix_differs_are_refused():
    assert find_missing(make(geom='solmix="2"')) == ["geoms that differ in solmix"]
    assert not find_missing(make(geom='solmix="2" priority="1"'))


@pytest.mark.parametrize(
    ("count", "body", "name"),
    [
        (20, '<body pos="{} 0 0"><freejoint/><geom size=".1"/></body>', "degrees of freedom"),
        (300, '<body pos="{} 0 0"/>', "bodies"),
        (3000, '<geom pos="{} 0 0" size=".1"/>', "geoms that collide"),
        (40, '<body><joint/><geom size=".1"/></body>', "pairs of geoms that may meet"),
        (12, '<body><joint/><geom type="box" size="1 1 1"/></body>', "pairs of geoms"),
    ],
)
def test_a_model_that_would_take_too_long_to_compile_is_refused(count, body, name):
    with pytest.raises(ValueError, match=rf"more than \d+ {name}"):
        mjcf.load(make(world=repeat(count, body)))


@pytest.mark.parametrize(
    "parts",
    [
        {"option": 'solver="PGS" iterations="1" tolerance="1" jacobian="sparse"'},
        {"flag": 'energy="enable" fwdinv="enable" warmstart="disable" autoreset="disable"'},
        {"geom": 'type="mesh" mesh="mesh" contype="0" conaffinity="0" condim="6"'},
        {"geom": 'type="ellipsoid"', "flag": 'contact="disable"'},
        {"equality": '<weld body1="ball" active="false"/>'},
        {"sensor": '<rangefinder site="tip"/>'},
    ],
    ids=str,
)
def test_what_leaves_the_motion_alone_is_accepted(parts, quick_compiles):
    source = make(**parts)
    original = mjcf.compile_mjcf(source)
    oracle.assert_same(original, mjcf.load(source), oracle.draw_states(original, 0), 2, names=())


@pytest.mark.parametrize(
    ("sensor", "parts", "name"),
    [
        ('<rangefinder site="tip"/>', {}, "the sensor rangefinder"),
        ('<gyro site="tip" nsample="2" delay=".01"/>', {}, "a sensor's delay"),
        ('<gyro site="tip" nsample="2" interval=".01"/>', {}, "a sensor's interval"),
        ('<framepos objtype="camera" objname="eye"/>', {}, "a frame sensor on a camera"),
        ('<force site="tip"/>', {"tendon": STRING.format("")}, "spatial tendon's part in a force"),
        ('<force site="post"/>', {}, "a force sensor on the world"),
        ('<touch site="tip"/>', {"site": 'type="mesh" mesh="mesh"'}, "touch sensor in a mesh site"),
        ('<contact num="2"/>', {}, "a contact sensor's num above 1"),
        ('<contact data="found force"/>', {}, 'data="force" with reduce="none"'),
        ('<contact data="pos" reduce="maxforce"/>', {}, 'data="pos" with reduce="maxforce"'),
        ('<contact data="tangent" reduce="mindist"/>', {}, 'data="tangent" with reduce="mindist"'),
        ('<contact geom1="arm"/>', {"geom": 'gap=".1"'}, "a contact sensor on geoms with a gap"),
    ],
)
def test_a_sensor_that_would_be_wrong_is_refused_by_name(sensor, parts, name):
    (missing,) = find_missing(make(sensor=sensor, **parts), find_missing_sensors)
    assert name in missing


def test_a_spatial_tendon_is_refused_where_its_part_would_be_left_out():
    (missing,) = find_missing(make(tendon=STRING.format(""), option='integrator="implicitfast"'))
    assert "spatial tendon with integrator" in missing
    model = mjcf.load(make(tendon=STRING.format("")))
    assert features.find_missing_readings(None, model, ["cfrc_ext"])
    assert not features.find_missing_readings(None, model, ["ten_length"])


def test_a_fluid_cannot_be_added_later_under_implicitfast():
    source = make(option='integrator="implicitfast"')
    states = oracle.draw_states(mjcf.compile_mjcf(source), 0)
    with pytest.raises(ValueError, match="density or viscosity with"):
        oracle.run_ours(mjcf.load(source), states, 1, (), {"opt.density": 1.0})


@NEEDS_4_2
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_a_stored_model_is_what_the_originals_file_compiles_to(source):
    if source.name.startswith(mjcf.DM_CONTROL):
        pytest.importorskip("dm_control")
    original = mjcf.compile_mjcf(source)
    fresh, stored = mjcf.convert(original), Model.load(mjcf.find_stored(source))
    assert not features.find_missing(original, fresh)
    assert stored.fields.keys() == fresh.fields.keys()
    for field, value in fresh.fields.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(stored.fields[field], value, 1e-12, 1e-14, err_msg=field)
        else:
            np.testing.assert_array_equal(stored.fields[field], value, err_msg=field, strict=True)
