"""Both ends of the ns3-gym protocol, as separate processes."""

import contextlib
import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.interop import ns3gym
from jaxenv.learn import PPO, train
from tests.interop.ns3gym.peers import free_port, listen


@contextlib.contextmanager
def served(*arguments):
    """Yield a running server, and a batch that has connected to it."""
    port = free_port()
    command = [sys.executable, "-m", "jaxenv", "serve", *arguments, "--port", str(port), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            with ns3gym.connect(port, timeout=300) as batch:
                yield server, batch
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(0 if "--episodes" not in arguments else 60)
            server.kill()


def holdings(pid):
    return [len(os.listdir(f"/proc/{pid}/{kind}")) for kind in ("fd", "task")]


@pytest.mark.skipif(sys.platform != "linux", reason="it counts what /proc lists")
@pytest.mark.exhaustive
def test_a_thousand_episodes_neither_hang_nor_leak(key):
    with served("CartPole-v1", "--param", "max_steps=2", "--episodes", "1001") as (server, batch):
        policy = jaxenv.random_policy(batch)
        play = jax.jit(lambda start: jaxenv.rollout(key, batch, policy, 200, start=start))
        end, starts, held = jaxenv.RolloutState(*batch.reset(key)), set(), []
        for _ in range(10):
            end, seen = jax.device_get(play(end))
            assert seen.truncated.ravel().tolist() == [False, True] * 100
            starts |= {row.tobytes() for row in seen.observation[::2]}
            held.append(holdings(server.pid) + holdings(os.getpid()))
        batch.close()
        assert json.loads(server.communicate()[0]) == {"id": "CartPole-v1", "episodes": 1001}
    assert (server.returncode, len(starts)) == (0, 1000)
    # Sockets close in the background, so a count may catch a few on their way out.
    assert (np.subtract(held[-1], held[0]) < 10).all()


@pytest.mark.exhaustive
def test_ppo_learns_over_the_link(key):
    settings = PPO(steps=3072, lanes=1, rollout_steps=256, learning_rate=3e-3)
    with served("CartPole-v1") as (_, batch):
        agent, _ = jax.block_until_ready(train(key, batch, settings))
    assert jaxenv.evaluate(key, jaxenv.make("CartPole-v1"), agent, 64).mean > 100


def test_mistakes_are_one_line(shell):
    assert "1 to 65535" in shell.run("serve CartPole-v1 --port 70000")[2]
    assert "did you mean 'CartPole-v1'" in shell.complaint("serve CartPol-v1 --port 0")
    with listen(port := free_port()):
        status, out, err = shell.run(f"serve CartPole-v1 --port {port} --timeout 0.1")
    assert (status, out) == (1, "")
    assert err.splitlines()[-1] == f"jaxenv: no agent answered at tcp://127.0.0.1:{port} in 0.1 s"
