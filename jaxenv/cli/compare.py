"""The command that sets runs side by side."""

import argparse
from pathlib import Path
from typing import Any

from jaxenv.cli import flags
from jaxenv.cli.flags import Command, Result
from jaxenv.core.files import check_writable, claim_number, write_atomically
from jaxenv.learn.runs import comparing
from jaxenv.learn.runs.curve import draw_curves


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        type=flags.path,
        nargs="+",
        metavar="DIR",
        help="a run, or a folder of one method's runs on several tasks",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", type=flags.path, metavar="FILE.png", help="default: compare-N.png")
    where.add_argument("--no-save", action="store_true", help="draw nothing")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def compare(arguments: argparse.Namespace) -> Result:
    """Print interquartile means with bootstrap intervals, and draw the curves together."""
    if (path := arguments.out) is not None:
        if path.suffix.lower() != ".png":
            raise ValueError(f"the picture is a PNG, so its name must end in .png, got {path}")
        check_writable(path, arguments.overwrite)
    methods, panels = comparing.compare(arguments.folders)
    if arguments.no_save:
        return {"methods": methods}, _table(methods)
    if path is None:
        path = _write_under_new_name(draw_curves(panels))
    else:
        write_atomically(path, draw_curves(panels), overwrite=arguments.overwrite)
    return {"methods": methods, "out": str(path)}, f"{_table(methods)}\nwrote {path}"


def _write_under_new_name(picture: bytes) -> Path:
    name = "compare-{}.png".format
    path = Path(name(claim_number(lambda number: Path(name(number)).touch(exist_ok=False))))
    try:
        write_atomically(path, picture, overwrite=True)
    except BaseException:
        path.unlink()
        raise
    return path


def _table(methods: list[dict[str, Any]]) -> str:
    rows = [("run", "IQM", "95% interval", "tasks", "seeds", "steps")]
    for each in methods:
        interval = "needs 2 seeds" if each["low"] is None else "{low:.5g} to {high:.5g}"
        seeds = sorted({len(returns) for returns in each["returns"].values()})
        counts = str(len(each["returns"])), "/".join(map(str, seeds)), f"{each['steps']:,}"
        rows.append((each["name"], f"{each['iqm']:.5g}", interval.format(**each), *counts))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    if methods[0]["normalised"]:
        lines.append("on each task, the worst seed here scores 0 and the best 1")
    return "\n".join(lines)


COMMANDS: dict[str, Command] = {"compare": (declare, compare)}
