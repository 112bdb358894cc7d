"""Races whose results are fixed beforehand, so that no test hangs on a real time."""

from types import SimpleNamespace

from jaxenv.batch import tuning
from jaxenv.batch.timing import Timing


def rig_races(monkeypatch, *speeds):
    """Give each `Tuning` its speed, or else 1, and return a list that collects the races.

    Each race takes the next of `speeds`, and the last serves for the rest.
    """
    raced = []

    def race(workloads, n, steps, rounds):
        now = speeds[min(len(raced), len(speeds) - 1)]
        by_name = {str(each): speed for each, speed in now.items()}
        raced.append(SimpleNamespace(workloads=workloads, n=n, steps=steps, rounds=rounds))
        return {name: Timing(by_name.get(name, 1), 0, 0) for name in workloads}

    monkeypatch.setattr(tuning, "race_workloads", race)
    return raced


def entrants(raced):
    return {name for race in raced for name in race.workloads}
