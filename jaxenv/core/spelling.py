"""Noticing a member of an env that looks like a hook or a parameter, and that nothing uses."""

import difflib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from jaxenv.core.views import DECLARED, declared_names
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
_MEANT = {name: meant for meant, others in _OTHER_NAMES.items() for name in (meant, *others)}


def misspellings(cls: type) -> Iterator[str]:
    """Yield a message for each such member that `cls` itself defines."""
    used, own = _names_used(cls), vars(cls)
    for name, member in own.items():
        if name in used or name in _OTHER_NAMES or (name[0] == "_" and "post_init" not in name):
            continue
        bare = name.lower().removeprefix("get_").removeprefix("is_")
        for nearest in difflib.get_close_matches(bare, _MEANT, n=1, cutoff=0.85):
            meant = _MEANT[nearest]
            if meant not in own and inspect.isfunction(member) == (meant != "max_steps"):
                yield f"nothing uses {cls.__name__}.{name}; did you mean `{meant}`?"


def undeclared_hooks(cls: type, spec: EnvSpec) -> Iterator[str]:
    """Yield the names of the methods of `cls` that are written as hooks which `spec` lacks."""
    for name in sorted(set(DECLARED) - set(declared_names(spec))):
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
    return cls.__module__.startswith("jaxenv.core.")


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
