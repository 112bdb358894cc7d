"""The examples and the docs' snippets run as they are written."""

import base64
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# One runs as a notebook, and the other beside the peers.
ELSEWHERE = "tutorial.md", "coming-from.md"
PAGES = [
    page
    for page in sorted(ROOT.glob("docs/*.md"))
    if SNIPPET.search(page.read_text()) and page.name not in ELSEWHERE
]
# The least of each mean return that an example prints.
SCORES = {
    "a2c.py": [475],
    "behaviour_cloning.py": [490],
    "custom_env.py": [-70, -8],
    "domain_randomisation.py": [-200, -2000, -300, -300],
    "dqn.py": [475],
    "ppo.py": [475],
    "ppo.py Pendulum-v1": [-300],
    "quadruped.py": [100, 620],
    "sac.py": [-170],
}


def output_of(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_readme_scores_random_play_without_bias(tmp_path):
    output = output_of(
        "-c", "".join(SNIPPET.findall((ROOT / "README.md").read_text())), folder=tmp_path
    )
    assert float(output.split()[-1]) == pytest.approx(22.2, abs=0.6)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, tmp_path):
    script = "".join(SNIPPET.findall(page.read_text())) + "print('reached the end')"
    assert output_of("-c", script, folder=tmp_path).endswith("reached the end\n")


def test_the_notebook_is_the_tutorial():
    jupytext = pytest.importorskip("jupytext")
    page, notebook = (
        [(cell.cell_type, cell.source) for cell in jupytext.read(ROOT / "docs" / name).cells]
        for name in ("tutorial.md", "tutorial.ipynb")
    )
    assert page == notebook, "convert it again, as CONTRIBUTING.md says"


@pytest.mark.exhaustive
def test_the_notebook_learns_to_land_and_shows_a_spec_a_curve_and_a_film(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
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


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", SCORES)
def test_examples_reach_their_scores(command, tmp_path):
    name, *arguments = command.split()
    output = output_of(ROOT / "examples" / name, *arguments, folder=tmp_path)
    scores = map(float, re.findall(r"mean return (\S+)", output))
    assert all(score >= least for score, least in zip(scores, SCORES[command], strict=True)), output


@pytest.mark.exhaustive
def test_a_recurrent_agent_does_better_in_its_later_tries(tmp_path):
    output = output_of(ROOT / "examples" / "meta_learning.py", folder=tmp_path)
    first, second, third = map(float, re.findall(r"mean return (\S+)", output))
    assert min(second, third) > first + 1.5, output


@pytest.mark.exhaustive
def test_gradients_recover_the_pendulum(tmp_path):
    output = output_of(ROOT / "examples" / "fit_pendulum.py", folder=tmp_path)
    found = [float(number) for number in re.findall(r"([\d.]+) \(truly", output)]
    assert found == pytest.approx([1.4, 0.7], abs=0.01)
