"""Starting a simulation for each episode, and making sure that it ends."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence

_SECONDS_TO_FINISH = 5


class Launcher:
    """Runs a command in a process group of its own, since `ns3 run` starts further processes."""

    def __init__(
        self, command: Sequence[str | os.PathLike[str]], cwd: str | os.PathLike[str] | None
    ) -> None:
        if isinstance(command, str | bytes | os.PathLike) or not command:
            raise TypeError(
                'command is a list of arguments and no shell reads it, as in ["./ns3", "run", '
                f'"scenario --openGymPort={{port}} --simSeed={{seed}}"]; got {command!r}'
            )
        self.command, self._cwd = [os.fspath(argument) for argument in command], cwd
        self._child: subprocess.Popen[bytes] | None = None

    def mentions(self, placeholder: str) -> bool:
        return any(placeholder in argument for argument in self.command)

    def start(self, port: int, seed: int) -> None:
        arguments = [
            argument.replace("{port}", str(port)).replace("{seed}", str(seed))
            for argument in self.command
        ]
        self._child = subprocess.Popen(
            arguments, cwd=self._cwd, stdin=subprocess.DEVNULL, start_new_session=True
        )

    def exit_status(self, wait: float = 0) -> int | None:
        """Return the status of the latest child, or `None` if it still runs after `wait` s."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return None if self._child is None else self._child.wait(wait)
        return None

    def finish(self, *, told_to_stop: bool) -> None:
        """End the latest child and its own children. One that is stopping may write its traces."""
        if self._child is None:
            return
        try:
            if self.exit_status(_SECONDS_TO_FINISH if told_to_stop else 0) is None:
                _signal(self._child, signal.SIGTERM)
                self.exit_status(1)
        finally:
            _signal(self._child, signal.SIGKILL)
            self._child.wait()
            self._child = None


def _signal(child: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)
