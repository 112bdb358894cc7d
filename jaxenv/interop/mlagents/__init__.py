"""Unity ML-Agents' Python interface, in both directions."""

import importlib.util

# No extra can install it, since it pins an old Python. The part used here needs only NumPy.
if importlib.util.find_spec("mlagents_envs") is None:
    raise ImportError(
        "this needs mlagents_envs, which is not installed; run: "
        "pip install --no-deps --ignore-requires-python mlagents-envs==1.1.0"
    )

from jaxenv.interop.mlagents.base_env import to_mlagents
from jaxenv.interop.mlagents.behaviors import (
    from_action_spec,
    from_behavior_spec,
    to_action_spec,
    to_behavior_spec,
)
from jaxenv.interop.mlagents.host import from_mlagents

__all__ = [
    "from_action_spec",
    "from_behavior_spec",
    "from_mlagents",
    "to_action_spec",
    "to_behavior_spec",
    "to_mlagents",
]
