"""Games played in OpenSpiel, and their replay here."""

import jax
import numpy as np
import pyspiel

import jaxenv


def recorded(game, choose):
    """Return, before each move and after the last: the mover, legal actions, stones and move."""
    state, rows = game.new_initial_state(), []
    while True:
        action = 0 if state.is_terminal() else choose(state)
        rows.append((state.current_player(), state.legal_actions(), stones_of(state), action))
        if state.is_terminal():
            return rows, state.returns()
        state.apply_action(action)


def stones_of(state):
    """Return bools by row, column and player, from OpenSpiel's planes for player 0."""
    game = state.get_game()
    planes = np.array(state.observation_tensor(0), bool).reshape(game.observation_tensor_shape())
    match game.get_type().short_name:
        case "tic_tac_toe":
            return np.dstack([planes[2], planes[1]])
        case "connect_four":
            return np.dstack([planes[0], planes[1]])[::-1]
        case "othello":
            return np.dstack([planes[1], planes[2]])
        case "hex":
            return np.dstack([planes[5:].any(axis=0), planes[:4].any(axis=0)])
    return np.dstack([planes[0], planes[1]])


def random_player(seed):
    rng = np.random.default_rng(seed)

    def choose(state):
        actions = state.legal_actions()
        return actions[rng.integers(len(actions))]

    return choose


def skilled_player(game, seed, simulations=40):
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(game, evaluator, 2.0, simulations, 100, True, seed, False).step


@jax.jit
def played(env, actions):
    """Return the timestep before each row of actions, which has one for each game."""
    batch, key = jaxenv.Batch(env, actions.shape[1], autoreset=False), jax.random.key(0)
    return jax.lax.scan(
        lambda now, action: (batch.step(key, now[0], action), now[1]), batch.reset(key), actions
    )[1]


def assert_equal_at_every_move(env, games):
    actions = np.zeros((max(len(rows) for rows, _ in games), len(games)), np.int32)
    for lane, (rows, _) in enumerate(games):
        actions[: len(rows), lane] = [row[-1] for row in rows]
    ours = jax.device_get(played(env, actions))
    for lane, (rows, returns) in enumerate(games):
        movers, legal, stones, moves = zip(*rows, strict=True)
        n, story = len(rows), f"after a start of {moves}"
        masks = np.zeros((n, env.spec.action.n), bool)
        for mask, allowed in zip(masks, legal, strict=True):
            mask[allowed] = True
        seen, stones = ours.observation[:n, lane, ..., :2], np.array(stones)
        assert (ours.action_mask[:n, lane] == masks).all(), story
        assert ours.player[: n - 1, lane].tolist() == list(movers[:-1]), story
        assert ours.terminated[:n, lane].tolist() == [False] * (n - 1) + [True], story
        assert ours.reward[:n, lane].tolist() == [[0, 0]] * (n - 1) + [returns], story
        assert (seen[::2] == stones[::2]).all(), story
        assert (seen[1::2] == stones[1::2, ..., ::-1]).all(), story
