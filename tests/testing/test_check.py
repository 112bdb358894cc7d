"""Each fault that `check_env` looks for, in an env that has it."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import EnvSpec, specs
from jaxenv.testing import CheckError


class Sound(jaxenv.Env):
    limit: float = 9.0

    @property
    def spec(self):
        return EnvSpec(specs.Box(0, 9, (), np.uint8), specs.Discrete(2))

    def initial(self, key):
        return jnp.zeros((), jnp.int32)

    def transition(self, key, state, action):
        return state + action, 0.0, state + action >= 9

    def observe(self, state):
        return state


def with_spec(**parts):
    return {"spec": property(lambda self: Sound().spec.replace(**parts))}


def rewarding(reward):
    return {"transition": lambda self, key, state, action: (state, reward(self, state), False)}


def from_the_host(self, state):
    return jax.pure_callback(
        lambda _: np.float32(next(counter)),
        specs.struct(specs.Box(0, 1)),
        state,
        vmap_method="sequential",
    )


def mixed_precisions(self, state):
    return jax.lax.cond(state > 0, lambda: jnp.float32(1), lambda: jnp.zeros((), float))


def cannot_vmap(self, state):
    return jax.pure_callback(np.float32, specs.struct(specs.Box(0, 1)), state)


kept, counter = [], itertools.count()
FAULTS = {
    "a spec that is a method": ({"spec": lambda self: None}, "must be a property"),
    "a spec with a stray leaf": (with_spec(action={"a": 3}), r"\['a'\]: expected a Box"),
    "no agent axis": (with_spec(agents=3), "without an agent axis"),
    "a spec that reads a leaf": (
        {"spec": property(lambda self: EnvSpec(specs.Box(0, self.limit), specs.Discrete(2)))},
        "reads a leaf",
    ),
    "an observation out of bounds": ({"observe": lambda _, s: s + 1}, "expected 0 to 9.*got 10"),
    "an observation that wraps": ({"observe": lambda _, s: s + 256}, "got 256"),
    "an observation of floats": ({"observe": lambda _, s: s / 2}, "expected uint8.*got floats"),
    "a reward of shape (1,)": (rewarding(lambda *_: jnp.ones(1)), r"reward: expected shape \(\)"),
    "a NaN reward": (rewarding(lambda _, s: s / 0), "reward.*got nan"),
    "a float flag": ({"truncated": lambda *_: 0.0}, "truncated flag.*got floats"),
    "a Python branch": (rewarding(lambda _, s: 1.0 if s > 0 else 0.0), "cannot be traced"),
    "a state that grows": ({"transition": lambda _, k, s, a: ((s, a), 0, False)}, "state changed"),
    "a state that turns float": (
        {"transition": lambda _, k, s, a: (s + 0.5, 0, False)},
        r"from int32\[\] to float32",
    ),
    "a state that widens": ({"initial": lambda *_: jnp.int8(0)}, "int8 and becomes int32"),
    "a weakly typed state": ({"initial": lambda *_: 0}, "weakly typed"),
    "a leaked tracer": (rewarding(lambda _, s: kept.append(s + 1) or 0.0), "leaks a tracer"),
    "Python's randomness": (rewarding(lambda *_: np.random.rand()), "not deterministic"),
    "NumPy's random arrays": (
        {"info": lambda *_: {"noise": np.random.rand(50)}},
        "not deterministic",
    ),
    "a callback with state": (rewarding(from_the_host), "two results"),
    "no vmap": (rewarding(cannot_vmap), "under vmap"),
    "no x64": (rewarding(mixed_precisions), "x64 on"),
    "an empty mask": ({"action_mask": lambda _, s: jnp.full(2, s < 5)}, "masks every action"),
    "a misshapen mask": ({"action_mask": lambda *_: jnp.ones(3, bool)}, "action_mask: expected"),
    "a float picture": ({"render": lambda *_: jnp.zeros((4, 4, 3))}, "picture is float32"),
    "a grey picture": ({"render": lambda *_: jnp.zeros((4, 4), jnp.uint8)}, "renders wrongly"),
}


def test_a_sound_env_passes_even_with_an_empty_mask_at_its_end():
    class Cornered(Sound):
        def action_mask(self, state):
            return jnp.full(2, state < 9)

    assert jaxenv.check_env(Cornered()) is None


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_cure(fault):
    hooks, message = FAULTS[fault]
    # Strict promotion would refuse some of these faults before the checker could.
    with (
        jax.numpy_dtype_promotion("standard"),
        pytest.raises(CheckError, match=f"(?s)^Broken .*{message}.*Cure: "),
    ):
        jaxenv.check_env(type("Broken", (Sound,), dict(hooks))())


def test_a_static_field_that_differs_from_its_copy_compiles_again():
    class Tagged(Sound):
        tag: object = jaxenv.static(None)

    class Identity:
        pass

    class Copied(Tagged):
        def __post_init__(self):
            vars(self)["tag"] = Identity()

    with pytest.raises(CheckError, match="compiles again"):
        jaxenv.check_env(Copied())


@pytest.mark.filterwarnings("ignore:nothing uses")
def test_a_misspelt_hook_is_named_even_inside_a_wrapper():
    class Typo(Sound):
        spec = None  # Which spares the test the other checks.

        def action_masks(self, state): ...

    with pytest.warns(UserWarning, match="Typo.action_masks"), pytest.raises(CheckError):
        jaxenv.check_env(jaxenv.Wrapper(Typo()))
