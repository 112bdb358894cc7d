"""The protocol's messages, declared to the protobuf runtime.

They live in a pool of their own, so they cannot clash with an installed ns3gym client's.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PACKAGE = "ns3opengym"

ENUMS = {
    "SpaceType": ("NoSpaceType", "Discrete", "Box", "Tuple", "Dict"),
    "Dtype": ("NoDType", "INT", "UINT", "FLOAT", "DOUBLE"),
    "Reason": ("SimulationEnd", "GameOver"),
}

# Each message's fields, numbered from 1. A list marks a repeated field.
_MESSAGES: dict[str, dict[str, str | list[str]]] = {
    "SimInitMsg": {
        "simProcessId": "uint64",
        "wafShellProcessId": "uint64",
        "obsSpace": "SpaceDescription",
        "actSpace": "SpaceDescription",
    },
    "SimInitAck": {"done": "bool", "stopSimReq": "bool"},
    "EnvStateMsg": {
        "obsData": "DataContainer",
        "reward": "float",
        "isGameOver": "bool",
        "reason": "Reason",
        "info": "bytes",  # Text, but a scenario may write it in any encoding.
    },
    "EnvActMsg": {"actData": "DataContainer", "stopSimReq": "bool"},
    "Any": {"type_url": "string", "value": "bytes"},
    "SpaceDescription": {"type": "SpaceType", "space": "Any", "name": "string"},
    "DiscreteSpace": {"n": "int32"},
    "BoxSpace": {"low": "float", "high": "float", "dtype": "Dtype", "shape": ["uint32"]},
    "TupleSpace": {"element": ["SpaceDescription"]},
    "DictSpace": {"element": ["SpaceDescription"]},
    "DataContainer": {"type": "SpaceType", "data": "Any", "name": "string"},
    "DiscreteDataContainer": {"data": "int32"},
    "BoxDataContainer": {
        "dtype": "Dtype",
        "shape": ["uint32"],
        "intData": ["int32"],
        "uintData": ["uint32"],
        "floatData": ["float"],
        "doubleData": ["double"],
    },
    "TupleDataContainer": {"element": ["DataContainer"]},
    "DictDataContainer": {"element": ["DataContainer"]},
}


def _classes() -> dict[str, Any]:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name=PACKAGE, package=PACKAGE, syntax="proto3")
    for name, values in ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field_name, declared) in enumerate(fields.items(), start=1):
            repeated = isinstance(declared, list)
            kind = declared[0] if isinstance(declared, list) else declared
            label = field_type.LABEL_REPEATED if repeated else field_type.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in ENUMS or kind in _MESSAGES:
                field.type_name = f".{PACKAGE}.{kind}"
                field.type = field_type.TYPE_ENUM if kind in ENUMS else field_type.TYPE_MESSAGE
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return {name: classes[f"{PACKAGE}.{name}"] for name in _MESSAGES}


CLASSES = _classes()
