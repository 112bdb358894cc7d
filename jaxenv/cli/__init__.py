"""The `jaxenv` command. Results go to standard output, and progress to standard error."""

import argparse
import contextlib
import json
import math
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import jaxenv
from jaxenv.cli import (
    compare,
    datasets,
    environments,
    faults,
    play,
    runs,
    selftest,
    serve,
    settings,
)
from jaxenv.learn.experiments.logging import lossy_stderr, silence


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    sys.path.append(os.getcwd())  # For an id such as my_module:MyEnv.
    with contextlib.redirect_stderr(lossy_stderr()):
        try:
            with faults.warnings_as_lines():
                arguments = _parse(words)
                result, text = arguments.run(arguments)
            _print_result(json.dumps(_strict(result)) if arguments.json else text)
        except (KeyboardInterrupt, Exception) as error:
            # JAX wraps an interrupt that comes while it compares two pytrees.
            if not isinstance(error, Exception) or isinstance(error.__cause__, KeyboardInterrupt):
                print("jaxenv: interrupted", file=sys.stderr)
                return 130
            if "--traceback" in words or not faults.is_users(error):
                raise
            print("jaxenv:", faults.one_line(error), file=sys.stderr)
            return 1
    return result.get("exit_status", 0)


def _print_result(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` is free to leave.
            raise OSError(f"cannot print the result: {error.strerror}") from None


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _parser(words)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        hint = settings.suggest_flag(unknown[0], vars(arguments).get("fields", {}))
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return arguments


def _parser(words: list[str]) -> _Parser:
    parser = _Parser(prog="jaxenv", description=jaxenv.__doc__)
    parser.add_argument("--version", action="version", version=jaxenv.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in environments, selftest, play, runs, compare, datasets, serve:
        for name, (declare, run) in module.COMMANDS.items():
            command = subparsers.add_parser(
                name, help=run.__doc__, description=run.__doc__, allow_abbrev=False
            )
            declare(command)
            command.add_argument(
                "--json", action="store_true", help="print the result as one object"
            )
            command.add_argument(
                "--traceback", action="store_true", help="show where an error arose"
            )
            command.set_defaults(run=run)
            if [name] == words[:1] == ["train"]:
                settings.add_flags(command, words[1:])
    return parser


def _strict(value: Any) -> Any:
    """Return `value` with null for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
