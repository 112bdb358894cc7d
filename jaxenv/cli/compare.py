"""The command that sets runs side by side."""

import argparse
from pathlib import Path

from jaxenv import learn
from jaxenv.cli import flags
from jaxenv.cli.flags import Command, Result
from jaxenv.core.files import check_writable, claim_number
from jaxenv.learn.experiments.compare import figure_format


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        type=flags.path,
        nargs="+",
        metavar="DIR",
        help="a run, or a folder of one method's runs on several tasks",
    )
    parser.add_argument(
        "--baselines", action="store_true", help="add the manual's baselines on the same tasks"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--out", type=flags.path, metavar="FILE", help="a PNG, PDF or SVG; default: compare-N.png"
    )
    where.add_argument("--no-save", action="store_true", help="draw nothing")
    parser.add_argument("--column", metavar="NAME", help="the metric to draw; default: the return")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def compare(arguments: argparse.Namespace) -> Result:
    """Print interquartile means with bootstrap intervals, and draw the curves together."""
    if (path := arguments.out) is not None:
        figure_format(path)
        check_writable(path, arguments.overwrite)
    comparison = learn.compare(arguments.folders, baselines=arguments.baselines)
    if arguments.no_save:
        return {"methods": comparison.methods}, str(comparison)
    if path is None:
        path = _plot_under_new_name(comparison, arguments.column)
    else:
        comparison.plot(path, arguments.column, overwrite=arguments.overwrite)
    return {"methods": comparison.methods, "out": str(path)}, f"{comparison}\nwrote {path}"


def _plot_under_new_name(comparison: learn.Comparison, column: str | None) -> Path:
    name = "compare-{}.png".format
    path = Path(name(claim_number(lambda number: Path(name(number)).touch(exist_ok=False))))
    try:
        return comparison.plot(path, column, overwrite=True)
    except BaseException:
        path.unlink()
        raise


COMMANDS: dict[str, Command] = {"compare": (declare, compare)}
