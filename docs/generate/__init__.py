"""The parts of the manual and the README that come from the code and from recorded results.

A page asks for one between the lines `<!-- generated: NAME ARGUMENT -->` and `<!-- end -->`.
"""

import re
from collections.abc import Callable
from pathlib import Path

from docs.generate import environments, scores, summary, tables

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(<!-- generated: ([^\n]*) -->\n).*?(<!-- end -->)", re.DOTALL)

_WRITERS: dict[str, Callable[..., str]] = {
    "families": environments.write_index,
    "family": environments.write_family,
    "targets": scores.write_targets,
    "baselines": scores.write_baselines,
    "hardware": summary.write_hardware,
    "headline": summary.write_headline,
    "speeds": summary.write_speeds,
    "errors": summary.write_errors,
    "kernels": summary.write_kernels,
    "versions": tables.write_versions,
    "table": tables.write_table,
}


def fill(page: Path) -> str:
    """Return a page's text, with each generated part as it should be today."""

    def write(block: re.Match[str]) -> str:
        name, *arguments = block[2].split()
        return f"{block[1]}\n{_WRITERS[name](*arguments)}\n\n{block[3]}"

    return BLOCK.sub(write, page.read_text(encoding="utf-8"))
