import contextlib
import json
import socket
import subprocess
import sys
import time
import types
from pathlib import Path

import pytest

from jaxenv.cli import hardware
from jaxenv.learn.runs import checkpoints
from tests.cli.test_runs import ROOT, TRAIN, contents
from tests.toys import assert_trees_close

# The command, but each process also prints a digest of the parameters that it ends with.
WITH_DIGEST = """
import hashlib, sys, jax
from jaxenv.cli import main
from jaxenv.learn.runs import conducting

def train_plan(*arguments, train=conducting.train_plan):
    run = train(*arguments)
    digest = hashlib.sha256(b"".join(x.tobytes() for x in jax.device_get(jax.tree.leaves(run[0]))))
    print("digest", digest.hexdigest(), flush=True)
    return run

conducting.train_plan = train_plan
sys.exit(main())
"""


@contextlib.contextmanager
def two_hosts(line, second="", **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        joining = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --processes 2 --devices 1"
    command = [sys.executable, "-c", WITH_DIGEST, *f"{line} {joining} --json --process-id".split()]
    children = [
        subprocess.Popen([*command, *own], cwd=ROOT, stdout=subprocess.PIPE, text=True, **options)
        for own in (["0"], ["1", *second.split()])
    ]
    try:
        yield children
    finally:
        for child in children:
            child.kill()
            child.communicate()


@pytest.mark.exhaustive
def test_two_hosts_agree_and_resume_after_one_is_killed(shell):
    folder = Path("hosts").resolve()
    line = f"{TRAIN} --out {folder} --resume --evaluate-every 1000"
    with two_hosts(f"{line} --checkpoint-seconds 0") as (leader, follower):
        deadline = time.monotonic() + 300
        while checkpoints.newest(folder) < 3 and leader.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        follower.kill()
        assert leader.wait(timeout=120) != 0
    assert 3 <= checkpoints.newest(folder) < 40

    with two_hosts(line) as children:
        outputs = [child.communicate(timeout=300)[0].splitlines() for child in children]
        assert [child.wait() for child in children] == [0, 0]
    first, second = ([line for line in lines if line.startswith("digest")] for lines in outputs)
    assert first == second != []
    assert json.loads(outputs[0][-1])["steps"] == 2560
    assert json.loads(outputs[1][-1]) == {"process": 1}

    shell.result(f"{TRAIN} --out one-host --devices 2")
    assert_trees_close(contents(folder)[0], contents("one-host")[0], tolerance=1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("second", "message"),
    [("", "is not empty"), ("--gamma 0.5", "flags or envs differ"), ("--gamma 2", "at most 1")],
)
def test_a_refusal_on_one_host_ends_both_with_its_message(tmp_path, second, message):
    (tmp_path / "mine").touch()
    with two_hosts(f"{TRAIN} --out {tmp_path}", second, stderr=subprocess.PIPE) as children:
        for child in children:
            (line,) = child.communicate(timeout=120)[1].splitlines()
            assert (child.returncode, message in line) == (1, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--devices 3", "32 lanes do not divide among the mesh's 3 devices"),
        ("--processes 2", "together"),
        ("--local-device-ids 0", "needs --coordinator"),
        ("--local-device-ids 0,0", "distinct numbers"),
        ("--coordinator 127.0.0.1 --processes 2 --process-id 0", "HOST:PORT"),
    ],
)
def test_mistakes(shell, flags, message):
    assert message in shell.complaint(f"train CartPole-v1 {flags}")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("flags", "variables", "ids"),
    [
        ("--coordinator 127.0.0.1:7000 --devices 2", {}, [2, 3]),
        ("--coordinator localhost:7000", {}, [1]),
        ("--coordinator localhost:7000", {"CUDA_VISIBLE_DEVICES": "5"}, None),
        ("--coordinator leader.invalid:7000", {}, None),
        ("--coordinator leader.invalid:7000 --local-device-ids 4,5", {}, [4, 5]),
        ("--distributed --local-device-ids 0", {}, [0]),
    ],
)
def test_processes_on_one_machine_get_their_own_devices(shell, monkeypatch, flags, variables, ids):
    def initialize(*arguments, local_device_ids, **options):
        raise ValueError(local_device_ids)

    monkeypatch.setattr(hardware.jax.distributed, "initialize", initialize)
    monkeypatch.setattr(hardware, "os", types.SimpleNamespace(environ=variables))
    rank = "--processes 2 --process-id 1" * ("coordinator" in flags)
    assert shell.complaint(f"train CartPole-v1 {flags} {rank}").endswith(f": {ids}")
