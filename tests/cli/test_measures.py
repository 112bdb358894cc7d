import pytest

SMALL = "--steps 64 --lanes 8 --rollout-steps 8 --epochs 1 --minibatches 1 --hidden 4"


@pytest.mark.slow
def test_train_and_eval_report_a_tasks_own_measures(shell):
    trained = shell.result(
        f"train tests.batch.test_measures:MeasuredWalk {SMALL} --seeds 2 --out a"
    )
    assert trained["measures"] == {"mean": 3, "farthest": 3}
    assert shell.run("eval a --param goal=5")[1].splitlines()[-2:] == ["mean: 5", "farthest: 5"]
