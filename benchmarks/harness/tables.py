"""Tables, printed as Markdown and saved as JSON a row at a time, as the figures come in."""

import dataclasses
import json
import math
import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import jax
import llvmlite.binding as llvm
import numpy as np

import jaxenv
from jaxenv.core.files import claim_number, write_atomically

_VERSIONED = [
    *("jax", "gymnax", "pgx", "jumanji", "navix", "xminigrid", "jaxmarl", "gymnasium", "envpool"),
    *("brax", "craftax", "mujoco", "flashbax", "rejax", "d3rlpy"),
]


@dataclasses.dataclass(frozen=True)
class Cell:
    """What a table prints, and the unrounded value behind it, in the same unit."""

    text: str
    value: Any

    def __str__(self) -> str:
        return self.text


def cell(template: str, *parts: Any) -> Cell:
    """Format numbers, words or other cells. The value is that of the one part, or a list of all."""
    values = [_to_cell(part).value for part in parts]
    return Cell(template.format(*parts), values[0] if len(values) == 1 else values)


def series(template: str, parts: Sequence[Any], separator: str = ", ") -> Cell:
    """Format each part alike. The value is a list, however few they are."""
    cells = [cell(template, part) for part in parts]
    return Cell(separator.join(map(str, cells)), [each.value for each in cells])


def pair(template: str, first: Any, second: Any) -> Cell:
    return series(template, (first, second), " / ")


def ratio(times: float) -> Cell:
    return cell("{:.1f}x", times)


def millions(steps_per_second: float) -> Cell:
    rate = steps_per_second / 1e6
    return cell("{:.3g}" if rate < 100 else "{:,.0f}", rate)


def _to_cell(content: Any) -> Cell:
    """None is an empty cell. JSON has no NaN or infinity, so those are saved as words."""
    if isinstance(content, Cell):
        return content
    if content is None or isinstance(content, str):
        return Cell(content or "", content)
    number = np.asarray(content).item()
    return Cell(f"{number:,}", number if math.isfinite(number) else str(number))


class Report:
    """Where tables go: to the screen and, given a folder, to its report.md and a JSON file each."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.section: str | None = None
        self.hardware = {
            "device": jax.devices()[0].device_kind,
            "cores": os.cpu_count(),
            "machine": platform.machine(),
            "processor": llvm.get_host_cpu_name(),
        }
        # The first on the path is the one that is imported.
        installed = {each.name.lower(): each.version for each in [*distributions()][::-1]}
        self.versions = {"Python": platform.python_version(), "jaxenv": jaxenv.__version__}
        self.versions |= {name: installed[name] for name in _VERSIONED if name in installed}
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def print_setup(self) -> None:
        self.print(
            "\n## {device}, {cores} cores ({machine}, {processor})\n".format(**self.hardware)
        )
        self.print(", ".join(f"{name} {version}" for name, version in self.versions.items()))

    def add_table(self, title: str, *columns: str, method: str) -> "Table":
        return Table(self, title, columns, method)

    def print(self, text: str) -> None:
        print(text, flush=True)
        if self.folder:
            with (self.folder / "report.md").open("a", encoding="utf-8") as file:
                print(text, file=file)


class Table:
    """A table of a report. Its file is rewritten at each row, so a stopped run keeps its rows."""

    def __init__(self, report: Report, title: str, columns: Sequence[str], method: str) -> None:
        self.report, self.title, self.columns, self.method = report, title, columns, method
        self.rows: list[list[Cell]] = []
        self.notes: list[Cell] = []
        self.path = self._create_file(report.folder) if report.folder else None
        report.print(f"\n### {title}\n\n{method}\n")
        self._print_row(columns)
        self._print_row(["---"] * len(columns))

    def add_row(self, *contents: Cell | str | float | None) -> None:
        if len(contents) != len(self.columns):
            raise ValueError(
                f"{self.title!r} has {len(self.columns)} columns, but got a row of {len(contents)}"
            )
        self.rows.append([_to_cell(content) for content in contents])
        self._print_row(self.rows[-1])
        self._save()

    def add_note(self, template: str, *parts: Any) -> None:
        """Add a line of figures below the last row."""
        self.notes.append(cell(template, *parts))
        self.report.print(f"\n{self.notes[-1]}")
        self._save()

    def _print_row(self, cells: Sequence[Cell | str]) -> None:
        self.report.print("| " + " | ".join(map(str, cells)) + " |")

    def _create_file(self, folder: Path) -> Path:
        """Name it after the title, less its units. A repeated table gets a number."""
        words = re.findall(r"[a-z0-9]+", re.sub(r"\(.*\)|[,']", "", self.title.lower()))

        def path(number: int) -> Path:
            return folder / f"{'-'.join(words)}{f'.{number}' if number > 1 else ''}.json"

        return path(claim_number(lambda number: write_atomically(path(number), self._to_json())))

    def _save(self) -> None:
        if self.path:
            write_atomically(self.path, self._to_json(), overwrite=True)

    def _to_json(self) -> bytes:
        content = {
            "section": self.report.section,
            "title": self.title,
            "method": self.method,
            "hardware": self.report.hardware,
            "versions": self.report.versions,
            "columns": self.columns,
            "rows": [[each.value for each in row] for row in self.rows],
            "printed_rows": [[each.text for each in row] for row in self.rows],
            "notes": [dataclasses.asdict(note) for note in self.notes],
        }
        return json.dumps(content, indent=1).encode() + b"\n"
