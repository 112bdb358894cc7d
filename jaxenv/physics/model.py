"""The numbers of a compiled MJCF model, under the names that MuJoCo has for them."""

import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxenv.core.errors import describe_unknown

# The fields that may be traced. The others decide what the program consists of.
ADJUSTABLE = (
    *("opt.gravity", "opt.density", "opt.viscosity", "opt.wind", "qpos0", "qpos_spring"),
    *("body_mass", "body_inertia", "body_pos", "body_quat", "body_ipos", "body_iquat"),
    *("jnt_stiffness", "jnt_range", "jnt_actfrcrange"),
    *("dof_damping", "dof_armature", "dof_frictionloss"),
    *("geom_friction", "geom_size", "geom_pos", "geom_quat", "geom_grip", "pair_friction"),
    *("site_pos", "site_quat", "tendon_stiffness", "tendon_damping"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_gear", "actuator_forcerange"),
)


class Model:
    """Arrays by their names in MuJoCo's `MjModel`, such as `body_mass` and `opt.gravity`.

    Kinds are words, such as "hinge" in `jnt_type`, and `opt.disableflags` lists the flags' names.
    One field is ours: a contact's friction is multiplied by the larger of its geoms' `geom_grip`.
    """

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.fields = dict(fields)
        options = {name[4:]: _protect(x) for name, x in fields.items() if name.startswith("opt.")}
        self.opt = types.SimpleNamespace(**options)

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("fields", {})
        if name not in fields:
            raise AttributeError(describe_unknown("field of the model", name, fields))
        return _protect(fields[name])

    def replace(self, **changes: Any) -> "Model":
        """Return a model with other values for these fields."""
        return self.tree_replace(changes)

    def tree_replace(self, changes: Mapping[str, Any]) -> "Model":
        """Like `replace`, for names such as "opt.gravity" too."""
        for name, value in changes.items():
            if name not in ADJUSTABLE:
                raise ValueError(describe_unknown("adjustable field", name, ADJUSTABLE))
            if np.shape(value) != (shape := np.shape(self.fields[name])):
                raise ValueError(f"{name} must have shape {shape}, got {np.shape(value)}")
        return Model(self.fields | dict(changes))

    def enables(self, *flags: str) -> bool:
        """Return whether none of these flags, such as "limit", is disabled."""
        return not any(flag in self.opt.disableflags for flag in flags)

    @property
    def body_links(self) -> np.ndarray:
        """For each body, the number of the jointed body that it moves with, or 0 for the world."""
        return np.unique(self.body_weldid, return_inverse=True)[1]

    def find(self, kind: str, name: int | str) -> int:
        """Return the number of a "body", a "geom" or a "site", given its name or that number."""
        names = self.fields[f"{kind}_names"].tolist()
        if name not in [*filter(None, names), *range(len(names))]:
            raise ValueError(describe_unknown(kind, str(name), filter(None, names)))
        return names.index(name) if isinstance(name, str) else name

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self.fields)

    @classmethod
    def load(cls, path: Path) -> "Model":
        with np.load(path) as stored:
            return cls({name: each if each.ndim else each.item() for name, each in stored.items()})


def _protect(value: Any) -> Any:
    """Return an array as a new view that cannot be written, since all tasks share a model.

    JAX 0.10 also remembers the dtype that it gave an array, even once x64 has been switched.
    """
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value
