"""Noticing a member of an env that looks like a hook or a parameter, and that nothing uses."""

import difflib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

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
    # The library's base classes read such names too, but of other objects.
    authors = (each for each in cls.__mro__ if not each.__module__.startswith("jaxenv.core."))
    used = {name for each in authors for part in vars(each).values() for name in _names_read(part)}
    own = vars(cls)
    for name, member in own.items():
        if name in used or name in _OTHER_NAMES or (name[0] == "_" and "post_init" not in name):
            continue
        bare = name.lower().removeprefix("get_").removeprefix("is_")
        for nearest in difflib.get_close_matches(bare, _MEANT, n=1, cutoff=0.85):
            meant = _MEANT[nearest]
            if meant not in own and inspect.isfunction(member) == (meant != "max_steps"):
                yield f"nothing uses {cls.__name__}.{name}; did you mean `{meant}`?"


def _names_read(member: Any) -> Iterator[str]:
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    code = inspect.unwrap(function).__code__ if inspect.isfunction(function) else member
    if isinstance(code, CodeType):
        yield from code.co_names
        for constant in code.co_consts:
            yield from _names_read(constant)
