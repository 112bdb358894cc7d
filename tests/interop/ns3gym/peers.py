"""The other side of the protocol, written without the code under test.

As a program it is a simulation: `peers.py PORT SEED FOLDER MANNER`.
"""

import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import zmq

ACK, STOP = b"\x08\x01", b"\x10\x01"
PATIENCE_MILLISECONDS = 60_000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(8 * number + 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(8 * number) + varint(value) if value else b""
    return varint(8 * number + 2) + varint(len(value)) + value if value else b""


def node(kind, body_type, body):
    url = b"type.googleapis.com/ns3opengym." + body_type.encode()
    return field(1, kind) + field(2, field(1, url) + field(2, body))


def choice(value):
    return node(1, "DiscreteDataContainer", field(1, value))


def init(n=2**31 - 1, pid=0):
    observation, action = (node(1, "DiscreteSpace", field(1, size)) for size in (n, 2))
    return field(1, pid) + field(2, pid) + field(3, observation) + field(4, action)


def state(value, over=False, game_over=False):
    return field(1, choice(value)) + field(2, 1.0) + field(3, int(over)) + field(4, int(game_over))


def open_socket(kind):
    peer = zmq.Context.instance().socket(kind)
    peer.linger, peer.rcvtimeo = 1000, PATIENCE_MILLISECONDS
    return peer


def simulate(port, *episodes):
    """Send each episode's frames on a connection of its own, and return all the replies."""
    replies = []
    for frames in episodes:
        with open_socket(zmq.REQ) as requester:
            requester.reconnect_ivl = 5
            requester.connect(f"tcp://127.0.0.1:{port}")
            for frame in frames:
                requester.send_multipart(frame if isinstance(frame, list) else [frame])
                replies.append(requester.recv())
                if replies[-1] == STOP:
                    break
    return replies


def listen(port):
    """Bind a new socket, as the ns3gym client does at each reset."""
    replier = open_socket(zmq.REP)
    for _ in range(1000):  # The last socket is closed in the background.
        try:
            replier.bind(f"tcp://127.0.0.1:{port}")
            return replier
        except zmq.ZMQError:
            time.sleep(0.002)
    raise TimeoutError(f"port {port} stayed in use")


if __name__ == "__main__":
    port, seed, folder, manner = sys.argv[1:]
    (Path(folder) / str(os.getpid())).touch()
    if manner == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        (Path(folder) / str(subprocess.Popen(["sleep", "600"]).pid)).touch()
    frames = [init(), state(int(seed)), state(1), state(2, over=True)]
    simulate(port, frames if manner == "sound" else frames[:2])
    if manner == "stubborn":
        time.sleep(600)
    sys.exit(0 if manner == "sound" else 3)
