"""The command with which a person plays a task."""

import argparse
import functools
import sys
from typing import Any

import jax
import numpy as np

import jaxenv
from jaxenv.batch.policies import Policy, act_unbatched
from jaxenv.cli import flags
from jaxenv.cli.controls import Controls
from jaxenv.cli.flags import Command, Result
from jaxenv.cli.players import player, trained
from jaxenv.cli.screen import Screen
from jaxenv.envs.boards.notation import MARKS


def declare(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser, "an id, or a run folder for its task with its agent in the other seats")
    parser.add_argument(
        "--against",
        type=flags.path,
        metavar="PATH",
        help="a run folder or a saved agent, to take the other seats; default: random play",
    )
    parser.add_argument("--seat", type=int, default=0, help="your player or agent; default: 0")
    parser.add_argument("--seed", type=flags.seed, default=0, help="seeds the episode")
    flags.add_choice_of_agent(parser)


def play(arguments: argparse.Namespace) -> Result:
    """Play one episode of a task with discrete actions, by typing them."""
    env, others, memory = player(arguments)
    seats, seat = env.spec.players or env.spec.agents or 1, arguments.seat
    if not 0 <= seat < seats:
        raise ValueError(f"--seat must be from 0 to {seats - 1} in this task, got {seat}")
    if arguments.against is not None:
        if seats == 1:
            raise ValueError("this task has one seat, so there is nobody to play --against")
        others = trained(arguments.against, env, arguments)
        memory = others.memory
    game = _Game(env, seat, others, memory, jax.random.key(arguments.seed))
    result = game.played()
    ending = "the episode is over" if result["finished"] else "you left"
    return result, f"{ending} at step {result['steps']}; your return is {result['return']:g}"


class _Game:
    def __init__(
        self, env: jaxenv.Env, seat: int, others: Policy, memory: Any, key: jax.Array
    ) -> None:
        self.controls, self.screen = Controls(env, seat), Screen(env)
        self.env, self.seat, self.key = env, seat, key
        self.state, timestep = jax.jit(env.reset)(key)
        self.timestep, self.memory = jax.device_get(timestep), memory
        self.last_typed, self.total = "", 0.0

        self.choose, self.step = (
            jax.jit(functools.partial(act_unbatched, others)),
            jax.jit(env.step),
        )

    def played(self) -> dict[str, Any]:
        self._introduce()
        while not self.timestep.done and self._take_step():
            pass
        if self.timestep.done:
            self._show()
        steps, finished = int(self.state.time), bool(self.timestep.done)
        return {"return": self.total, "steps": steps, "finished": finished, "seat": self.seat}

    def _introduce(self) -> None:
        self.screen.explain_actions()
        if self.controls.names:
            self.screen.say(
                f"You are player {self.seat}, with {MARKS[self.seat]}. Type quit to leave."
            )
            return
        who = "player" if self.env.spec.players else "agent" if self.env.spec.agents else ""
        self.screen.say(
            f"You are {who} {self.seat}. " * bool(who)
            + "Type an action and Enter. Enter alone repeats the last, and q leaves."
        )

    def _take_step(self) -> bool:
        """Return whether it was taken, which it is unless the person leaves."""
        now, spec = self.timestep, self.env.spec
        policy_key, step_key = jax.random.split(jax.random.fold_in(self.key, self.state.time))
        action, memory = self.choose(policy_key, now, self.memory)
        is_others_turn = spec.players and now.player != self.seat
        if is_others_turn:
            if self.controls.names:
                self.screen.say(f"{MARKS[now.player]} plays {self.controls.name(int(action))}")
        elif now.alive is None or now.alive[self.seat]:
            self._show()
            if (numbers := self._asked()) is None:
                return False
            action = self.controls.joined(numbers, action)
        if is_others_turn or spec.agents:
            self.memory = memory
        self.state, timestep = self.step(step_key, self.state, action)
        self.timestep = jax.device_get(timestep)
        for part in jax.tree.leaves(self.timestep.reward):
            is_by_seat = part.shape[:1] == (spec.players or spec.agents,)
            self.total += float(np.sum(part[self.seat] if is_by_seat else part))
        return True

    def _show(self) -> None:
        observation = self.timestep.observation
        if self.env.spec.agents:
            observation = jax.tree.map(lambda part: part[self.seat], observation)
        self.screen.show(self.state.inner, observation)

    def _asked(self) -> list[int] | None:
        options = self.controls.options(self.timestep.action_mask)
        score = "" if self.controls.names else f"step {self.state.time}, return {self.total:g}; "
        while True:
            self.screen.say(f"{score}your move ({self.controls.hint(options)}): ", end="")
            line = sys.stdin.readline()
            if not (line and sys.stdin.isatty()):
                self.screen.say(line.strip())
            # A very wide board has a column named q.
            if not line or line.strip().lower() in {"q", "quit", "exit"} - set(self.controls.names):
                return None
            self.last_typed = line.strip() or self.last_typed
            try:
                return self.controls.read(self.last_typed, options)
            except ValueError as error:
                self.screen.say(str(error))


COMMANDS: dict[str, Command] = {"play": (declare, play)}
