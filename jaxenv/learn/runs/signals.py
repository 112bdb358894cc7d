"""Holding back the signals that would end the process, until a run has been saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# What Slurm, Docker and `kill` send, and a terminal that closes. Windows has only the first.
TERMINATING = tuple(each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP"))
_DEFAULT_HANDLERS = signal.SIG_DFL, signal.default_int_handler


def exception_for(number: int) -> BaseException:
    """Return what ends the process with the status that a shell gives for this signal."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


@contextlib.contextmanager
def deferred(*numbers: int) -> Iterator[list[int]]:
    """Yield a list of the signals that arrive, and raise for the first if the block ends well.

    A signal that is ignored, as under `nohup`, or that has a handler of its own is left alone. So
    are all outside the main thread. A second Ctrl-C kills. The others may come twice for one
    request, as from `timeout` or a closing terminal, so they wait every time.
    """
    received: list[int] = []

    def receive(number: int, _: Any) -> None:
        received.append(number)
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)

    is_main = threading.current_thread() is threading.main_thread()
    free = [each for each in numbers if is_main and signal.getsignal(each) in _DEFAULT_HANDLERS]
    handlers = {number: signal.signal(number, receive) for number in free}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        raise exception_for(received[0])
