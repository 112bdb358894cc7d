import subprocess
import sys
import time

import jax
import numpy as np
import pytest
import zmq

import jaxenv
from jaxenv.interop.ns3gym import ProtocolError, connect, spaces, wire
from tests.interop.ns3gym import peers
from tests.interop.ns3gym.peers import ACK, STOP, choice, field, init, simulate, state

pytestmark = pytest.mark.usefixtures("quick_compiles")

ONE = np.ones(1, int)


@pytest.fixture
def port():
    return peers.free_port()


def command(folder, manner):
    return [sys.executable, peers.__file__, "{port}", "{seed}", folder, manner]


def survivors(folder):
    """Return the processes that left their ids in `folder`, and still run a moment later."""
    for _ in range(200):
        listing = ["ps", "-o", "stat=", "-p", ",".join(path.name for path in folder.iterdir())]
        states = subprocess.run(listing, capture_output=True, text=True).stdout.split()
        if not (running := [each for each in states if not each.startswith("Z")]):
            break
        time.sleep(0.01)
    return running


@pytest.mark.parametrize(
    "name",
    ["opengym_full_episode", "opengym2_dict", "rl_tcp_time", "nested_game_over", "double_action"],
)
def test_plays_a_recorded_simulation_as_the_real_client_did(
    key, port, background, recordings, name
):
    said, answered = recordings[name][0::2], recordings[name][1::2]
    frames = [bytes.fromhex(message["hex"]) for message in said]
    states = [message["expected"] for message in said[1:]]
    over = states[-1]["isGameOver"]
    simulation = background(simulate, port, frames, *[frames[:2]] * over)
    with jax.enable_x64(), connect(port) as batch:
        spec = batch.env_spec
        actions = [
            spaces.from_data(spec.action, m["expected"]["actData"], "") for m in answered[1:-1]
        ]
        now, timestep = batch.reset(key)
        for action, sent in zip(actions, states[1:], strict=True):
            now, timestep = batch.step(key, now, jax.tree.map(lambda x: x[None], action))
            seen = jax.tree.map(lambda x: np.asarray(x)[0], timestep.final_observation)
            assert spaces.to_data(said[0]["expected"]["obsSpace"], seen) == sent["obsData"]
            assert (timestep.reward, batch.simulator.info) == (sent["reward"], [sent["info"]])
    assert timestep.terminated == (over and states[-1]["reason"] == "GameOver")
    assert timestep.truncated == (over and states[-1]["reason"] == "SimulationEnd")
    replies = simulation.result()
    assert (replies[0], replies[len(frames) - 1], replies[-1]) == (ACK, STOP, STOP)
    for reply, action, theirs in zip(replies[1:], actions, answered[1:], strict=False):
        ours = wire.decode("EnvActMsg", reply)["actData"]
        np.testing.assert_equal(spaces.from_data(spec.action, ours, ""), action)
        assert isinstance(spec.action, dict) or reply.hex() == theirs["hex"]


def test_episodes_follow_each_other_on_several_ports(key, background):
    ports = peers.free_port(), peers.free_port()
    empty = [init(), state(0, over=True)]
    cut = [init(), state(10), state(11), state(12, over=True)]
    lost = [init(), state(20), state(21, over=True, game_over=True)]
    simulations = (
        background(simulate, ports[0], empty, *[cut] * 3),
        background(simulate, ports[1], *[lost] * 5),
    )
    with connect(ports) as batch:
        _, seen = jaxenv.rollout(key, batch, lambda key, timestep: np.array([1, 0]), 4)
    assert seen.observation.T.tolist() == [[10, 11, 10, 11], [20] * 4]
    assert seen.next_observation.T.tolist() == [[11, 12, 11, 12], [21] * 4]
    assert seen.truncated.T.tolist() == [[0, 1, 0, 1], [0] * 4]
    assert seen.terminated.T.tolist() == [[0] * 4, [1] * 4]
    assert simulations[1].result() == [ACK, field(1, choice(0)), STOP] * 4 + [ACK, STOP]


def test_what_a_last_observation_lacks_is_taken_from_the_one_before(key, port, background):
    def frame(load, queue, **fields):
        box = {"type": "Box", "dtype": "UINT", "shape": [2], "values": load}
        parts = {"load": spaces.tuple_node([box]), "queue": {"type": "Discrete", "value": queue}}
        return wire.encode("EnvStateMsg", obsData=spaces.dict_node(parts), **fields)

    spec = {"load": (jaxenv.specs.Box(0, 9, (2,), np.uint32),), "queue": jaxenv.specs.Discrete(9)}
    start = wire.encode("SimInitMsg", obsSpace=spaces.to_space(spec))
    absent = wire.encode("EnvStateMsg", isGameOver=True, reason="GameOver")
    episodes = [
        [start, frame([1, 2], 1), frame([3, 4], 2), frame([], 3, isGameOver=True, reward=5)],
        [start, frame([5, 6], 4), absent],
        [start, frame([7, 8], 5), frame([], 6)],
    ]
    background(simulate, port, *episodes)
    with connect(port) as batch:
        end, seen = jax.device_get(jaxenv.rollout(key, batch, lambda key, timestep: (), 3))
        with pytest.raises(ProtocolError, match="expected 2 numbers"):  # Not its last.
            batch.step(key, end.state, ())
    assert seen.next_observation["load"][0][:, 0].tolist() == [[3, 4], [3, 4], [5, 6]]
    assert seen.next_observation["queue"].ravel().tolist() == [2, 3, 4]
    assert (seen.reward[1], seen.truncated[1], seen.terminated[2]) == (5, True, True)


def test_absent_spaces_and_a_float_override(key, port, background):
    background(simulate, port, [b"", b"", b""])
    with connect(port) as batch:
        assert batch.step(key, batch.reset(key)[0], ())[1].observation == ()
    space = spaces.to_space(jaxenv.specs.Box(-1, 1, (2, 1), np.float64))
    frames = [wire.encode("SimInitMsg", actSpace=space), b"", b""]
    simulation = background(simulate, port := peers.free_port(), frames)
    with connect(port, float_dtype="FLOAT") as batch:
        with pytest.raises(jaxenv.SpecError, match=r"expected -1\.0 to 1\.0 at index \[1, 0\]"):
            batch.step(key, batch.reset(key)[0], [[[0], [2]]])
        batch.step(key, batch.reset(key)[0], [[[0.5], [-1]]])
    sent = wire.decode("EnvActMsg", simulation.result()[1])["actData"]
    assert (sent["dtype"], sent["values"]) == ("FLOAT", [0.5, -1])


def test_a_command_starts_each_episode_with_a_seed_from_the_key(key, tmp_path):
    with connect([0, 0], command(tmp_path, "sound")) as batch:
        play = jax.jit(lambda key: jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 3)[1])
        first, again = (play(key).observation[::2].ravel().tolist() for _ in range(2))
    assert first == again
    assert len(set(first)) == 4
    assert survivors(tmp_path) == []


def test_a_command_that_dies_gives_its_status(key, tmp_path):
    with connect(0, command(tmp_path, "crash")) as batch:
        now, _ = batch.reset(key)
        with pytest.raises(ConnectionError, match="exited with status 3"):
            batch.step(key, now, ONE)
    with pytest.raises(ConnectionError, match="exited with status 7"):
        connect(0, [sys.executable, "-c", "exit(7)", "{port}; no shell reads this"])
    with pytest.raises(FileNotFoundError, match="no-such-launcher"):
        connect(0, [tmp_path / "no-such-launcher", "{port}"])


def test_a_command_that_will_not_end_is_killed_with_its_children(key, tmp_path):
    unseeded = [part.replace("{seed}", "1") for part in map(str, command(tmp_path, "stubborn"))]
    with pytest.raises(ConnectionError, match="disconnected"), connect(0, unseeded) as batch:
        batch.step(key, batch.reset(key)[0], ONE)
    assert len(list(tmp_path.iterdir())) == 2
    assert survivors(tmp_path) == []


def test_a_process_id_from_the_wire_is_never_signalled(port, background):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        background(simulate, port, [init(pid=bystander.pid), state(0)])
        connect(port).close()
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.parametrize(
    ("episodes", "error", "complaint"),
    [
        ([[init(), state(0)]], ConnectionError, "disconnected"),
        ([[init(), state(0), b"\xff rubbish"]], ProtocolError, "not a valid EnvStateMsg"),
        ([[init(), state(0), [state(1), b"more"]]], ProtocolError, "not a single frame"),
        ([[init(), state(0), b""]], ProtocolError, "observation: expected .*got nothing"),
        ([[init(), state(0), state(1, True)], [init(5)]], ProtocolError, "but the first had"),
        ([[init(), state(0, True)]] * 10, ProtocolError, "over before their first step"),
    ],
)
def test_a_faulty_simulation_is_a_clear_error(key, port, background, episodes, error, complaint):
    background(simulate, port, *episodes)
    with pytest.raises(error, match=complaint), connect(port) as batch:
        batch.step(key, batch.reset(key)[0], ONE)


@pytest.mark.parametrize(
    ("last", "error", "complaint"),
    [
        (None, TimeoutError, "was silent for 1 s"),
        (2**24 + 1, ConnectionError, "more than 16777216"),
    ],
)
def test_a_silent_or_oversized_reply_ends_the_wait(key, port, background, last, error, complaint):
    def misbehave():
        requester.connect(f"tcp://127.0.0.1:{port}")
        for frame in init(), state(0):
            requester.send(frame), requester.recv()
        if last:
            requester.send(bytes(last))

    with peers.open_socket(zmq.REQ) as requester:
        requester.linger, finished = 0, background(misbehave)
        with (
            pytest.raises(error, match=complaint),
            connect(port, timeout=60 if last else 1) as batch,
        ):
            batch.step(key, batch.reset(key)[0], ONE)
        finished.result()


def test_bad_arguments(port):
    with pytest.raises(TimeoutError, match=f"no simulation came to port {port} in 0.05 s"):
        connect(port, timeout=0.05)
    with peers.listen(port), pytest.raises(OSError, match="cannot listen on"):
        connect(port)
    for arguments, complaint in [
        ({"port": 0}, "needs a `command`"),
        ({"port": 70000}, "0 to 65535"),
        ({"port": 0, "command": ["./ns3"]}, "must contain"),
        ({"port": port, "command": "./ns3 run x"}, "list of arguments"),
        ({"port": port, "timeout": 0}, "positive number"),
        ({"port": port, "float_dtype": "half"}, "FLOAT"),
    ]:
        with pytest.raises((ValueError, TypeError), match=complaint):
            connect(**arguments)
