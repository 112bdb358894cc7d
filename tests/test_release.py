"""What each release stored is still among the fixtures that the tests open."""

import io
import subprocess
import tarfile

import pytest

from tests.manual.pages import ROOT


@pytest.mark.parametrize("release", ["0866379", "c463f0d"])
def test_a_releases_stored_files_are_unchanged(release):
    found = subprocess.run(
        ["git", "archive", release, "tests/fixtures"], cwd=ROOT, capture_output=True
    )
    if found.returncode:
        pytest.skip("this copy lacks the history")
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
        files = [member for member in archive if member.isfile()]
        assert len(files) > 10
        for file in files:
            assert (ROOT / file.name).read_bytes() == archive.extractfile(file).read(), file.name
