"""One of our envs in a new interpreter, for a forked worker in which JAX cannot run."""

import contextlib
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
import jax

from jaxenv.core.env import Env
from jaxenv.interop.gymnasium.single import GymnasiumEnv

_PROGRAM = f"import sys, {__name__} as remote; remote.answer(int(sys.argv[1]))"
_COPIED = "metadata", "render_mode", "observation_space", "action_space"
# The settings that change an env's numbers, or where they are computed.
_SETTINGS = "jax_enable_x64", "jax_platforms", "jax_threefry_partitionable"


class RemoteEnv(gymnasium.Env[Any, Any]):
    """Passes each call to a child process, which ends when this one closes it or dies."""

    def __init__(self, recipe: Callable[[], Env], render_mode: str | None) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
        settings = {name: getattr(jax.config, name) for name in _SETTINGS}
        # One episode gains nothing from an accelerator, and only one process can hold a TPU.
        settings["jax_platforms"] = settings["jax_platforms"] or "cpu"
        vars(self).update(self._ask("make", recipe, render_mode, settings))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._ask("reset", seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._ask("step", action)

    def render(self) -> Any:
        return self._ask("render")

    def close(self) -> None:
        self._pipe.close()
        self._child.terminate()  # Another fork of this process may hold the pipe open.
        self._child.wait()

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Any:
        self._pipe.send((method, args, kwargs))
        if isinstance(result := self._pipe.recv(), Exception):
            raise result
        return result


def can_be_sent(recipe: Callable[[], Env]) -> bool:
    """Return whether a new interpreter could import all that `recipe` names."""
    try:
        return b"__main__" not in pickle.dumps(recipe)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


class _Host:
    """The child's end."""

    def make(
        self, recipe: Callable[[], Env], render_mode: str | None, settings: dict[str, Any]
    ) -> dict[str, Any]:
        for name, value in settings.items():
            jax.config.update(name, value)
        env = GymnasiumEnv(recipe(), render_mode)
        self.reset, self.step, self.render = env.reset, env.step, env.render
        return {name: getattr(env, name) for name in _COPIED}


def answer(descriptor: int) -> None:
    host = _Host()
    with Connection(descriptor) as pipe, contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, args, kwargs = pipe.recv()
            try:
                result = getattr(host, method)(*args, **kwargs)
            except Exception as error:
                result = error
            pipe.send(result)
