import importlib

import gymnasium
import pytest
from mpe2 import simple_spread_v4

import jaxenv
from jaxenv import wrappers
from jaxenv.interop.frame_rates import render_fps
from jaxenv.interop.gymnasium import to_gymnasium, to_gymnasium_vector
from jaxenv.interop.pettingzoo import to_pettingzoo
from tests.toys import Clock


def test_each_task_is_shown_as_fast_as_its_original():
    for package in "lbforaging", "minigrid", "rware":
        importlib.import_module(package)
    ids = [id for id in jaxenv.registered() if id in gymnasium.registry and "MinAtar" not in id]
    assert len(ids) >= 30
    theirs = {id: gymnasium.make(id, disable_env_checker=True).metadata["render_fps"] for id in ids}
    assert {id: render_fps(jaxenv.make(id)) for id in ids} == theirs


def test_a_body_plays_in_real_time_and_a_task_may_declare_its_own_rate():
    class Slow(Clock):
        render_fps = 2

    assert render_fps(jaxenv.make("Hopper-v5", frame_skip=10)) == 50
    assert (render_fps(wrappers.ActionRepeat(Slow(), 2)), render_fps(Clock())) == (2, 20)


@pytest.mark.usefixtures("quick_compiles")
def test_every_adapter_with_a_rate_reports_it():
    pole, spread = jaxenv.make("CartPole-v1"), jaxenv.make("MPE/SimpleSpread-v0")
    for adapted in to_gymnasium(pole), to_gymnasium_vector(pole, 2):
        assert adapted.metadata["render_fps"] == 50
    original = simple_spread_v4.parallel_env()
    assert to_pettingzoo(spread).metadata["render_fps"] == original.metadata["render_fps"]
