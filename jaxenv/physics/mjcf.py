"""Compiling an MJCF model with the `mujoco` package. The engine parses no XML."""

import functools
import hashlib
import string
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxenv.core.errors import describe_unknown, require
from jaxenv.physics import features
from jaxenv.physics.model import Model

GYMNASIUM, DM_CONTROL = "gymnasium:", "dm_control:"
# The built-in tasks' models, in a folder for each suite, as `scripts/compile_models.py` made them.
BUILT_IN = Path(__file__).with_name("models")

_FIELDS = {
    "": "nq nv nu nbody ngeom nsite ntendon nsensordata qpos0 qpos_spring exclude_signature",
    "opt.": "timestep gravity wind density viscosity impratio",
    "body_": "parentid rootid weldid simple pos quat ipos iquat mass inertia",
    "jnt_": "bodyid qposadr dofadr pos axis stiffness limited range margin solref solimp "
    "actfrclimited actfrcrange",
    "dof_": "jntid armature damping frictionloss solref solimp",
    "geom_": "bodyid contype conaffinity condim priority size rbound pos quat friction margin gap "
    "solref solimp",
    "site_": "bodyid size pos quat",
    "pair_": "geom1 geom2 dim friction margin gap solref solimp",
    "tendon_": "adr num stiffness damping lengthspring limited range margin solref_lim solimp_lim",
    "wrap_": "objid prm",
    "actuator_": "trnid gear gainprm biasprm ctrllimited ctrlrange forcelimited forcerange",
    "sensor_": "objid refid adr dim cutoff intprm",
}
# The fields that hold kinds, with MuJoCo's enumeration of each.
_KINDS = {
    "jnt_type": "mjtJoint",
    "geom_type": "mjtGeom",
    "site_type": "mjtGeom",
    "wrap_type": "mjtWrap",
    "actuator_trntype": "mjtTrn",
    "actuator_gaintype": "mjtGain",
    "actuator_biastype": "mjtBias",
    "sensor_type": "mjtSensor",
    "sensor_objtype": "mjtObj",
    "sensor_reftype": "mjtObj",
    "sensor_datatype": "mjtDataType",
}


class ModelFile(str):
    """A path, with the model that was there when an env took it.

    Two are equal only if their models are. So after the file is edited, a new env shares no cached
    model or compiled program with an old one, and the old one keeps its own.
    """

    compiled: Any = None  # It stays None for the bare name of one of Gymnasium's models.
    digest = b""

    def __eq__(self, other: object) -> bool:
        is_same_model = not isinstance(other, ModelFile) or self.digest == other.digest
        return is_same_model and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class Source(NamedTuple):
    """What a model is made from: a path, or a suite's prefix and a name, or else its text."""

    xml_file: str | None
    xml: str | None = None

    @property
    def name(self) -> str:
        return self.xml_file or "the model"


def read_file(xml_file: str) -> str:
    """Return a path together with the model that is there now. A suite's name needs no reading."""
    if isinstance(xml_file, ModelFile) or xml_file.startswith((GYMNASIUM, DM_CONTROL)):
        return xml_file
    file = ModelFile(xml_file)
    if not _name_in_gymnasium(file):
        mujoco, file.compiled = require("mujoco", "mujoco"), _compile(Source(xml_file))
        content = np.zeros(mujoco.mj_sizeModel(file.compiled), np.uint8)
        mujoco.mj_saveModel(file.compiled, buffer=content)
        file.digest = hashlib.sha256(content.tobytes()).digest()
    return file


@functools.lru_cache(32)
def load(source: Source) -> Model:
    """Return the model for our engine, or raise a `ValueError` that names what it lacks."""
    if (stored := find_stored(source)) and stored.is_file():
        return Model.load(stored)
    original = compile_mjcf(source)
    model = convert(original)
    features.refuse(source.name, features.find_missing(original, model))
    return model


@functools.lru_cache(32)
def compile_mjcf(source: Source) -> Any:
    """Return MuJoCo's own `MjModel`, which all callers share."""
    return getattr(source.xml_file, "compiled", None) or _compile(source)


def _compile(source: Source) -> Any:
    mujoco = require("mujoco", "mujoco")
    try:
        if source.xml_file is None:
            return mujoco.MjModel.from_xml_string(source.xml)
        if source.xml_file.startswith(DM_CONTROL):
            return mujoco.MjModel.from_xml_string(*_ask_dm_control(source.xml_file))
        return mujoco.MjModel.from_xml_path(str(_find_file(source.xml_file)))
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"MuJoCo cannot read {source.name}: {reason}") from None


def convert(original: Any) -> Model:
    """Copy the fields that the engine reads. This does not check that they are all that matters."""
    fields: dict[str, Any] = {}
    for prefix, names in _FIELDS.items():
        holder, start = (original.opt, "") if prefix == "opt." else (original, prefix)
        for name in names.split():
            value = getattr(holder, start + name)
            fields[prefix + name] = np.array(value) if isinstance(value, np.ndarray) else value
    for name, enumeration in _KINDS.items():
        kinds = [features.name_kind(enumeration, each) for each in getattr(original, name)]
        fields[name] = np.array(kinds, str)
    for kind in "body", "geom", "site":
        things = map(getattr(original, kind), range(fields[f"n{kind}"]))
        fields[f"{kind}_names"] = np.array([each.name for each in things], str)
    return Model(
        fields
        | {
            "opt.integrator": features.name_kind("mjtIntegrator", original.opt.integrator),
            "opt.disableflags": np.array(
                features.name_flags("mjtDisableBit", original.opt.disableflags), str
            ),
            "geom_grip": np.ones(original.ngeom),
        }
    )


def find_stored(source: Source) -> Path | None:
    """Return where a suite's model is kept, if it is built in."""
    if source.name.startswith(DM_CONTROL):
        return BUILT_IN / "dm_control" / f"{source.name.removeprefix(DM_CONTROL)}.npz"
    name = _name_in_gymnasium(source.xml_file or "")
    return BUILT_IN / "gymnasium" / name.replace(".xml", ".npz") if name else None


def _ask_dm_control(xml_file: str) -> tuple[str, dict[str, bytes]]:
    """Return the text and assets of a domain's model. A number counts its links, as in swimmer6."""
    name = xml_file.removeprefix(DM_CONTROL)
    domain, suite = name.rstrip(string.digits), require("dm_control.suite", "dm-control")
    if domain not in suite.TASKS_BY_DOMAIN:
        raise ValueError(describe_unknown("domain", domain, suite.TASKS_BY_DOMAIN))
    links = [int(name.removeprefix(domain))] if name != domain else []
    return getattr(suite, domain).get_model_and_assets(*links)


def _name_in_gymnasium(xml_file: str) -> str | None:
    """As in Gymnasium, the bare name of one of its models will do, unless there is such a file."""
    if xml_file.startswith(GYMNASIUM):
        return xml_file.removeprefix(GYMNASIUM)
    if getattr(xml_file, "compiled", None):
        return None
    names = (f"{each.stem}.xml" for each in BUILT_IN.glob("gymnasium/*.npz"))
    return (
        xml_file if xml_file in (*names, "walker2d.xml") and not Path(xml_file).exists() else None
    )


def _find_file(xml_file: str) -> Path:
    if name := _name_in_gymnasium(xml_file):
        package = resources.files(require("gymnasium", "mujoco"))
        path = Path(str(package), "envs", "mujoco", "assets", name)
    else:
        path = Path(xml_file).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    return path
