"""Each id that an original accepts is made exactly, or is explained."""

import itertools
import random
import re
from types import SimpleNamespace

import gymnasium
import lbforaging
import minatar.gym
import minigrid  # noqa: F401 (It registers its ids.)
import numpy as np
import pytest
import rware
from bsuite import bsuite, sweep

import jaxenv
from jaxenv.core import registry
from jaxenv.envs.other_ids import ports


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    """Looking through the installed packages for each of many ids would take most of the time."""
    monkeypatch.setattr(registry, "find_plugins", dict)


def complaint(id):
    with pytest.raises(ValueError, match=re.escape(repr(id))) as caught:
        jaxenv.make(id)
    return str(caught.value)


def registered_with_gymnasium(package):
    specs = gymnasium.registry.values()
    return {spec.id: spec.kwargs for spec in specs if str(spec.entry_point).startswith(package)}


def registered_by(register_more, module, monkeypatch):
    found = {}
    monkeypatch.setattr(module, "register", lambda id, kwargs, **_: found.update({id: kwargs}))
    register_more()
    return found


def some(recipes, count):
    return random.Random(0).sample(sorted(recipes.items()), min(count, len(recipes)))


COUNTS = [150, pytest.param(100_000, marks=pytest.mark.exhaustive)]


@pytest.mark.parametrize("count", COUNTS)
def test_a_foraging_id_has_the_originals_settings(count, monkeypatch):
    grids = registered_by(lbforaging.register_grid_envs, lbforaging, monkeypatch)
    for id, theirs in some(registered_with_gymnasium("lbforaging"), count) + some(grids, count):
        if "5x5-9p" in id:
            with pytest.raises(ValueError, match="could leave no room for food"):
                jaxenv.make(id)
            continue
        env = jaxenv.make(id)
        ours = vars(env) | {"max_episode_steps": env.max_steps, "sight": env._sight}
        assert {name: ours[name] for name in theirs} == theirs, id


def test_a_foraging_id_may_come_from_a_paper_or_from_its_settings_file():
    env = jaxenv.make("lbforaging:Foraging-15x15-3p-5f-ind-pen-v3", max_steps=25)
    assert env.spec.observation.shape == (3, 3 * (5 + 3))
    assert (env.max_food_level, env.penalty, env.max_steps) == (1, np.float32(0.1), 25)


@pytest.mark.parametrize("count", COUNTS)
def test_a_warehouse_id_has_the_originals_settings(count, monkeypatch):
    def a_few_of_the_millions(*choices):
        draw = random.Random(0).choice
        return ([draw(list(each)) for each in choices] for _ in range(min(count, 3000)))

    monkeypatch.setattr(rware, "itertools", SimpleNamespace(product=a_few_of_the_millions))
    recipes = dict(some(registered_with_gymnasium("rware"), count))
    recipes |= registered_by(rware.image_registration, rware, monkeypatch)
    recipes |= registered_by(rware.full_registration, rware, monkeypatch)
    for id, recipe in recipes.items():
        theirs = dict(recipe)
        if "-img" in id:
            assert "image" in complaint(id)
            continue
        if not theirs["request_queue_size"]:
            assert "requests no shelf" in complaint(id)
            continue
        original = rware.warehouse.Warehouse(**theirs)
        if theirs["request_queue_size"] >= (original.highways == 0).sum():
            with pytest.raises(ValueError, match="need more shelves"):
                jaxenv.make(id)
            continue
        env = jaxenv.make(id)
        assert env.spec.observation.shape[1:] == original.observation_space[0].shape
        assert env.reward_type == theirs.pop("reward_type").name.lower()
        ours = vars(env) | {"request_queue_size": env._requests, "msg_bits": 0}
        theirs = {name: value for name, value in theirs.items() if "observation" not in name}
        assert {name: ours[name] for name in theirs} == theirs, id


def test_minigrids_other_sizes_are_made_and_its_other_tasks_are_not_swapped_for_ours():
    made = 0
    for id in registered_with_gymnasium("minigrid"):
        if not re.match("MiniGrid-(DoorKey|Empty|FourRooms|LavaGap)", id):
            assert "did you mean" not in complaint(id)
            continue
        env, original, made = jaxenv.make(id), gymnasium.make(id).unwrapped, made + 1
        assert f"{type(env).__name__}Env" == type(original).__name__
        for name in "max_steps", "see_through_walls", "agent_view_size", "agent_start_pos":
            assert getattr(env, name, None) == getattr(original, name, None), (id, name)
        assert env.size == original.width == original.height
    assert made == 14


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("version", [0, 1])
def test_minatars_versions_have_their_actions(version):
    if "MinAtar/Breakout-v0" not in gymnasium.registry:
        minatar.gym.register_envs()
    for game in "Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders":
        id = f"MinAtar/{game}-v{version}"
        spec, original = jaxenv.make(id).spec, gymnasium.make(id)
        assert spec.action.n == original.action_space.n
        assert spec.observation.shape == original.observation_space.shape


def test_bsuites_ids_have_its_settings():
    made = 0
    for id in sweep.SWEEP:
        if re.match("cartpole|mnist|mountain_car|.*_(noise|scale)", id):
            assert "did you mean" not in complaint(id)
            continue
        env, original, made = jaxenv.make(id), bsuite.load_from_id(id), made + 1
        assert type(original).__name__.endswith(type(env).__name__)
        assert env.spec.action.n == original.action_spec().num_values
        assert np.prod(env.spec.observation.shape) == np.prod(original.observation_spec().shape)
        theirs = {name.lstrip("_"): value for name, value in vars(original).items()}
        for name, value in (theirs | dict(sweep.SETTINGS[id])).items():
            if name in vars(env):
                assert getattr(env, name) == pytest.approx(value), (id, name)
    assert made == 188
    assert "from 0 to 20" in complaint("deep_sea/21")


def test_gymnasiums_ids_are_made_with_their_limits_or_lead_to_the_same_game():
    ours = {id.partition("-")[0]: id for id in jaxenv.registered()}
    ours |= {name: f"{name}-v5" for name in ("Ant", "Humanoid", "HumanoidStandup")}
    for spec in list(gymnasium.registry.values()):
        if re.match("jaxenv/|Foraging|rware|MiniGrid|BabyAI|MinAtar", spec.id):
            continue
        if spec.id in (*jaxenv.registered(), "CartPole-v0"):
            assert jaxenv.make(spec.id).max_steps == spec.max_episode_steps
        elif spec.namespace is None and spec.name in ours:
            others = set(re.findall(r"'(\S+)'", complaint(spec.id))) - {spec.id}
            assert others == {ours[spec.name]}
        else:
            assert "did you mean" not in complaint(spec.id)


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    "name", ["HalfCheetah", "Swimmer", "InvertedPendulum", "InvertedDoublePendulum", "Reacher"]
)
def test_what_is_said_of_an_older_version_is_true(name):
    def played(version):
        env = gymnasium.make(f"{name}-v{version}")
        env.reset(seed=0)
        steps = (env.step(np.full(env.action_space.shape, 0.5, np.float32)) for _ in range(30))
        return [step[:3] for step in steps]

    said, old, new = complaint(f"{name}-v4"), played(4), played(5)
    pairs = list(zip(old, new, strict=True))
    assert ("steps the same" in said) == all(
        np.array_equal(a[0], b[0]) and np.isclose(a[1], b[1]) for a, b in pairs
    )
    assert (f"observes {old[0][0].size} " in said) == (old[0][0].size != new[0][0].size)
    assert ("healthy reward" in said) == any(a[2] and a[1] > b[1] + 0.5 for a, b in pairs)


@pytest.mark.parametrize(
    ("id", "said"),
    [
        ("Ant-v4", "older version .* 'Ant-v5'.*contact forces"),
        ("mjx:Ant-v5", "'Ant-v5' needs no prefix"),
        ("Hopper-v3", "'Hopper-v5'.*differs further"),
        ("Taxi-v3", "'Taxi-v4'.*is_rainy"),
        ("Breakout-MinAtar", "'gymnax:Breakout-MinAtar'.*'MinAtar/Breakout-v1'.*sticky"),
        ("Craftax-Symbolic-AutoReset-v1", "resets itself.*'Craftax-Symbolic-v1'"),
        ("Craftax-Classic-Pixels-AutoReset-v1", "'craftax:Craftax-Classic-Pixels-v1'"),
        ("Foraging-8x8-2p-3f-v2", "before 2.0.*'Foraging-8x8-2p-3f-v3'"),
        ("rware-tiny-4ag-hard-v1", "before 2.0.*'rware-tiny-4ag-hard-v2'"),
        ("rware-img-Nd-small-3ag-v2", "'rware-small-3ag-v2' is the same warehouse"),
        ("catch_noise/3", "adds noise.*'catch/0'"),
        ("CartPole-v2", "other tasks, with names like it, are 'CartPole-v1'"),
        ("Breakout-v4", "other tasks"),
        ("rware-tiny-2ag-hrd-v2", "other tasks"),
        ("BipedalWalker-v3", "takes its prefix.*gymnasium:"),
        ("LunarLander-v2", "older version .* 'LunarLander-v3'.*wind"),
        ("cheetah_run", "named 'dm_control/cheetah-run-v0'"),
        ("WalkerWalk", "named 'dm_control/walker-walk-v0'"),
        ("dm_control/finger-spin-v0", "elliptic friction cones"),
        ("MountainCarContinous-v0", "did you mean 'MountainCarContinuous-v0'"),
        ("minatar/breakout", "did you mean 'MinAtar/Breakout-v1'"),
    ],
)
def test_an_id_that_is_not_made_is_explained(id, said):
    assert re.search(said, complaint(id))


def test_what_is_offered_beside_a_port_exists():
    for port in ports._PORTS.values():
        assert port.ours in jaxenv.registered()


def test_no_registered_id_is_a_slip_from_another():
    for id, other in itertools.permutations(jaxenv.registered(), 2):
        assert "did you mean" not in jaxenv.core.errors.describe_unknown_id("task", id, [other])
