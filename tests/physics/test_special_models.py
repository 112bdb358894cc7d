"""Cases that a random model seldom has, each against MuJoCo."""

import numpy as np
import pytest

from jaxenv.physics import mjcf
from tests.physics import oracle

pytestmark = [oracle.NEEDS_4_2, pytest.mark.usefixtures("quick_compiles")]

SLIDES = '<joint name="a" type="slide" {}/><joint name="b" type="slide" axis="1 0 0"/>'
CORD = '<fixed name="cord" {}><joint joint="a" coef="1"/><joint joint="b" coef="2"/></fixed>'
SEESAW = (
    '<joint axis="0 1 0"/><geom type="capsule" fromto="-.5 0 0 .5 0 0" size=".05" condim="{}"/>'
)


def load(body, rest="", integrator="implicitfast"):
    xml = f"""
    <mujoco>
      <option integrator="{integrator}"/>
      <worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 .1">{body}</body></worldbody>
      {rest}
    </mujoco>
    """
    source = mjcf.Source(None, xml)
    return mjcf.compile_mjcf(source), mjcf.load(source)


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        pytest.param(
            SLIDES.format('armature="1" range="-.05 .05" frictionloss="9"') + '<geom size=".1"/>',
            "<tendon>" + CORD.format('damping="100"') + "</tendon>",
            id="a simple slider's weights and mass matrix",
        ),
        pytest.param(
            SLIDES.format('actuatorfrcrange="-20 20"') + '<geom size=".1" pos=".1 0 0"/>',
            f"""<tendon>{CORD.format("")}</tendon>
            <actuator><velocity tendon="cord" kv="30"/><velocity joint="a" kv="30"/></actuator>""",
            id="servos on a joint whose force is clipped",
        ),
        pytest.param(
            """<freejoint/><geom type="capsule" size=".05 .2"/>
            <body pos=".2 .1 0"><geom size=".1"/></body>""",
            "",
            id="the gyroscopic force on a lone free body",
        ),
    ],
)
def test_implicitfast_takes_what_mujoco_does(body, rest):
    original, model = load(body, rest)
    oracle.assert_same(original, model, oracle.draw_states(original, 0), 2, names=(), most=1e-10)


@pytest.mark.parametrize("integrator", ["Euler", "RK4"])
def test_a_tendon_through_sites_pulls_as_in_mujoco(integrator):
    body = """<joint axis="0 1 0"/><geom size=".05" pos=".2 0 .3"/><site name="a" pos=".3 .1 .2"/>
    <body pos=".4 0 .5"><joint axis="1 0 1"/><geom size=".05"/><site name="b" pos="0 .2 .1"/>
    </body>"""
    rest = """<worldbody><site name="post" pos="0 .5 1"/>
      <body pos="1 0 1"><freejoint/><geom size=".1"/><site name="c" pos=".1 0 .05"/></body>
    </worldbody>
    <tendon><spatial name="string" range="2 2.2" stiffness="30" damping="2">
      <site site="post"/><site site="a"/><site site="b"/><site site="c"/>
    </spatial></tendon>
    <actuator><position tendon="string" kp="20" gear="1.5"/></actuator>"""
    original, model = load(body, rest, integrator)
    states, names = (
        oracle.draw_states(original, 0),
        ("ten_length", "ten_velocity", "qfrc_constraint"),
    )
    lengths = oracle.run_mujoco(original, states, 0, names)["ten_length"]
    assert lengths.min() < 2 < 2.2 < lengths.max()
    oracle.assert_same(original, model, states, 3, names, most=1e-9)


def test_a_free_joints_spring_turns_it_back_the_shorter_way():
    original, model = load('<joint type="free" stiffness="9"/><geom size=".1"/>', "", "Euler")
    qpos, qvel, controls = oracle.draw_states(original, 0)
    qpos[:, 3:] = np.random.default_rng(0).normal(size=(len(qpos), 4))
    qpos[:2, 3:] = [1, 0, 0, 0], [1e-9, 1, 0, 0]
    oracle.assert_same(original, model, (qpos, qvel, controls), 1, names=("qacc",), most=1e-12)


@pytest.mark.parametrize("condim", [1, 3])
def test_a_seesaw_whose_centre_cannot_move_meets_the_floor_rigidly(condim):
    original, model = load(SEESAW.format(condim), integrator="Euler")
    assert not original.body_invweight0[1, 0]
    qpos, qvel = np.linspace([0.09], [0.11], 16), np.ones((16, 1))
    states = qpos, qvel, np.zeros((16, 0))
    assert (oracle.run_mujoco(original, states, 5)["qvel"] < 0.9).sum() > 8
    oracle.assert_same(original, model, states, 5, names=(), most=1e-6)
