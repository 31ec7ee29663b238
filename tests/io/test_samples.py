import pandas as pd
import pytest

import idealobserver as ido

TRIALS = pd.DataFrame(
    {"run": ["01", "01", "02", "02"], "trial": [1, 2, 1, 2], "before": [1, -1, 1, 1], "choice": list("LRRL")}
)
SAMPLES = pd.DataFrame(
    [(2, 1, 10, 0.4), (1, 1, 2, 0.2), (1, 2, 1, 0.3), (1, 1, 1, 0.1), (2, 1, 1, 0.5), (9, 1, 1, 0.6)],
    columns=["Run", "trial", "pulse", "llr"],
)


def read(trials=TRIALS, samples=SAMPLES, features="llr"):
    return ido.read_trials(trials, samples=samples, position="pulse", features=features, response="choice")


def test_samples_land_at_their_trial_and_position():
    trials = read(features=["before", "llr"])
    assert trials.names == ("llr_1", "llr_2", "llr_10", "before")
    assert trials.features.tolist() == [[0.1, 0.2, 0, 1], [0.3, 0, 0, -1], [0.5, 0, 0.4, 1]]
    assert trials.count.tolist() == [2, 1, 2]
    assert trials.shown.sum(axis=0).tolist() == [3, 1, 1, 3]
    assert list(trials.dropped.index) == ["no samples"]
    assert "1 row" in trials.notes[0]


def test_an_empty_sample_drops_its_trial():
    trials = read(samples=SAMPLES.assign(llr=SAMPLES["llr"].mask(SAMPLES["llr"] == 0.2)))
    assert sorted(trials.dropped.index) == ["empty or infinite feature", "no samples"]


@pytest.mark.parametrize(
    ("trials", "samples", "message"),
    [
        (TRIALS.drop(columns="run"), SAMPLES, "not one to many.*trial 1"),
        (TRIALS, pd.concat([SAMPLES, SAMPLES.iloc[:1]]), "one sample per position"),
        (SAMPLES.assign(choice="L", time=range(6)), SAMPLES.assign(time=range(6)), "samples, not trials"),
        (TRIALS, SAMPLES[["pulse", "llr"]], "no column in common"),
        (TRIALS, SAMPLES.assign(trial=7), "No row"),
        (TRIALS, SAMPLES.assign(pulse=None), "empty cells"),
    ],
)
def test_a_bad_join_is_refused(trials, samples, message):
    with pytest.raises(ido.InputError, match=message):
        read(trials, samples)
