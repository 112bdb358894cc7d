"""What the first release offered and stored still works. Its files come from git's history."""

import io
import re
import subprocess
import tarfile

import pytest

from tests.test_manual import ROOT, SNIPPET, output_of
from tests.test_package import public_names

RELEASE = "0866379"
# The least of each mean return that the release asked of its own examples.
SCORES = {
    "behaviour_cloning.py": [490],
    "custom_env.py": [-70, -8],
    "domain_randomisation.py": [-200, -2000, -300, -300],
    "dqn.py": [475],
    "fit_pendulum.py": [],
    "ppo.py": [475],
    "ppo.py Pendulum-v1": [-300],
    "rollout.py": [],
    "sac.py": [-200],
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    parts = "README.md", "docs", "examples", "tests/fixtures", "tests/public_names.txt"
    found = subprocess.run(["git", "archive", RELEASE, *parts], cwd=ROOT, capture_output=True)
    if found.returncode:
        pytest.skip("this copy lacks the history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_its_stored_files_are_the_fixtures_that_we_open(released):
    files = [path for path in (released / "tests" / "fixtures").rglob("*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        assert (ROOT / path.relative_to(released)).read_bytes() == path.read_bytes(), path


def test_each_of_its_names_still_takes_its_parameters_in_their_order(released):
    def parameters(lines):
        parts = (line.removesuffix(")").partition("(") for line in lines)
        return {name: re.findall(r"\w+", listed) for name, _, listed in parts}

    then = parameters((released / "tests" / "public_names.txt").read_text().splitlines())
    now = parameters(public_names())
    for name, earlier in then.items():
        assert [each for each in now[name] if each in earlier] == earlier, name


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", SCORES)
def test_its_examples_reach_their_scores(command, released, tmp_path):
    name, *arguments = command.split()
    output = output_of(released / "examples" / name, *arguments, folder=tmp_path)
    scores = list(map(float, re.findall(r"mean return (\S+)", output)))
    assert output
    assert len(scores) >= len(SCORES[command])
    assert all(map(float.__ge__, scores, map(float, SCORES[command]))), output


@pytest.mark.exhaustive
def test_its_manual_runs(released, tmp_path_factory):
    pages = [released / "README.md", *(released / "docs").glob("*.md")]
    scripts = [script for page in pages if (script := "".join(SNIPPET.findall(page.read_text())))]
    assert len(scripts) > 5
    for script in scripts:
        output = output_of("-c", f"{script}print('end')", folder=tmp_path_factory.mktemp("page"))
        assert output.endswith("end\n")
