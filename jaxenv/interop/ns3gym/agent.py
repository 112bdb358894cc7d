"""The agent's part: ns-3 simulations as a `HostBatch`."""

import contextlib
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import jax
import numpy as np

from jaxenv import specs
from jaxenv.batch.host import HostBatch, Simulator
from jaxenv.core.timestep import TimeStep
from jaxenv.interop.ns3gym import wire
from jaxenv.interop.ns3gym.launcher import Launcher
from jaxenv.interop.ns3gym.link import Link
from jaxenv.interop.ns3gym.sockets import DEFAULT_TIMEOUT, LOOPBACK, seconds
from jaxenv.interop.ns3gym.spaces import from_data, from_space, to_data
from jaxenv.interop.ns3gym.wire import Node, ProtocolError
from jaxenv.interop.values import rows
from jaxenv.specs import EnvSpec

_MOST_EMPTY_EPISODES = 10
_ACK = wire.encode("SimInitAck", done=True)


class Simulations(Simulator):
    """One simulation for each link. They are all set going before any is waited for.

    Attributes:
        ports: Each lane's port.
        info: The free text that came with each lane's latest step.
    """

    def __init__(
        self,
        links: list[Link],
        cleanup: contextlib.ExitStack,
        seeded: bool,
        float_dtype: str | None,
    ) -> None:
        self.n, self.ports = len(links), [link.port for link in links]
        self.info = [""] * self.n
        self._links, self._seeded, self._float_dtype = links, seeded, float_dtype
        self._finalizer = weakref.finalize(self, cleanup.close)  # It also runs at exit.
        self._spaces: tuple[Node | None, Node | None] | None = None
        self._generators = [np.random.default_rng([0, lane]) for lane in range(self.n)]
        self._latest: dict[int, Any] = {}
        self._unplayed = self._start(range(self.n))

    def reset(self, seed: int) -> tuple[Any, None]:
        self._generators = [np.random.default_rng([seed, lane]) for lane in range(self.n)]
        # A simulation that has only just begun will do, unless it needs the new seed.
        kept, self._unplayed = {} if self._seeded else self._unplayed, {}
        self._unplayed = kept | self._start(lane for lane in range(self.n) if lane not in kept)
        return _stacked(self._unplayed[lane] for lane in range(self.n)), None

    def step(self, action: Any) -> TimeStep:
        frames = [self._action_frame(rows(lane, action)) for lane in range(self.n)]
        self._unplayed = {}
        for link, frame in zip(self._links, frames, strict=True):
            link.reply(frame)
        states = [link.receive("EnvStateMsg") for link in self._links]
        final = [self._observation(*pair) for pair in enumerate(states)]
        reward: Any = np.array([state["reward"] for state in states], np.float32)
        over = np.array([state["isGameOver"] for state in states])
        game_over = np.array([state["reason"] == "GameOver" for state in states])
        self.info = [state["info"] for state in states]
        self._unplayed = self._start(np.flatnonzero(over).tolist())
        return TimeStep(
            observation=_stacked(self._unplayed.get(*pair) for pair in enumerate(final)),
            final_observation=_stacked(final),
            reward=reward,
            terminated=over & game_over,
            truncated=over & ~game_over,
            action_mask=None,
            final_action_mask=None,
            info={},
        )

    def close(self) -> None:
        self._finalizer()

    def _start(self, lanes: Iterable[int]) -> dict[int, Any]:
        """Replace these lanes' simulations, and return the first observation of each."""
        waiting, first = list(lanes), {}
        for _ in range(_MOST_EMPTY_EPISODES):
            for lane in waiting:
                # Never 0, which scenarios take to mean "choose one yourself".
                self._links[lane].launch(int(self._generators[lane].integers(1, 2**31)))
            for lane in waiting:
                self._adopt_spaces(self._links[lane].receive("SimInitMsg"), self.ports[lane])
                self._links[lane].reply(_ACK)
            for lane in waiting:
                if not (state := self._links[lane].receive("EnvStateMsg"))["isGameOver"]:
                    first[lane] = self._observation(lane, state)
            if not (waiting := [lane for lane in waiting if lane not in first]):
                return first
        raise ProtocolError(
            f"{_MOST_EMPTY_EPISODES} simulations in a row on port {self.ports[waiting[0]]} "
            "were over before their first step"
        )

    def _adopt_spaces(self, init: dict[str, Any], port: int) -> None:
        spaces = init["obsSpace"], init["actSpace"]
        if self._spaces is None:
            self._spaces, self.spec = spaces, EnvSpec(*map(from_space, spaces))
        elif spaces != self._spaces:
            raise ProtocolError(
                f"the simulation on port {port} has the spaces {tuple(map(from_space, spaces))}, "
                f"but the first had {(self.spec.observation, self.spec.action)}"
            )

    def _observation(self, lane: int, state: dict[str, Any]) -> Any:
        # When its time runs out, a scenario may have gathered nothing since the last decision.
        stand_in = self._latest[lane] if state["isGameOver"] else None
        seen = from_data(self.spec.observation, state["obsData"], "observation", stand_in)
        self._latest[lane] = seen
        return seen

    def _action_frame(self, action: Any) -> bytes:
        # A scenario checks nothing, and some crash on an action that is out of range.
        specs.validate(self.spec.action, action, name="action")
        space = self._spaces and self._spaces[1]
        return wire.encode("EnvActMsg", actData=space and to_data(space, action, self._float_dtype))


def connect(
    port: int | Sequence[int] = 5555,
    command: Sequence[str | os.PathLike[str]] | None = None,
    *,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    float_dtype: Literal["FLOAT", "DOUBLE"] | None = None,
    host: str = LOOPBACK,
) -> HostBatch:
    """Listen for ns3-gym simulations, and return them as a `HostBatch` once they have connected.

    Each episode is a new simulation. Its game over is a termination, and the end of its simulated
    time a truncation. `batch.simulator.info` has each lane's latest text. If an episode's last
    observation is empty, the one before it stands in.

    Args:
        port: One port for each lane. With a `command`, 0 picks a free one.
        command: The arguments that start a simulation, in which "{port}" and "{seed}" are filled
            in. Without it, something else must start one for each episode.
        cwd: Where to run the command.
        timeout: The seconds to wait for any one message; `None` for ever.
        float_dtype: What to send float actions as, for a scenario that reads another type than it
            declares.
        host: The interface to listen on. The protocol has no authentication.
    """
    ports = np.atleast_1d(port).tolist()
    if float_dtype not in (None, "FLOAT", "DOUBLE"):
        raise ValueError(f'float_dtype must be "FLOAT", "DOUBLE" or None, got {float_dtype!r}')
    if not ports:
        raise ValueError("connect needs at least one port")
    launchers = [None if command is None else Launcher(command, cwd) for _ in ports]
    if (launcher := launchers[0]) is None and 0 in ports:
        raise ValueError("port 0 picks a free port, so it needs a `command` to tell it to")
    if launcher and (0 in ports or len(ports) > 1) and not launcher.mentions("{port}"):
        raise ValueError('the command must contain "{port}", or the simulation cannot find its own')
    cleanup = contextlib.ExitStack()
    try:
        links = [
            cleanup.enter_context(contextlib.closing(Link(host, *pair, seconds(timeout))))
            for pair in zip(ports, launchers, strict=True)
        ]
        seeded = launcher is not None and launcher.mentions("{seed}")
        return HostBatch(Simulations(links, cleanup, seeded, float_dtype))
    except BaseException:
        cleanup.close()
        raise


def _stacked(observations: Iterable[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.stack(parts), *observations)
