"""Messages for a user's slips: a mistyped name, a missing extra, and a hook that nothing calls."""

import difflib
import importlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

from jaxenv.specs import EnvSpec

# What the base class reads, each with the names that other libraries give it.
_OTHER_NAMES = {
    "initial": ("initial_state", "init"),
    "transition": (),
    "observe": ("observation", "obs"),
    "truncated": ("truncation", "timeout"),
    "action_mask": ("legal_action_mask", "legal_actions", "valid_actions", "avail_actions", "mask"),
    "info": (),
    "render": (),
    "max_steps": ("max_episode_steps", "max_steps_in_episode", "time_limit"),
    "__post_init__": ("post_init",),
}


def describe_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message that suggests the nearest known name, or else lists them all."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    typed = name.strip().lower()
    nearest = difflib.get_close_matches(typed, by_lowercase, n=1)
    nearest = nearest or [candidate for candidate in by_lowercase if typed and typed in candidate]
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_lowercase[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(sorted(by_lowercase.values()))}"


def describe_unknown_id(kind: str, id: str, known: Iterable[str]) -> str:
    """Return a message that suggests the id that was meant, or else lists other tasks."""
    ids = sorted(known)
    if meant := suggest_id(id, ids):
        return f"unknown {kind} {id!r}; did you mean {meant!r}?"
    typed = _letters_and_digits(id)
    alike = [each for each in ids if typed and typed in _letters_and_digits(each)]
    if alike := alike or difflib.get_close_matches(id, ids):
        others = ", ".join(map(repr, alike))
        return f"unknown {kind} {id!r}; other tasks, with names like it, are {others}"
    return f"unknown {kind} {id!r}; choose from {', '.join(ids)}"


def suggest_id(id: str, known: Iterable[str]) -> str | None:
    """Return the known id of which `id` is a slip of the hand, if there is one.

    Ids that differ in a number or a word are different tasks, however alike they look.
    """
    latest_first = sorted(known, reverse=True)
    for is_meant in _is_same_name, _is_one_slip_from:
        for candidate in latest_first:
            if is_meant(id, candidate):
                return candidate
    return None


def _is_same_name(id: str, candidate: str) -> bool:
    unversioned = re.sub(r"[-_]v\d+$", "", candidate)
    return _letters_and_digits(id) in map(_letters_and_digits, (candidate, unversioned))


def _is_one_slip_from(id: str, candidate: str) -> bool:
    typed, right = _letters_and_digits(id), _letters_and_digits(candidate)
    matcher = difflib.SequenceMatcher(None, typed, right)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return (
        re.findall(r"\d+", id) == re.findall(r"\d+", candidate)
        and abs(len(typed) - len(right)) <= 1
        and matcher.ratio() >= 0.85
        and max(len(typed), len(right)) - shared <= 2  # A long id may differ in a whole word.
    )


def _letters_and_digits(id: str) -> str:
    return "".join(filter(str.isalnum, id.lower()))


def require(module_name: str, extra: str) -> ModuleType:
    """Return a module, or raise an `ImportError` with the line that installs it."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name or module_name}, which is not installed; "
            f'in a clone of jaxenv, run: pip install ".[{extra}]"'
        ) from error


def find_misspellings(
    cls: type, hooks: Mapping[str, tuple[str, ...]] = _OTHER_NAMES
) -> Iterator[str]:
    """Yield a message for each unused member of `cls` itself that looks like a hook or a field."""
    used, own = _names_used(cls), vars(cls)
    meanings = {name: meant for meant, others in hooks.items() for name in (meant, *others)}
    for name, member in own.items():
        if name in used or name in hooks or (name[0] == "_" and "post_init" not in name):
            continue
        bare = name.lower().removeprefix("get_").removeprefix("is_")
        for nearest in difflib.get_close_matches(bare, meanings, n=1, cutoff=0.85):
            meant = meanings[nearest]
            if meant not in own and inspect.isfunction(member) == (meant != "max_steps"):
                yield f"nothing uses {cls.__name__}.{name}; did you mean `{meant}`?"


def find_undeclared_hooks(cls: type, spec: EnvSpec, undeclared: list[str]) -> Iterator[str]:
    """Yield those of the hooks that `spec` leaves `undeclared` which `cls` has written."""
    for name in undeclared:
        author = next(each for each in cls.__mro__ if name in vars(each))
        if _is_base(author) or not _takes_a_state(vars(author)[name]):
            continue
        # A subclass that writes another spec has dropped the part on purpose.
        authors_spec = getattr(author, "spec", None)
        if authors_spec not in (None, cls.spec) and not _is_abstract(authors_spec):  # type: ignore[attr-defined]
            continue
        # A task for one agent may well have a helper of one of the other two names.
        is_helper = {"alive": not spec.agents, "player": "player" in _names_used(cls)}
        if not is_helper.get(name):
            yield name


def _is_base(cls: type) -> bool:
    return cls.__module__.startswith(("jaxenv.core.", "jaxenv.learn."))


def _is_abstract(member: Any) -> bool:
    return getattr(member, "__isabstractmethod__", False)


def _takes_a_state(member: Any) -> bool:
    return inspect.isfunction(member) and len(inspect.signature(member).parameters) == 2


def _names_used(cls: type) -> set[str]:
    # The library's base classes read such names too, but of other objects.
    parts = (part for each in cls.__mro__ if not _is_base(each) for part in vars(each).values())
    return {name for part in parts for name in _names_read(part)}


def _names_read(member: Any) -> Iterator[str]:
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    code = inspect.unwrap(function).__code__ if inspect.isfunction(function) else member
    if isinstance(code, CodeType):
        yield from code.co_names
        for constant in code.co_consts:
            yield from _names_read(constant)
