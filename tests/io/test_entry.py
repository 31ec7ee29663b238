"""An analysis of a table equals the analysis of the trials that its reader makes."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.core.errors.IdealObserverWarning")
BANDS = {"features": "band_*", "response": "choice", "state": "target"}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=400)
    bands = rng.normal(size=(400, 4)) + 0.4 * target[:, None]
    table = pd.DataFrame(bands, columns=[f"band_{index}" for index in range(4)])
    choice = (bands.sum(axis=1) + rng.normal(size=400) > 0.8).astype(int)
    return table.assign(target=target, choice=choice, condition=np.tile(["a", "b"], 200))


def assert_same(one, other):
    assert one.tables.keys() == other.tables.keys()
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, other.tables[name])
    assert getattr(one, "settings", None) == getattr(other, "settings", None)


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("credit", {"by": "condition", "n_permutations": 0, "n_resamples": 0}),
        ("information", {"n_permutations": 0}),
        ("fit_weights", {}),
    ],
)
def test_features_from_a_frame(frame, analysis, options):
    analyse = getattr(ido, analysis)
    assert_same(analyse(frame, **BANDS, **options), analyse(ido.read_trials(frame, **BANDS), **options))


def test_threshold_from_a_pattern_or_a_list(tmp_path):
    counts = pd.DataFrame({"contrast": [1, 2, 3, 4, 5], "right": [21, 24, 30, 37, 40], "n": 40})
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path in paths:
        counts.to_csv(path, index=False)
    columns = {"level": "contrast", "correct": "right", "n_trials": "n"}
    expected = ido.threshold(ido.read_levels(paths, **columns), by="file")
    for source in (paths, str(tmp_path / "*.csv")):
        assert_same(ido.threshold(source, **columns, by="file"), expected)


def test_template_from_columns_or_stored_stimuli(frame):
    options = {"method": "average", "n_permutations": 0}
    expected = ido.template(ido.read_trials(frame, **BANDS).shaped((2, 2)), **options)
    assert_same(ido.template(frame, **BANDS, shape=(2, 2), **options), expected)

    stimuli = frame.filter(like="band").to_numpy()
    expected = ido.template(ido.read_stimuli(frame, stimuli, response="choice"), **options)
    assert_same(ido.template(frame, stimuli=stimuli, response="choice", **options), expected)


def test_fuse_from_a_frame():
    task = ido.cues.CueConflict(range(-6, 7), conflicts=[-2, 0, 2])
    trials = ido.simulate(task, ido.cues.FusionObserver([2, 4]), n_trials=1500)
    values = trials.features if trials.shown is None else np.where(trials.shown, trials.features, np.nan)
    table = pd.DataFrame(values, columns=["seen", "felt"]).assign(key=trials.response)
    columns = {"cues": ["seen", "felt"], "response": "key"}
    assert_same(ido.cues.fuse(table, **columns), ido.cues.fuse(ido.cues.read_cues(table, **columns)))


def test_mistakes_name_the_cause_and_the_cure(frame):
    trials = ido.read_trials(frame, **BANDS)
    with pytest.raises(ido.InputError, match="read already, so `state` would have no effect"):
        ido.credit(trials, state="target")
    with pytest.raises(ido.InputError, match=r"no keyword `respone`\. Perhaps you meant `response`"):
        ido.credit(frame, features="band_*", respone="choice")
    with pytest.raises(ido.InputError, match="Perhaps you meant `n_permutations`"):
        ido.credit(trials, permutations=0)
    with pytest.raises(ido.InputError, match="Name them with `cues` and `response`"):
        ido.cues.fuse(frame)
    with pytest.raises(ido.InputError, match=r"Wrap arrays in `ido\.Trials`"):
        ido.credit(np.ones((5, 2)))


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({}, "with `stimuli`, or as columns with `features`"),
        ({"features": "band_*", "column": "target"}, "`column` would have no effect with `features`"),
        ({"stimuli": "a.npy", "count": "target"}, "`count` would have no effect with `stimuli`"),
        ({"stimuli": "a.npy", "versus": ["b.npy", "c.npy"]}, "takes one file or folder"),
        ({"stimuli": "a.npy", "bubble_sigma": 2}, "no effect with `method='smooth'`"),
    ],
)
def test_template_refuses_keywords_that_would_do_nothing(frame, reading, message):
    with pytest.raises(ido.InputError, match=message):
        ido.template(frame, response="choice", **reading)


def test_a_column_in_place_of_its_name_is_refused(frame):
    with pytest.raises(ido.InputError, match=r"`response` takes the name .* `Series`"):
        ido.credit(frame, features="band_*", response=frame["choice"])
    with pytest.raises(ido.InputError, match=r"`correct` takes the name .* `ndarray`"):
        ido.threshold(frame, level="band_0", correct=frame["choice"].to_numpy())
    with pytest.raises(ido.InputError, match=r"`response` takes the name .* `list`"):
        ido.cues.fuse(frame, cues="band_*", response=["choice"])


def test_numbered_columns_are_named_by_their_numbers():
    counts = pd.DataFrame([[1, 21, 40], [2, 24, 40], [3, 30, 40], [4, 37, 40], [5, 40, 40]])
    expected = ido.threshold(counts, level="0", correct="1", n_trials="2")
    assert_same(ido.threshold(counts, level=0, correct=1, n_trials=2), expected)


def test_where_is_no_mask(frame):
    for where in (3, frame["condition"] == "a"):
        with pytest.raises(ido.InputError, match="`where` takes an expression"):
            ido.credit(frame, **BANDS, where=where)


def test_several_tables_that_are_no_list_of_paths_get_their_own_cure(frame, tmp_path):
    with pytest.raises(ido.InputError, match=r"pd\.concat"):
        ido.credit([frame, frame], **BANDS)
    with pytest.raises(ido.InputError, match="sorted"):
        ido.credit(tmp_path.glob("*.csv"), **BANDS)
