"""Frames as plain dicts and back, exactly as they are on the wire.

A space or a datum is a node: a dict with a "type", and a "name" if its parent is a Dict. By type,

- a space has "n"; or "low", "high", "dtype" and "shape"; or "elements";
- a datum has "value"; or "dtype", "shape" and the flat "values"; or "elements".
"""

from typing import Any, TypeAlias

from google.protobuf.message import DecodeError

from jaxenv.interop.ns3gym.schema import CLASSES, ENUMS, PACKAGE

Node: TypeAlias = dict[str, Any]

MAX_BYTES = 2**24
MAX_DEPTH = 16
MAX_NODES = 1024

_URL = f"type.googleapis.com/{PACKAGE}."
# For each kind of node, the field that holds its body, and how the body's type is named.
_BODIES = {"SpaceDescription": ("space", "Space"), "DataContainer": ("data", "DataContainer")}
_VALUES = {
    "NoDType": "floatData",
    "INT": "intData",
    "UINT": "uintData",
    "FLOAT": "floatData",
    "DOUBLE": "doubleData",
}


class ProtocolError(ValueError):
    """The other side sent something that the protocol, or a limit on its size, does not allow."""


def decode(message_type: str, frame: bytes) -> dict[str, Any]:
    """Return every field of a message. An absent space or datum is `None`."""
    if len(frame) > MAX_BYTES:
        raise ProtocolError(f"a message of {len(frame)} bytes is over the limit of {MAX_BYTES}")
    message, fields = _parsed(message_type, frame), {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type:
            value = _NodeReader().read(value) if value.ListFields() else None
        elif field.enum_type:
            value = _enum_name(field.enum_type.name, value)
        fields[field.name] = value.decode(errors="replace") if isinstance(value, bytes) else value
    return fields


def encode(message_type: str, **fields: Any) -> bytes:
    """Undo `decode`."""
    message_class = CLASSES[message_type]
    for name, value in fields.items():
        field = message_class.DESCRIPTOR.fields_by_name[name]
        if field.message_type and value is not None:
            fields[name] = _node_message(field.message_type.name, value)
        elif field.type == field.TYPE_BYTES:
            fields[name] = value.encode()
    frame = message_class(**fields).SerializeToString()
    if len(frame) > MAX_BYTES:
        raise ProtocolError(f"a message of {len(frame)} bytes is over the limit of {MAX_BYTES}")
    return frame


class _NodeReader:
    """Reads one tree, and counts its nodes."""

    def __init__(self) -> None:
        self._nodes = 0

    def read(self, message: Any, depth: int = 1) -> Node:
        self._nodes += 1
        if depth > MAX_DEPTH or self._nodes > MAX_NODES:
            raise ProtocolError(
                f"a tree is over the limit of {MAX_DEPTH} levels or {MAX_NODES} parts"
            )
        kind = _enum_name("SpaceType", message.type)
        if kind == "NoSpaceType":
            raise ProtocolError(f"a {message.DESCRIPTOR.name} has no type")
        field, suffix = _BODIES[message.DESCRIPTOR.name]
        packed = getattr(message, field)
        if packed.type_url != _URL + kind + suffix:
            raise ProtocolError(f"expected a {kind}{suffix}, got {packed.type_url[:100]!r}")
        body, node = _parsed(kind + suffix, packed.value), {"type": kind}
        if kind == "Discrete":
            return node | ({"n": body.n} if field == "space" else {"value": body.data})
        if kind == "Box":
            return node | _box_fields(body, is_space=field == "space")
        elements = [
            self.read(each, depth + 1) | ({"name": each.name} if kind == "Dict" else {})
            for each in body.element
        ]
        return node | {"elements": elements}


def _box_fields(body: Any, is_space: bool) -> Node:
    dtype = _enum_name("Dtype", body.dtype)
    node = {"dtype": dtype, "shape": list(body.shape)}
    if is_space:
        return node | {"low": body.low, "high": body.high}
    return node | {"values": list(getattr(body, _VALUES[dtype]))}


def _node_message(message_type: str, node: Node) -> Any:
    field, suffix = _BODIES[message_type]
    body = {name: value for name, value in node.items() if name not in ("type", "name")}
    if "elements" in body:
        body["element"] = [_node_message(message_type, each) for each in body.pop("elements")]
    elif "values" in body:
        body[_VALUES[body["dtype"]]] = body.pop("values")
    elif "value" in body:
        body["data"] = body.pop("value")
    body_type = node["type"] + suffix
    packed = {"type_url": _URL + body_type, "value": CLASSES[body_type](**body).SerializeToString()}
    return CLASSES[message_type](type=node["type"], name=node.get("name"), **{field: packed})


def _parsed(message_type: str, frame: bytes) -> Any:
    try:
        return CLASSES[message_type].FromString(frame)
    except DecodeError as error:
        raise ProtocolError(f"{frame[:24]!r}... is not a valid {message_type}") from error


def _enum_name(enum: str, number: int) -> str:
    if not 0 <= number < len(ENUMS[enum]):
        raise ProtocolError(f"{number} is not a {enum}")
    return ENUMS[enum][number]
