"""What the processes of a run over several hosts do together. For a lone one, it is nothing.

All must enter the same collectives in the same order, so one that fails cannot simply leave. Each
collective here follows a meeting, and a process that has failed brings its message to the next.
"""

import contextlib
import contextvars
import dataclasses
import signal
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxenv.learn.runs import signals

_MESSAGE_BYTES = 1000
_NOTE = np.dtype([("number", "<i8"), ("signal", "u1"), ("message", f"S{_MESSAGE_BYTES}")])


@dataclasses.dataclass
class _Stop:
    """The signals that this process has received, and whether all have agreed to stop for one."""

    received: list[int]
    is_agreed: bool = False


_stop: contextvars.ContextVar[_Stop | None] = contextvars.ContextVar("stop", default=None)


class FailedElsewhereError(OSError):
    """Another process has failed, and all are leaving."""


class OutOfStepError(OSError):
    """This process failed within a collective, so it can neither tell the others nor wait."""


def is_alone() -> bool:
    return jax.process_count() == 1


def is_leader() -> bool:
    """Return whether this is the one process that writes and reports."""
    return jax.process_index() == 0


@contextlib.contextmanager
def together(describe: Callable[[Exception], str]) -> Iterator[None]:
    """End the block on every process at once, with the error or the signal of any. Blocks nest."""
    if is_alone() or _stop.get():
        yield
        return
    with contextlib.ExitStack() as held:
        received = held.enter_context(signals.deferred(signal.SIGINT, *signals.TERMINATING))
        held.callback(_stop.reset, _stop.set(_Stop(received)))
        _meet()
        try:
            yield
        except (FailedElsewhereError, OutOfStepError):
            raise
        except Exception as error:
            _exchange(0, describe(error))
            raise
        except (KeyboardInterrupt, SystemExit):
            _meet()  # The leader may still be saving.
            raise
        _meet()


@contextlib.contextmanager
def in_step() -> Iterator[None]:
    """Enter a block of collectives once every process is ready to. It must wait for its results."""
    if is_alone():
        yield
        return
    _meet()
    with _collective():
        yield


def from_leader(number: int) -> int:
    """Return the number that the leader passes, once every process has got this far."""
    return number if is_alone() else _meet(number)


def require_same(text: str, what: str) -> None:
    digest = zlib.crc32(text.encode())
    if from_leader(digest) != digest:
        raise ValueError(f"the processes' {what} differ; start the same command on each")
    from_leader(0)  # So that no process begins on anything before it has heard of a difference.


def gathered(tree: Any) -> Any:
    """Return arrays whole, in NumPy, whichever hosts hold their parts. Every process must call."""
    if is_alone():
        return jax.device_get(tree)
    with in_step():
        return multihost_utils.process_allgather(tree, tiled=True)


def _meet(number: int = 0) -> int:
    notes = _exchange(number, "")
    for process, message in enumerate(notes["message"]):
        if message:
            raise FailedElsewhereError(f"process {process}: {message.decode(errors='ignore')}")
    # Once only: a scheduler signals each process in turn, and a late one must not stop the save.
    if (stop := _stop.get()) and not stop.is_agreed and notes["signal"].any():
        stop.is_agreed = True
        raise signals.exception_for(int(notes["signal"].max()))
    return int(notes["number"][0])


def _exchange(number: int, message: str) -> np.ndarray:
    """Return every process's note."""
    stop = _stop.get()
    received = stop.received[0] if stop and stop.received else 0
    note = np.array([(number, received, message.encode(errors="replace"))], _NOTE)
    with _collective():
        return multihost_utils.process_allgather(note.view(np.uint8), tiled=True).view(_NOTE)


@contextlib.contextmanager
def _collective() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OutOfStepError from error
