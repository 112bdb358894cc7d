"""The benchmarks' recorded tables, each shown whole with its method."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[2] / "benchmarks" / "results" / "tables"
Table = dict[str, Any]


def read_table(name: str) -> Table:
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def read_column(name: str, column: str, prefix: str = "") -> list[Any]:
    """Return the unrounded values in the rows whose first cell begins with `prefix`."""
    table = read_table(name)
    return [
        row[table["columns"].index(column)] for row in table["rows"] if row[0].startswith(prefix)
    ]


def write_table(name: str) -> str:
    table = read_table(name)
    title, bracket, units = table["title"].partition(" (")
    caption = f"**{title}**{bracket}{units}. {table['method']} The section is `{table['section']}`."
    notes = (f"{note['text']}." for note in table["notes"])
    return "\n\n".join([caption, format_table(table["columns"], table["printed_rows"]), *notes])


def write_versions() -> str:
    """Return a row for each setup in which some tables were measured."""
    sections: dict[tuple[str, str], set[str]] = {}
    for table in map(read_table, sorted(path.stem for path in FOLDER.glob("*.json"))):
        versions = ", ".join(f"{name} {version}" for name, version in table["versions"].items())
        sections.setdefault((describe_hardware(table), versions), set()).add(table["section"])
    most, *others = sorted(sections, key=lambda setup: -len(sections[setup]))
    rows = [(", ".join(f"`{name}`" for name in sorted(sections[each])), *each) for each in others]
    return format_table(("Sections", "Hardware", "Versions"), [("All but these", *most), *rows])


def describe_hardware(table: Table) -> str:
    hardware = table["hardware"]
    cores = f"{hardware['cores']} core{'s' * (hardware['cores'] > 1)}"
    return f"{cores} of an {hardware['machine']} {hardware['device'].upper()}" + (
        f" ({hardware['processor']})" if "processor" in hardware else ""
    )


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
