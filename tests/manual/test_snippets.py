"""The code in the README, the manual and the docstrings runs as it is written."""

import base64
import re

import pytest

from tests.manual.pages import ROOT, output_of, read_program

# One runs as a notebook, and the others beside the peers.
ELSEWHERE = "tutorial.md", "coming-from.md", "jax-libraries.md"
PAGES = [
    pytest.param(page, id=name, marks=() if name.startswith("guides") else pytest.mark.exhaustive)
    for page in sorted(ROOT.glob("docs/**/*.md"))
    if read_program(page) and page.name not in ELSEWHERE
    for name in [page.relative_to(ROOT / "docs").as_posix()]
]
RUN_DOCSTRINGS = """
import doctest

runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
for module in jaxenv, data, learn, ops, specs, wrappers:
    for name in module.__all__:
        text = getattr(module, name).__doc__ or ""
        runner.run(parser.get_doctest(text, dict(globals()), name, None, None))
print(runner.failures, "failed of", runner.tries)
"""


@pytest.mark.slow
def test_the_readme_prints_what_it_says(tmp_path):
    shape, *scores = output_of("-c", read_program("README.md"), folder=tmp_path).splitlines()
    assert shape == "(128, 4096, 4)"
    assert [*map(float, scores)] == [pytest.approx(22.2, abs=0.6), pytest.approx(500, abs=10)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_code_runs(page, tmp_path):
    script = read_program(page) + "print('reached the end')"
    assert output_of("-c", script, folder=tmp_path).endswith("reached the end\n")


@pytest.mark.slow
def test_the_docstrings_examples_print_what_they_show(tmp_path):
    script = read_program("docs/reference/api/jaxenv.md") + RUN_DOCSTRINGS
    output = output_of("-c", script, folder=tmp_path)
    assert int(re.fullmatch(r"0 failed of (\d+)\n", output)[1]) > 40, output


def test_the_notebook_is_the_tutorial():
    jupytext = pytest.importorskip("jupytext")
    page, notebook = (
        [
            (cell.cell_type, cell.source)
            for cell in jupytext.read(ROOT / "docs" / "start" / name).cells
        ]
        for name in ("tutorial.md", "tutorial.ipynb")
    )
    assert page == notebook, "run make pages"


@pytest.mark.exhaustive
def test_the_notebook_learns_to_land_and_shows_a_spec_a_curve_and_a_film(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "start" / "tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Cramped gives a value outside its spec" in printed
    assert float(re.search(r"trained: (\S+)", printed)[1]) > 1.8
    spec, run, film = (each.data for each in outputs if each.output_type == "execute_result")
    assert "| `action` | `Discrete(n=2, shape=())` |" in spec["text/markdown"]
    assert base64.b64decode(run["image/png"]).startswith(b"\x89PNG")
    assert run["text/plain"].startswith("Run(steps=151_552, seeds=[0], mean_return=")
    assert base64.b64encode((tmp_path / "lander.gif").read_bytes()).decode() in film["text/html"]
