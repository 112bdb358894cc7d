"""The programs in examples/ reach their scores."""

import re

import pytest

from tests.manual.pages import ROOT, output_of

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
