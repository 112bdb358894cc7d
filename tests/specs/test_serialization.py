import collections
import json
from pathlib import Path

import numpy as np
import pytest

from jaxenv import specs
from jaxenv.specs import Box, Discrete, EnvSpec, MultiDiscrete, SpecError

STORED = (Path(__file__).parents[1] / "fixtures" / "spec-v1.json").read_text()
Senses = collections.namedtuple("Senses", "eye ear", module="a_module_that_is_not_installed")
SPEC = EnvSpec(
    observation=Senses(Box(0, 255, (2, 3), np.uint8), Box([-np.inf, 0.1], [1.5, np.inf])),
    action={"move": (Discrete(3, 2), [MultiDiscrete([2, 4])]), "by_id": {7: Box(0, 1, 2, bool)}},
    agents=2,
    teams={"red": 1, "blue": 1},
)


@pytest.mark.parametrize(
    "saved_as",
    [str, str.encode, lambda text: "\ufeff" + text, lambda text: text.encode("utf-16")],
)
def test_version_1_opens(saved_as):
    assert specs.from_json(saved_as(STORED)) == SPEC


def test_the_text_is_strict_json():
    assert json.loads(specs.to_json(SPEC), parse_constant=pytest.fail) == json.loads(STORED)


def test_version_2_is_written_only_for_what_version_1_cannot_hold():
    stored = (Path(__file__).parents[1] / "fixtures" / "spec-v2.json").read_text()
    both = {
        "turns": EnvSpec(Discrete(2), Discrete(3), players=2),
        "deaths": SPEC.replace(mortal=True, global_state={"map": Box(0, 1, 4)}),
    }
    assert specs.from_json(stored) == both
    assert json.loads(specs.to_json(both)) == json.loads(stored)
    assert json.loads(stored)["version"] == 2
    for spec in both["turns"], SPEC.replace(mortal=True), SPEC.replace(global_state=Discrete(2)):
        assert specs.from_json(specs.to_json(spec)) == spec != SPEC


def test_an_unknown_named_tuple_keeps_its_name_and_fields():
    senses = specs.from_json(STORED.replace("Senses", "Other")).observation
    assert (type(senses).__name__, senses._fields) == ("Other", ("eye", "ear"))
    assert type(specs.from_json(STORED.replace("Senses", "Other")).observation) is type(senses)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a jaxenv spec"),
        ("[1]", "not a jaxenv spec"),
        ("{}", "'version' is missing"),
        (STORED[:200], "not a jaxenv spec"),
        (STORED.replace('"version": 1', '"version": 3'), "version 3"),
        (STORED.replace('"Discrete"', '"Sphere"'), "unknown type 'Sphere'"),
        (STORED.replace('"uint8"', '"complex64"'), "not complex64"),
        (STORED.replace('"uint8"', '"uint8,,"'), "not a jaxenv spec"),
        (STORED.replace("255", "256"), "256"),
        (STORED.replace("255", "2.5"), "2.5"),
        ("[" * 100_000, "not a jaxenv spec"),
        (
            '{"version": 1, "spec": ' + '{"type": "list", "items": [' * 70 + "]}" * 70 + "}",
            "deeper than the limit",
        ),
        (" " * (2**24 + 1), "longer than the limit"),
    ],
    ids=range(13),
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(SpecError, match=message):
        specs.from_json(text)
