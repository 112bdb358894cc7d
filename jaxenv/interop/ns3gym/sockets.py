"""A ZeroMQ socket that notices when its peer goes, and never waits past a deadline."""

import math
import time
import uuid
from collections.abc import Callable
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from jaxenv.interop.ns3gym.wire import MAX_BYTES

LOOPBACK = "127.0.0.1"
DEFAULT_TIMEOUT = 60.0

_POLL_MILLISECONDS = 100
_LINGER_MILLISECONDS = 1000


class WatchedSocket:
    """A socket, and a monitor of the connections that it loses."""

    def __init__(self, kind: int) -> None:
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self.socket: Any = context.socket(kind)
        self.socket.maxmsgsize = MAX_BYTES
        # A request that was resent unasked could be answered twice.
        self.socket.reconnect_ivl = 2**30
        self._monitor = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED, f"inproc://{uuid.uuid4()}"
        )
        self._poller = zmq.Poller()
        for socket in self.socket, self._monitor:
            self._poller.register(socket, zmq.POLLIN)

    def receive(self, deadline: float, check: Callable[[set[int]], None]) -> list[zmq.Frame] | None:
        """Return the next message, or `None` at the deadline.

        While there is none, `check` gets the descriptors of any lost connections, and may raise.
        """
        while True:
            left = (deadline - time.monotonic()) * 1000
            if self.socket in dict(
                self._poller.poll(math.ceil(max(0, min(left, _POLL_MILLISECONDS))))
            ):
                return self.socket.recv_multipart(copy=False)
            lost = self.lost()
            # A peer's last message may have arrived together with its departure.
            if lost and self.socket.poll(1):
                return self.socket.recv_multipart(copy=False)
            check(lost)
            if left <= 0:
                return None

    def lost(self) -> set[int]:
        """Return the descriptors of the connections lost or refused since the last call."""
        descriptors = set()
        while self._monitor.poll(0):
            descriptors.add(int(recv_monitor_message(self._monitor)["value"]))
        return descriptors

    def close(self, *, flush: bool) -> None:
        self.socket.disable_monitor()
        self._monitor.close(linger=0)
        self.socket.close(linger=_LINGER_MILLISECONDS if flush else 0)


def address(host: str, port: int, *, lowest: int) -> str:
    if not (isinstance(port, int) and lowest <= port < 2**16):
        raise ValueError(f"a port is a whole number from {lowest} to 65535, got {port!r}")
    return f"tcp://{host}:{port}"


def seconds(timeout: float | None) -> float:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, or None; got {timeout}")
    return math.inf if timeout is None else timeout
