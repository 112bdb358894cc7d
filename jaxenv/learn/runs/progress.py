"""Training's progress, on standard error."""

import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from rich import progress
from rich.console import Console

from jaxenv.learn.contract.arrays import Arrays

_LINES_IN_A_LOG = 10
# What writing to a pipe with no reader gives, and to a terminal that has closed.
_READER_LEFT = errno.EPIPE, errno.EIO


class _Lossy:
    """A stream that drops what it cannot write."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._despite_errors():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._despite_errors():
            self._stream.flush()

    @contextlib.contextmanager
    def _despite_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _READER_LEFT:
                silence(self._stream)


def lossy_stderr() -> Any:
    """Return standard error in a form that cannot fail, as no work is worth less than its log."""
    return sys.stderr and _Lossy(sys.stderr)


def silence(stream: TextIO) -> None:
    """Send a dead stream's output nowhere, or Python would fail to flush it at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextlib.contextmanager
def progress_bar(title: str, total: int, quiet: bool) -> Iterator[Callable[[int, Arrays], None]]:
    """Yield a function that shows the steps and metrics: as a live bar, or ten lines of a log."""
    console = Console(file=lossy_stderr(), markup=False, highlight=False, quiet=quiet)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    mean_return, evaluated, logged = "none yet", "", 0

    def show(steps: int, metrics: Arrays) -> None:
        nonlocal mean_return, evaluated, logged
        ended = metrics["episodes"] > 0
        if ended.any():
            mean_return = f"{metrics['mean_return'][ended].mean():.2f}"
        if "eval_return" in metrics:
            evaluated = f", evaluated {metrics['eval_return'].mean():.2f}"
        status = f"{title}: {steps:,} steps, return {mean_return}{evaluated}"
        bar.update(task, completed=steps, description=status)
        if bar.disable and (due := steps * _LINES_IN_A_LOG // total) > logged:
            console.print(status)
            logged = due

    bar = progress.Progress(*columns, console=console, disable=quiet or not console.is_interactive)
    with contextlib.nullcontext() if bar.disable else bar:  # An old Rich leaves a blank line.
        task = bar.add_task(f"{title}: compiling", total=total)
        yield show
