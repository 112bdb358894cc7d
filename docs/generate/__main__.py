"""Bring the generated parts of the manual and the README up to date."""

import argparse
from pathlib import Path

from docs.generate import PAGES, ROOT, fill, tables
from jaxenv.core.files import write_atomically

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "report", nargs="?", type=Path, help="a folder from make bench, whose tables to record first"
)
if report := parser.parse_args().report:
    if not (found := sorted(report.glob("*.json"))):
        parser.error(f"{report} has no tables")
    for path in found:
        # A table that was measured again is numbered, and replaces the earlier one.
        name = path.name.partition(".")[0]
        latest = max(report.glob(f"{name}.*json"), key=lambda each: each.stat().st_mtime)
        write_atomically(tables.FOLDER / f"{name}.json", latest.read_bytes(), overwrite=True)
    if (chart := report / "speed.png").exists():
        write_atomically(ROOT / "docs/benchmarks" / chart.name, chart.read_bytes(), overwrite=True)

for page in PAGES:
    if (text := fill(page)) != page.read_text(encoding="utf-8"):
        write_atomically(page, text.encode(), overwrite=True)
        print(f"wrote {page.relative_to(ROOT)}")
