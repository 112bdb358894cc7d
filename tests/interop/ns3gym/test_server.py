import json
import time

import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop.ns3gym import ProtocolError, serve, spaces, wire
from jaxenv.interop.ns3gym.flat_actions import FlatActions
from tests.interop.ns3gym import peers
from tests.interop.ns3gym.peers import ACK, STOP, choice, field, listen
from tests.interop.toys import Pile, Relay, Wages
from tests.toys import Clock


@pytest.fixture
def port():
    return peers.free_port()


def answer(client, reply, message_type="EnvStateMsg"):
    fields = wire.decode(message_type, client.recv())
    client.send(reply)
    return fields


def test_speaks_in_the_only_forms_that_the_client_handles(port, background):
    def act(choice):
        # As the client sends it: in the caller's order, and floats as FLOAT in one dimension.
        push = {"name": "push", "type": "Box", "dtype": "FLOAT", "shape": [2], "values": [0.5, 3]}
        choices = {"choice": choice, "branches.1": 3, "branches.0": 1}
        parts = [{"name": name, "type": "Discrete", "value": n} for name, n in choices.items()]
        return wire.encode("EnvActMsg", actData={"type": "Dict", "elements": [push, *parts]})

    served = background(serve, Relay(), port, episodes=2)
    with listen(port) as client:
        init = answer(client, ACK, "SimInitMsg")
        cut = [answer(client, reply) for reply in [act(0)] * 3 + [STOP]]
        answer(client, ACK, "SimInitMsg")
        ended = [answer(client, reply) for reply in (act(2), STOP)]
    assert served.result() == 2
    assert (init["simProcessId"], init["wafShellProcessId"]) == (0, 0)
    assert spaces.from_space(init["actSpace"]) == {
        "branches.0": specs.Discrete(2),
        "branches.1": specs.Discrete(4),
        "choice": specs.Discrete(3),
        "push": specs.Box(-2, 4, (2,)),
    }
    assert [(s["reward"], s["isGameOver"]) for s in cut] == [(0, 0), (1, 0), (2, 0), (3, 1)]
    assert (cut[3]["reason"], ended[1]["reason"]) == ("SimulationEnd", "GameOver")
    _, count, echo = spaces.from_data(spaces.from_space(init["obsSpace"]), cut[3]["obsData"], "")
    assert (count, echo["branches"].tolist(), echo["push"].tolist()) == (3, [1, 3], [0.5, 3])
    info = json.loads(cut[1]["info"])
    assert (info["count"], info["action_mask"]["choice"]) == (1, [True, False, True])


def test_an_observation_is_declared_flat_and_a_reward_in_parts_is_added_up(port, background):
    served = background(serve, Wages(), port, episodes=1)
    choices = spaces.tuple_node([{"type": "Discrete", "value": n} for n in (1, 2, 3)])
    with listen(port) as client:
        init = answer(client, ACK, "SimInitMsg")
        answer(client, wire.encode("EnvActMsg", actData=choices))
        state = answer(client, STOP)
    assert served.result() == 1
    assert init["obsSpace"]["shape"] == state["obsData"]["shape"] == [3]
    assert state["reward"] == 16
    assert json.loads(state["info"])["rewards"] == {"own": [1, 2, 3], "shared": {"bonus": 10}}


def test_the_info_says_whose_turn_it_is(port, background):
    served = background(serve, Pile(), port, episodes=1)
    with listen(port) as client:
        answer(client, ACK, "SimInitMsg")
        answer(client, wire.encode("EnvActMsg", actData={"type": "Discrete", "value": 1}))
        info = json.loads(answer(client, STOP)["info"])
    assert served.result() == 1
    assert (info["player"], info["global_state"], info["rewards"]) == (1, [[5, 2]], [2, -1, 0])


@pytest.mark.parametrize(
    "box", [specs.Box(0.1, 0.7, (1,), np.float64), specs.Box(0, 2**24 + 1, (1,), np.int32)]
)
def test_declared_bounds_hold_every_value(box):
    sent = wire.decode("SimInitMsg", wire.encode("SimInitMsg", obsSpace=spaces.to_space(box)))
    assert 0 <= box.low.item() - sent["obsSpace"]["low"] < 1e-7
    assert 1 <= sent["obsSpace"]["high"] / box.high.item() < 1 + 2e-7


def test_nested_actions_are_one_level_deep():
    flat = FlatActions((specs.Box(0, 1), {"b": specs.Discrete(3, (2, 1))}))
    assert flat.spec == (specs.Box(0, 1, (1,)), specs.Discrete(3), specs.Discrete(3))
    action = flat.read(spaces.to_data(spaces.to_space(flat.spec), ([0.25], 2, 1)))
    np.testing.assert_equal(action, (0.25, {"b": np.array([[2], [1]])}))


@pytest.mark.parametrize("pause", [0, 0.03])
def test_survives_the_reset_race(port, background, pause):
    served, starts = background(serve, Clock(), port, episodes=20), set()
    for _ in range(20):
        with listen(port) as client:
            answer(client, ACK, "SimInitMsg")
            starts.add(answer(client, field(1, choice(0)))["obsData"]["values"][0])
            answer(client, STOP)
            time.sleep(pause)  # The next episode's first message reaches this socket, and is lost.
    assert served.result() == len(starts) == 20


@pytest.mark.parametrize(
    ("reply", "error", "complaint"),
    [
        (None, ConnectionError, "disconnected without a stop"),
        (b"\xff rubbish", ProtocolError, "not a valid EnvActMsg"),
        (b"\x0a\x00", ProtocolError, "action: expected .*got nothing"),
        (field(1, choice(2)), jaxenv.SpecError, "expected 0 to 1, got 2"),
    ],
)
def test_a_faulty_agent_is_a_clear_error(port, background, reply, error, complaint):
    served = background(serve, Clock(), port)
    with listen(port) as client:
        answer(client, ACK, "SimInitMsg")
        client.recv() if reply is None else answer(client, reply)
    with pytest.raises(error, match=complaint):
        served.result()


def test_how_waiting_ends(port, background):
    with listen(port) as client:
        served = background(serve, Clock(), port)
        answer(client, STOP, "SimInitMsg")
        assert served.result() == 0
        served = background(serve, Clock(), port, timeout=1)
        answer(client, ACK, "SimInitMsg"), answer(client, STOP)
        assert served.result() == 1
    with listen(port) as client:
        served = background(serve, Clock(), port, timeout=1)
        answer(client, ACK, "SimInitMsg")
        with pytest.raises(TimeoutError, match="was silent for 1 s"):
            served.result()
    with listen(port), pytest.raises(TimeoutError, match="no agent answered"):
        serve(Clock(), port, timeout=0.05)
