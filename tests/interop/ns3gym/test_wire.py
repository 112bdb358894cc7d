import chex
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxenv import SpecError, specs
from jaxenv.interop.ns3gym import ProtocolError, spaces, wire
from tests.interop.ns3gym import peers

LEAVES = st.sampled_from(
    [
        specs.Discrete(7),
        specs.Box(-9, 9, (2, 1, 3), np.int32),
        specs.Box(2**31, 2**32 - 1, (2,), np.uint32),
        specs.Box(-np.inf, 0.5, (3, 2)),
        specs.Box(-1, np.inf, (1,), np.float64),
    ]
)
TREES = st.recursive(
    LEAVES,
    lambda parts: (
        st.lists(parts, max_size=3).map(tuple) | st.dictionaries(st.text(), parts, max_size=3)
    ),
)


def test_every_recorded_frame_decodes_and_encodes_exactly(recordings):
    messages = [message for conversation in recordings.values() for message in conversation]
    assert len(messages) == 108
    for message in messages:
        frame = bytes.fromhex(message["hex"])
        assert wire.decode(message["message"], frame) == message["expected"]
        assert wire.encode(message["message"], **message["expected"]) == frame


def test_the_simulators_quirks_are_read_by_the_space(recordings):
    init, _, state, *_ = (message["expected"] for message in recordings["sim_quirks"])
    spec = spaces.from_space(init["obsSpace"])
    assert spec["vecBounds"] == specs.Box(-np.inf, np.inf, (2,))
    assert spec["wideSigned"] == specs.Box(-np.inf, np.inf, (2,), np.int32)
    with pytest.raises(ProtocolError, match=r"seen\['short'\]: expected 4 numbers"):
        spaces.from_data(spec, state["obsData"], "seen")
    seen = spaces.from_data(spec | {"short": spec["wide"]}, state["obsData"], "seen")
    assert seen["noShape"].tolist() == [[1, 2], [3, 4]]
    assert seen["wide"].tolist() == [5, 2**32 - 1]
    assert (seen["otherDtype"].dtype, seen["otherDtype"].tolist()) == (np.float32, [3, 4])


def test_agrees_with_an_independent_encoder():
    fields = wire.decode("EnvStateMsg", peers.state(300, over=True, game_over=True))
    assert fields == {
        "obsData": {"type": "Discrete", "value": 300},
        "reward": 1,
        "isGameOver": True,
        "reason": "GameOver",
        "info": "",
    }
    assert wire.encode("EnvStateMsg", **fields) == peers.state(300, over=True, game_over=True)
    assert wire.decode("EnvStateMsg", peers.field(5, b"caf\xe9"))["info"] == "caf\ufffd"


@pytest.mark.slow
@given(TREES)
def test_any_nesting_survives_the_wire(spec):
    def member(leaf):
        values = np.arange(np.prod(leaf.shape)).reshape(leaf.shape)
        return np.clip(
            values / 3 if leaf.dtype.kind == "f" else values + 2.0**31, *leaf.bounds
        ).astype(leaf.dtype)

    space = wire.decode("SimInitMsg", wire.encode("SimInitMsg", actSpace=spaces.to_space(spec)))
    assert spaces.from_space(space["actSpace"]) == spec
    value = jax.tree.map(member, spec)
    frame = wire.encode("EnvActMsg", actData=spaces.to_data(space["actSpace"], value))
    back = spaces.from_data(spec, wire.decode("EnvActMsg", frame)["actData"], "action")
    chex.assert_trees_all_equal(back, value, strict=True)


@given(st.data())
def test_a_damaged_frame_is_a_protocol_error_or_a_spec(data):
    spec = {
        "a": (specs.Discrete(3), specs.Box(0, 9, (2, 2), np.uint32)),
        "b": specs.Box(0, 1, (2,)),
    }
    frame = wire.encode("SimInitMsg", obsSpace=spaces.to_space(spec))
    byte = bytes([data.draw(st.integers(0, 255))])
    refused = 0
    for place in range(len(frame)):
        try:
            damaged = wire.decode("SimInitMsg", frame[:place] + byte + frame[place + 1 :])
            specs.size(spaces.from_space(damaged["obsSpace"]))
        except ProtocolError:
            refused += 1
    assert refused > len(frame) / 2


def nested(depth):
    return specs.Discrete(2) if depth == 1 else (nested(depth - 1),)


@pytest.mark.parametrize(
    ("fits", "too_much", "complaint"),
    [
        (nested(16), nested(17), "16 levels"),
        ((specs.Discrete(2),) * 1023, (specs.Discrete(2),) * 1024, "1024 parts"),
        (specs.Box(0, 1, (2**10,) * 2), (specs.Box(0, 1, (2**19,)),) * 3, "1048576 numbers"),
        (specs.Box(0, 1, (1,) * 16), specs.Box(0, 1, (1,) * 17), "rank 16"),
    ],
)
def test_limits(fits, too_much, complaint):
    def received(spec):
        frame = wire.encode("SimInitMsg", obsSpace=spaces.to_space(spec))
        return spaces.from_space(wire.decode("SimInitMsg", frame)["obsSpace"])

    assert received(fits) == fits
    with pytest.raises(ProtocolError, match=complaint):
        received(too_much)


def test_what_the_client_lets_through_is_refused():
    for datum, complaint in [
        (peers.node(1, "BoxDataContainer", b""), "expected a DiscreteDataContainer"),
        (peers.node(3, "TupleDataContainer", b"\x0a\x00"), "has no type"),
        (peers.node(9, "TupleDataContainer", b""), "9 is not a SpaceType"),
        (bytes(wire.MAX_BYTES), "over the limit"),
    ]:
        with pytest.raises(ProtocolError, match=complaint):
            wire.decode("EnvActMsg", peers.field(1, datum))
    assert wire.decode("EnvActMsg", b"\x0a\x00")["actData"] is None
    fraction = {"type": "Box", "dtype": "FLOAT", "shape": [1], "values": [0.5]}
    with pytest.raises(ProtocolError, match=r"expected int32, got 0\.5"):
        spaces.from_data(specs.Box(0, 9, (1,), np.int32), fraction, "action")
    with pytest.raises(SpecError, match="32-bit integers only"):
        spaces.to_space(specs.Box(0, 2**40, (), np.int64))
