import json
import re
import shlex

import pytest

from jaxenv.cli import main

PROGRESS = re.compile(r"^running on |^jaxenv: warning: JAX cannot see | steps, return ")


class Shell:
    """Runs the command in this process, and holds it to its promises about output."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *self.capsys.readouterr()

    def result(self, line):
        status, out, err = self.run(f"{line} --json")
        assert status == 0, err
        return json.loads(out.splitlines()[-1])

    def complaint(self, line):
        status, out, err = self.run(line)
        lines = [line for line in err.splitlines() if not PROGRESS.search(line)]
        assert (status != 0, out, len(lines)) == (True, "", 1), err
        return lines[0]


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)
