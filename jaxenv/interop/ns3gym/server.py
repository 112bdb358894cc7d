"""The simulator's part: an env that an ns3-gym agent can play."""

import contextlib
import json
import time
from typing import Any

import jax
import numpy as np
import zmq

from jaxenv.core.env import Env
from jaxenv.core.timestep import TimeStep
from jaxenv.interop import rewards
from jaxenv.interop.episode import Episode, whole_info
from jaxenv.interop.ns3gym import wire
from jaxenv.interop.ns3gym.flat_actions import FlatActions
from jaxenv.interop.ns3gym.sockets import DEFAULT_TIMEOUT, LOOPBACK, WatchedSocket, address, seconds
from jaxenv.interop.ns3gym.spaces import to_data, to_space, vector
from jaxenv.interop.ns3gym.wire import ProtocolError

_SECONDS_BETWEEN_TRIES = 0.01


class _Requester:
    """One connection to the agent, as a simulation has for its one episode."""

    def __init__(self, endpoint: str) -> None:
        self._endpoint, self._watched = endpoint, WatchedSocket(zmq.REQ)
        try:
            self._watched.socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise ValueError(f"cannot connect to {endpoint}: {error.strerror}") from None

    def ask(self, frame: bytes, reply_type: str, timeout: float) -> dict[str, Any]:
        self._watched.socket.send(frame)
        frames = self._watched.receive(time.monotonic() + timeout, self._check)
        if frames is None:
            raise TimeoutError(f"the agent at {self._endpoint} was silent for {timeout:g} s")
        if len(frames) != 1:
            raise ProtocolError(f"the agent replied with {len(frames)} frames, not one")
        return wire.decode(reply_type, frames[0].bytes)

    def close(self) -> None:
        self._watched.close(flush=False)

    def _check(self, lost: set[int]) -> None:
        if lost:
            raise ConnectionError(
                f"the agent at {self._endpoint} disconnected without a stop: it died, or sent "
                f"more than {wire.MAX_BYTES} bytes"
            )


class _Server:
    def __init__(self, env: Env, endpoint: str, timeout: float, seed: int | None) -> None:
        self._episode, self._generator = Episode(env), np.random.default_rng(seed)
        self._endpoint, self._timeout = endpoint, timeout
        spec = self._episode.spec
        # The client never reshapes, so only a vector can lie in the space that it builds.
        self._observations = to_space(jax.tree.map(vector, spec.observation))
        self._actions = FlatActions(spec.action)
        # The process ids stay 0, since a client may signal them.
        spaces = {"obsSpace": self._observations, "actSpace": to_space(self._actions.spec)}
        self._init = wire.encode("SimInitMsg", **spaces)

    def meet(self) -> _Requester | None:
        """Return a connection that an agent has acknowledged, or `None` if it asked for a stop.

        A client binds a new socket at each reset. What went to the old one is lost, so the first
        message is sent again, on a new connection, for as long as connections are lost.
        """
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.ExitStack() as cleanup:
                requester = cleanup.enter_context(contextlib.closing(_Requester(self._endpoint)))
                with contextlib.suppress(ConnectionError, TimeoutError):
                    if requester.ask(self._init, "SimInitAck", left)["stopSimReq"]:
                        return None
                    cleanup.pop_all()
                    return requester
            time.sleep(_SECONDS_BETWEEN_TRIES)
        raise TimeoutError(f"no agent answered at {self._endpoint} in {self._timeout:g} s")

    def play(self, requester: _Requester) -> None:
        timestep = self._episode.reset(self._generator)
        while True:
            reply = requester.ask(self._state(timestep), "EnvActMsg", self._timeout)
            if reply["stopSimReq"] or timestep.done:
                return
            timestep = self._episode.step(self._generator, self._actions.read(reply["actData"]))

    def _state(self, timestep: TimeStep) -> bytes:
        info = whole_info(timestep)
        if timestep.action_mask is not None:
            info["action_mask"] = timestep.action_mask
        if rewards.has_parts(timestep.reward):
            info["rewards"] = timestep.reward
        return wire.encode(
            "EnvStateMsg",
            obsData=to_data(self._observations, timestep.observation),
            reward=float(rewards.total(timestep.reward)),
            isGameOver=bool(timestep.done),
            reason="GameOver" if timestep.terminated else "SimulationEnd",
            info=json.dumps(info, default=np.ndarray.tolist) if info else "",
        )


def serve(
    env: Env,
    port: int = 5555,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    host: str = LOOPBACK,
) -> int:
    """Play the simulator's part for the ns3-gym agent that listens on `port`.

    Return the number of episodes served, after `episodes` of them, or once the agent has stopped
    one and not come back within `timeout` seconds. An agent that never comes, or that dies or is
    silent for that long during an episode, is an error. `None` waits for ever.
    """
    if episodes is not None and episodes < 1:
        raise ValueError(f"episodes must be at least 1, got {episodes}")
    server, served = _Server(env, address(host, port, lowest=1), seconds(timeout), seed), 0
    while served != episodes:
        try:
            requester = server.meet()
        except TimeoutError:
            if served:
                break
            raise
        if requester is None:
            break
        with contextlib.closing(requester):
            server.play(requester)
        served += 1
    return served
