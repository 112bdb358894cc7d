"""Literal values and error messages."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv import specs
from jaxenv.specs import Box, Discrete, EnvSpec, MultiDiscrete, SpecError
from tests.envs.original import assert_frequencies

NESTED = {"b": (Discrete(3), MultiDiscrete([2, 3])), "a": Box(0, 255, (2, 1), np.uint8)}
FIRST = {"a": np.array([[7], [255]], np.uint8), "b": (2, np.array([1, 0]))}
SECOND = {"a": np.array([[0], [1]], np.uint8), "b": (0, np.array([0, 2]))}
FIRST_ENCODED = [7, 255, 0, 0, 1, 0, 1, 1, 0, 0]
SECOND_ENCODED = [0, 1, 1, 0, 0, 1, 0, 0, 0, 1]


def stacked(*values):
    return jax.tree.map(lambda *parts: np.stack(parts), *values)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (FIRST, FIRST_ENCODED),
        (stacked(FIRST, SECOND), [FIRST_ENCODED, SECOND_ENCODED]),
        (
            stacked(stacked(FIRST, SECOND, SECOND), stacked(SECOND, FIRST, FIRST)),
            [
                [FIRST_ENCODED, SECOND_ENCODED, SECOND_ENCODED],
                [SECOND_ENCODED, FIRST_ENCODED, FIRST_ENCODED],
            ],
        ),
    ],
)
def test_encode(value, expected):
    encoded = specs.encode(NESTED, value)
    assert encoded.dtype == np.float32
    assert encoded.tolist() == expected


def test_encode_keeps_each_agents_branches_together():
    encoded = specs.encode(MultiDiscrete([2, 3], (2, 2)), [[0, 2], [1, 0]])
    assert encoded.tolist() == [1, 0, 0, 0, 1, 0, 1, 1, 0, 0]


def test_encode_refuses_leaves_with_different_leading_axes():
    with pytest.raises(SpecError, match=r"value\['b'\]\[0\]: expected shape \(2,\)"):
        specs.encode(NESTED, {**FIRST, "a": stacked(FIRST, SECOND)["a"]})


def test_flatten():
    assert specs.flatten(NESTED, FIRST).tolist() == [7, 255, 2, 1, 0]
    assert (specs.size(NESTED), specs.encoded_size(NESTED)) == (5, 10)
    with pytest.raises(SpecError, match="last axis of 5"):
        specs.unflatten(NESTED, np.zeros(6))


@pytest.mark.parametrize(
    ("spec", "value", "expected"),
    [
        (Box(-1, 1), 1, True),
        (Box(-0.07, 0.07), -0.07, True),
        (Box(-1, 1), 1.001, False),
        (Box(-np.inf, np.inf), np.nan, False),
        (Box(-1, 1, (1,)), 0.0, False),
        (Box(-1, 1), [0.0], False),
        (Box(-1, 1), "0", False),
        (Box(300, 400, (), int), np.uint8(255), False),
        (Box(0, 255, (), np.uint8), 256, False),
        (Discrete(3), 3, False),
        (Discrete(3), -1, False),
        (Discrete(3), 1.0, False),
        (Discrete(3), np.int64(2**32), False),
        (Discrete(300), np.uint8(255), True),
        (MultiDiscrete([2, 5]), [1, 4], True),
        (MultiDiscrete([2, 5]), [4, 1], False),
        (NESTED, FIRST, True),
        (NESTED, {"a": FIRST["a"]}, False),
    ],
)
def test_contains(spec, value, expected):
    assert bool(specs.contains(spec, value)) is expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": (3, [0, 0])}, r"value\['b'\]\[0\]: expected 0 to 2, got 3"),
        ({"b": (0, [0, 7])}, r"value\['b'\]\[1\]: expected 0 to 2 at index \[1\], got 7"),
        ({"b": (0,)}, r"value\['b'\]: expected a tuple of 2, got a tuple of 1"),
        ({"a": np.zeros(2, int)}, r"value\['a'\]: expected shape \(2, 1\).*got shape \(2,\)"),
        ({"a": np.zeros((2, 1))}, r"value\['a'\]: expected uint8.*got floats"),
        ({"c": 0}, r"keys \['b', 'a'\], got a dict with keys \['a', 'b', 'c'\]"),
    ],
)
def test_validate_names_the_path(change, message):
    with pytest.raises(SpecError, match=message):
        specs.validate(NESTED, FIRST | change)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Box(1, 0),
        lambda: Box(np.nan, 1),
        lambda: Box(np.inf, np.inf),
        lambda: Box([0, 0], 1, (3,)),
        lambda: Box(0, 256, (), np.uint8),
        lambda: Box(0, 1, (-1,)),
        lambda: Box(0, 1, (), complex),
        lambda: Discrete(0),
        lambda: Discrete(2.5),
        lambda: MultiDiscrete([]),
        lambda: MultiDiscrete([2, 3], (3,)),
        lambda: specs.hybrid(0, []),
        lambda: specs.zeros({"a": 3}),
        lambda: EnvSpec(Box(0, 1), Box(0, 1), agents=3, teams={"red": 1, "blue": 1}),
    ],
)
def test_impossible_specs_are_refused(build):
    with pytest.raises(SpecError):
        build()


def test_equal_leaves_hash_alike():
    assert len({Box(0, 1, (2,)), Box([-0.0, 0], [1, 1]), Box(np.zeros(2), 1)}) == 1
    assert len({Box(0, 1), Box(0, 2), Box(0, 1, (1,)), Box(0, 1, (), int), Discrete(2)}) == 5


def test_integer_samples_are_uniform_up_to_the_dtypes_limit(key):
    top = 2**31 - 1
    assert_frequencies(specs.sample(key, Box(253, 255, 3000, np.uint8)) - 253, [1, 1, 1])
    assert_frequencies(top - specs.sample(key, Box(top - 2, top, 3000, np.int32)), [1, 1, 1])
    assert_frequencies(specs.sample(key, Box(-np.inf, np.inf, 3000, np.int32)) & 3, [1, 1, 1, 1])


def test_masked_samples_are_uniform(key):
    mask = np.tile([False, True, True, False, True], (3000, 1))
    assert_frequencies(specs.sample(key, Discrete(5, 3000), mask), mask[0])
    with pytest.raises(SpecError, match=r"mask: expected shape \(3000, 5\)"):
        specs.sample(key, Discrete(5, 3000), mask[0])


def test_the_widest_finite_box_does_not_overflow(key):
    most = np.finfo(np.float32).max
    assert (jnp.abs(specs.sample(key, Box(-most, most, 100))) < most).all()


def test_zeros_is_the_member_nearest_zero():
    assert specs.zeros(Box([1, -5, -1], [2, -3, 1])).tolist() == [1, -3, 0]


def test_hybrid_has_no_empty_part():
    assert specs.hybrid(2, [3, 4]) == {
        "continuous": Box(-1, 1, 2),
        "discrete": MultiDiscrete([3, 4]),
    }
    assert list(specs.hybrid(2, [])) == ["continuous"]
    assert list(specs.hybrid(0, [3])) == ["discrete"]


def test_an_env_spec_is_a_tree_of_four():
    spec = specs.batched(EnvSpec(Box(0, 1, (3, 2)), Discrete(4, 3), agents=3), 5)
    assert [leaf.shape for leaf in jax.tree.leaves(spec)] == [(5, 3, 2), (5, 3), (5, 3), (5,)]
    assert spec.agents == 3
    assert specs.struct(spec).done == jax.ShapeDtypeStruct((5,), bool)


@pytest.mark.parametrize("n", [1, 31, 32, 33, 122, 513])
def test_a_masked_draw_is_the_allowed_choice_of_a_uniform_rank(key, n):
    rng = np.random.default_rng(n)
    mask = rng.random((200, n)) < np.linspace(0, 1, 200)[:, None]
    drawn = jax.jit(lambda mask: specs.sample(key, specs.Discrete(n, (200,)), mask))(mask)
    ranks = jax.random.randint(key, (200,), 0, mask.sum(axis=1, dtype=np.int32)).tolist()
    rows = zip(mask, ranks, strict=True)
    assert drawn.tolist() == [[*np.flatnonzero(row), 0][rank] for row, rank in rows]


@pytest.mark.parametrize("n", [3, 65, 512])
def test_a_masked_choice_is_the_one_that_randint_draws(n, key):
    counts = np.arange(20_000) % n + 1
    mask = np.arange(n)[None] < counts[:, None]
    drawn = jax.jit(specs.sample, static_argnums=1)(key, specs.Discrete(n, len(counts)), mask)
    expected = jax.random.randint(key, counts.shape, 0, counts.astype(np.int32), np.int32)
    np.testing.assert_array_equal(drawn, expected)
