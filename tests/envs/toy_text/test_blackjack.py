import itertools

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.envs.toy_text.blackjack import deck, sum_hand

import jaxenv
from jaxenv.envs.toy_text import Blackjack, blackjack
from jaxenv.envs.toy_text.blackjack import HIT, MOST_DEALER_DRAWS, STICK
from tests.envs.original import assert_frequencies

HANDS = 4000
CARD_PROBABILITIES = np.bincount(deck)[1:] / len(deck)


class Shoe:
    """Stands in for the original's generator, and deals it given cards."""

    def __init__(self, cards):
        self.cards = iter(cards)

    def choice(self, options):
        return next(self.cards) if options is deck else options[0]


def keys_for(seed, n=HANDS):
    return jax.random.split(jax.random.key(seed), n)


@jax.jit(static_argnums=1)
def deal_each(keys, count):
    return jax.vmap(lambda key: jnp.stack(blackjack.deal(key, count)))(keys)


@jax.jit
def start_each(keys):
    return jax.vmap(Blackjack().reset)(keys)


@jax.jit
def step_each(env, keys, states, actions):
    return jax.vmap(env.step)(keys, states, actions)


@pytest.mark.parametrize(
    ("params", "rewards"),
    [
        ({}, {-1, 0, 1}),
        ({"natural": True}, {-1, 0, 1}),
        ({"sab": False}, {-1, 0, 1}),
        ({"sab": False, "natural": True}, {-1, 0, 1, 1.5}),
    ],
)
def test_replays_in_the_original(params, rewards):
    env, wrapped = jaxenv.make("Blackjack-v1", **params), gymnasium.make("Blackjack-v1", **params)
    assert env.max_steps == wrapped.spec.max_episode_steps
    assert [part.n for part in env.spec.observation] == [x.n for x in wrapped.observation_space]

    state, first = jax.device_get(start_each(keys_for(0)))
    # Each hand sticks from its own total, so timid, sound and reckless play all occur.
    sticks_from = 12 + np.arange(HANDS) % 11
    ts, rounds = first, []
    while not ts.done.all():
        keys, actions = keys_for(1 + len(rounds)), np.int32(ts.observation[0] < sticks_from)
        state, ts = jax.device_get(step_each(env, keys, state, actions))
        rounds.append((actions, np.asarray(deal_each(keys, MOST_DEALER_DRAWS)), ts))

    original, paid = wrapped.unwrapped, set()
    for hand, (showing, *own) in enumerate(np.asarray(deal_each(keys_for(0), 3)).tolist()):
        original.np_random = Shoe([showing, 2, *own])
        assert original.reset()[0] == tuple(part[hand] for part in first.observation)
        for actions, cards, ts in rounds:
            original.np_random = Shoe(cards[hand])
            if actions[hand] == STICK:
                original.dealer[1] = original.np_random.choice(deck)
            seen = tuple(part[hand] for part in ts.observation)
            assert original.step(actions[hand])[:3] == (seen, ts.reward[hand], ts.terminated[hand])
            paid.add(ts.reward[hand])
            if ts.terminated[hand]:
                break
    assert paid == rewards
    assert sum(actions.max() == HIT for actions, *_ in rounds) >= 5


@pytest.mark.parametrize("count", [3, MOST_DEALER_DRAWS])
def test_cards_are_independent_draws_from_the_originals_deck(count):
    cards = np.concatenate([deal_each(keys_for(seed), count) for seed in range(10)]) - 1
    pair_probabilities = np.outer(CARD_PROBABILITIES, CARD_PROBABILITIES).ravel()
    for first, second in itertools.combinations(cards.T, 2):
        assert_frequencies(first * 10 + second, pair_probabilities)


def test_the_dealer_never_runs_out_of_cards():
    hands, draws = {(card,) for card in deck}, 0
    while hands:
        longer = {tuple(sorted([*hand, card])) for hand in hands for card in deck}
        hands, draws = {hand for hand in longer if sum_hand(hand) < 17}, draws + 1
    assert draws == MOST_DEALER_DRAWS
