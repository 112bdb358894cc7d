"""The parts of a row that Minari has no place for, in an episode's infos, each under its name.

A part that is one array is stored as such, and any other as a dict of its numbered arrays.
"""

from typing import Any

import jax
import numpy as np

from jaxenv.core.timestep import view_spec
from jaxenv.data.episodes import Rows
from jaxenv.data.formats.hdf5 import storable
from jaxenv.specs import Discrete, EnvSpec
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import filled, leaves


def to_infos(rows: Rows) -> dict[str, Any]:
    def arrays(part: Any) -> Any:
        if isinstance(part, np.ndarray) and part.size:
            return storable(part)
        return {str(i): storable(x) for i, x in enumerate(jax.tree.leaves(part)) if x.size}

    parts = rows.views.replace(observation=None).as_kwargs() | {"extras": rows.extras}
    return {name: arrays(part) for name, part in parts.items() if part is not None}


def from_infos(spec: EnvSpec, extras: Spec, infos: dict[str, Any], rows: int) -> dict[str, Any]:
    """Undo `to_infos`, and return the parts by name."""

    def tree(own: Spec, part: Any) -> Any:
        if isinstance(own, Leaf) and not isinstance(part, dict):
            return part
        tables = (
            np.zeros((rows, *leaf.shape), bool) if 0 in leaf.shape else part[str(i)]
            for i, leaf in enumerate(leaves(own))
        )
        return filled(own, tables)

    parts = view_spec(spec, masked=True).replace(observation=None).as_kwargs() | {"extras": extras}
    return {
        name: tree(own, infos[name])
        for name, own in parts.items()
        if own is not None and name in infos
    }


def from_foreign_infos(spec: EnvSpec, infos: dict[str, Any], rows: int) -> dict[str, Any]:
    """Return another writer's masks, if they are laid out as Gymnasium's envs give them."""
    action, masks = spec.action, infos.get("action_mask", ())
    fits = isinstance(action, Discrete) and np.shape(masks) == (rows, *action.shape, action.n)
    return {"action_mask": masks != 0} if fits else {}
