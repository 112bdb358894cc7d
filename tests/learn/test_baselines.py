"""The package's curves are those of the scores on record."""

from benchmarks.learning import record, trials
from jaxenv.learn.experiments.baselines import read_baselines
from jaxenv.learn.settings import AlgorithmConfig


def test_each_curve_is_of_todays_preset_and_has_its_recorded_scores():
    by_settings = {
        (each.id, str(dict(each.parameters)), str(AlgorithmConfig.of(each.settings))): each
        for each in trials.fast_trials() + trials.baseline_trials()
    }
    baselines = read_baselines()
    assert baselines
    for baseline in baselines:
        config = baseline._config
        trial = by_settings[config.id, str(config.params), str(config.algorithm_config)]
        scores = {each["seed"]: each["return"] for each in record.find_results(trial.name)}
        assert dict(zip(baseline.seeds, baseline.score["seed_returns"], strict=True)) == scores
