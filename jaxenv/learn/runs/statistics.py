"""The interquartile mean and its interval, as Agarwal et al. (2021) recommend them."""

import numpy as np

_RESAMPLES, _NUMBERS_AT_ONCE = 50_000, 2**22


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Return the mean along the last axis, without the lowest quarter and the highest."""
    cut = (count := scores.shape[-1]) // 4
    return np.sort(scores)[..., cut : count - cut].mean(axis=-1)


def interval(strata: list[np.ndarray]) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval, drawing each task's seeds among themselves."""
    generator, at_once = np.random.default_rng(0), _NUMBERS_AT_ONCE // sum(map(len, strata)) + 1
    means = []
    for start in range(0, _RESAMPLES, at_once):
        count = min(at_once, _RESAMPLES - start)
        drawn = [generator.choice(scores, (count, len(scores))) for scores in strata]
        means.append(interquartile_mean(np.concatenate(drawn, axis=1)))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)
