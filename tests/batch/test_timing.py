import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.batch import timing
from jaxenv.batch.timing import Contender, Workload
from tests.toys import Clock, assert_trees_equal

pytestmark = pytest.mark.usefixtures("quick_compiles")


def set_clock(monkeypatch, durations):
    """Make each stretch that is timed last for the next of `durations`."""
    readings = itertools.chain.from_iterable((0, each) for each in durations)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=readings.__next__))


def test_workloads_take_turns_from_their_last_states_and_the_median_counts(monkeypatch):
    seen = []

    def counter(name, key_impl):
        def play(key, count):
            assert jax.random.key_impl(key) == key_impl
            note = lambda count, bits: seen.append((name, int(count), int(bits)))  # noqa: E731
            jax.debug.callback(note, count, jax.random.bits(key), ordered=True)
            return count + 1, ()

        return Workload(lambda key: jnp.int32(0), play, key_impl)

    compiles, warm_up, rounds = [7, 9], [1000] * 4, [1, 5, 100, 4, 2, 3]
    set_clock(monkeypatch, compiles + warm_up + rounds)
    entries = {"a": counter("a", "threefry2x32"), "b": counter("b", "rbg")}
    timings = timing.race_workloads(entries, n=10, steps=6, rounds=3)
    assert [each[:2] for each in timings.values()] == [(60 / 2, 7), (60 / 4, 9)]
    assert [each[:2] for each in seen] == [(name, count) for count in range(5) for name in "ab"]
    assert len({bits for *_, bits in seen}) == 10


def test_a_race_over_drawn_actions_counts_what_is_kept(monkeypatch):
    set_clock(monkeypatch, [7, 1000, 1000, 4])
    entry = Contender(lambda key: 0, lambda key, state, action: (state, jnp.zeros(1000) + state))
    (result,) = timing.race({"": entry}, specs.Discrete(2), n=2, steps=6, rounds=1).values()
    assert result[:2] == (12 / 4, 7)
    assert result.peak_bytes >= 6 * 1000 * 4


def test_the_rollout_workload_keeps_five_fields_of_a_rollout(key):
    batch = jaxenv.Batch(Clock(), 4)
    begin, play, *_ = timing.rollout_workload(batch, 5)
    end, kept = jax.jit(lambda key: play(key, begin(key)))(key)
    expected_end, seen = jax.jit(
        lambda key: jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 5)
    )(key)
    fields = seen.observation, seen.action, seen.reward, seen.terminated, seen.truncated
    assert_trees_equal((end, jax.tree.leaves(kept)), (expected_end, jax.tree.leaves(fields)))


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_workload_that_reuses_its_outputs_keeps_the_same_in_less_memory(key, is_ours):
    batch = jaxenv.Batch(Clock(), 4)
    fresh = timing.rollout_workload(batch, 500)
    if not is_ours:
        fresh = timing.scan_workload(timing.contender(batch), batch.env_spec.action, 4, 500)
    reusing = timing.reusing_outputs(fresh)
    found, expected = (
        jax.jit(lambda key, each=each: each.play(key, each.begin(key)))(key)
        for each in (reusing, fresh)
    )
    assert_trees_equal(found[0], expected)
    kept_twice = reusing._replace(donates=False)
    once, twice = timing.race_workloads({"": reusing, "twice": kept_twice}, 4, 500, 1).values()
    assert once.peak_bytes < twice.peak_bytes


def test_a_looped_peer_draws_fresh_actions_with_its_own_keys_and_unroll():
    peer = Contender(lambda key: jnp.zeros(3), lambda key, x, action: (x + action, x), "rbg", 2)
    begin, play, key_impl, _ = timing.scan_workload(peer, specs.Box(0, 1), n=3, steps=4)
    key = jax.random.key(0, impl=key_impl)
    end, (outputs, actions) = jax.jit(play)(key, begin(key))
    assert (key_impl, len(np.unique(actions))) == ("rbg", 12)
    np.testing.assert_allclose([*outputs[1:], end], np.cumsum(actions, axis=0), rtol=1e-6)
    assert "unroll=2" in str(jax.make_jaxpr(play)(key, begin(key)))
