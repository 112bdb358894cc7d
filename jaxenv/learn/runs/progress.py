"""Training's progress, on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from jaxenv.learn.contract.arrays import Arrays

_LINES_IN_A_LOG = 10


@contextlib.contextmanager
def progress_bar(title: str, total: int, quiet: bool) -> Iterator[Callable[[int, Arrays], None]]:
    """Yield a function that shows the steps and metrics: as a live bar, or ten lines of a log."""
    console = Console(stderr=True, markup=False, highlight=False, quiet=quiet)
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
