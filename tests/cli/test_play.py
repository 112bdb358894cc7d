"""`jaxenv play`, with its moves piped in."""

import io
import json

import jax
import jax.numpy as jnp
import pytest

import jaxenv
from jaxenv import learn, specs
from tests.ids import every_id


class Dials(jaxenv.Env):
    """It has no picture, and pays its action's digits as one number."""

    @property
    def spec(self):
        action = {"a": specs.MultiDiscrete((2, 3)), "b": specs.Discrete(4, (2,))}
        return jaxenv.EnvSpec(specs.Discrete(8), action)

    def initial(self, key):
        return 7

    def transition(self, key, state, action):
        digits = jnp.concatenate([action["a"], action["b"]])
        return state, digits @ jnp.array([1000, 100, 10, 1]), True

    def observe(self, state):
        return state

    def action_mask(self, state):
        return {"a": (jnp.array([True, True]), jnp.array([True, False, True])), "b": None}


@pytest.fixture
def play(shell, monkeypatch):
    def play(line, *typed):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{each}\n" for each in typed)))
        status, out, err = shell.run(f"play {line} --json")
        assert status == 0, err
        return out, json.loads(out.splitlines()[-1])

    return play


def test_a_person_plays_a_saved_agent_and_is_asked_again_after_a_slip(play, key):
    env, settings = jaxenv.make("TicTacToe-v0"), learn.PPO(hidden=(4,), greedy=True)
    agent = settings.policy(settings.init(key, env.spec), env.spec)
    agent.replace(state=jax.tree.map(jnp.zeros_like, agent.state)).save("first-free.agent")
    out, result = play("TicTacToe-v0 --against first-free.agent", "a3", "A1", "5", "B 3 \r", "c3")
    assert result == {"return": 1, "steps": 5, "finished": True, "seat": 0}
    assert "O plays a1\n   a b c\n 1 O . .\n 2 . . .\n 3 X . .\n" in out
    assert "not allowed now" in out
    assert "no move" in out
    _, result = play("TicTacToe-v0 --against first-free.agent --seat 1", "a3", "b3")
    assert (result["return"], result["steps"]) == (-1, 5)


def test_go_is_drawn_from_the_bottom_and_has_no_column_i(play):
    out, result = play("Go-v0", "j1", "quit")
    assert out.split("plays")[1].splitlines()[10].endswith(" X")
    assert (result["steps"], result["finished"]) == (2, False)


def test_a_lone_task_is_drawn_and_enter_repeats_the_last_action(play, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    out, result = play("CliffWalking-v1", "0", "1", *[""] * 10, "2")
    assert (result["return"], result["finished"]) == (-13, True)
    assert "▀" in out
    assert "Action: " in out


def test_an_action_of_several_choices_is_typed_as_several_numbers(play):
    out, result = play("tests.cli.test_play:Dials", "1 2 3", "1 1 3 0", "1, 2, 3, 0")
    assert result["return"] == 1230
    assert "observation: 7" in out
    assert "(0 1, then 0 2, then 0 1 2 3, then 0 1 2 3)" in out


def test_the_person_is_one_of_several_agents(play):
    kitchen = "--param layout=XXXXX/XPX1X/O2SXX/XDXXX --param shaping=1"
    _, result = play(f"Overcooked-v0 {kitchen} --seat 1", *"3505")
    assert (result["return"], result["steps"]) == (3, 4)


@pytest.mark.exhaustive
def test_a_run_folder_gives_the_task_and_the_opponent(play, shell):
    shell.result("train ConnectFour-v0 --param columns=4 --steps 4096 --memory-size 4 --out run")
    out, result = play("run --seat 1", *"abcd" * 9)
    assert "   a b c d\n" in out
    assert result["finished"]


@pytest.mark.slow
@pytest.mark.parametrize("env_id", every_id("Hex-v0"))
def test_every_task_with_discrete_actions_can_be_played(play, shell, env_id):
    if any(isinstance(x, specs.Box) for x in jax.tree.leaves(jaxenv.make(env_id).spec.action)):
        assert "needs discrete actions" in shell.complaint(f"play {env_id}")
    else:
        assert play(env_id, "0", "1", "2", "3", "a", "a1", "d3")[1]["steps"] > 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Pendulum-v1", "needs discrete actions"),
        ("TicTacToe-v0 --seat 2", "from 0 to 1"),
        ("CartPole-v1 --against run", "nobody to play"),
        ("TicTacToe-v0 --against missing", "missing"),
    ],
)
def test_mistakes_get_one_line(shell, line, cause):
    assert cause in shell.complaint(f"play {line}")
