import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido

RNG = np.random.default_rng(0)
SAMPLES = RNG.normal(size=(60, 3)).round(3)
KEYS = np.where(SAMPLES.sum(axis=1) + RNG.normal(size=60) > 0, "R", "L")
WIDE = pd.DataFrame(SAMPLES, columns=[1, 2, 3]).assign(
    subject=np.repeat(["a", "b"], 30), trial=[*range(30)] * 2, key=KEYS
)
MELTED = WIDE.melt(["subject", "trial", "key"], var_name="pulse", value_name="llr")
LONG = MELTED.sort_values(["subject", "trial", "pulse"], ignore_index=True)
LAYOUTS = {
    "by trial": LONG,
    "melted": MELTED,
    "no numbers": LONG.drop(columns="trial"),
    "numbers start anew unnamed": LONG.drop(columns="subject"),
    "response on the last row": LONG.assign(key=LONG["key"].where(LONG["pulse"] == 3)),
    "number on the first row": LONG.assign(trial=LONG["trial"].where(LONG["pulse"] == 1)),
    "rows are counted too": LONG.assign(trial_index=range(180)),
    "a row for the response": pd.concat(
        [LONG.assign(key=None), WIDE[["subject", "trial", "key"]]]
    ).sort_values(["subject", "trial"], kind="stable"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_long_file_gives_the_wide_one(layout):
    LAYOUTS[layout].to_csv("long.csv", index=False)
    trials = ido.read_trials("long.csv", position="pulse", features="llr", response="key")
    assert trials.names == ("llr_1", "llr_2", "llr_3") and trials.count is None
    assert trials.features.tolist() == SAMPLES.tolist() and trials.response.tolist() == KEYS.tolist()


@pytest.mark.parametrize("layout", ["by trial", "melted", "numbers start anew unnamed"])
@pytest.mark.parametrize("name", ["trial", "Trial Nr", "trial_idx"])
def test_samples_are_not_taken_for_trials(layout, name):
    cells = LAYOUTS[layout].rename(columns={"trial": name})
    for analyse in (
        lambda: ido.credit(cells, features="llr", response="key"),
        lambda: ido.fit_weights(ido.read_trials(cells, features="llr", response="key")),
        lambda: ido.threshold(cells, level="llr", response="key"),
        lambda: ido.template(cells, features=["llr", "pulse"], response="key"),
        lambda: ido.cues.fuse(cells, cues=["llr", "pulse"], response="key"),
    ):
        with pytest.raises(ido.InputError, match=f"`{name}`.*`position`.*`block`"):
            analyse()


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_trials_whose_numbers_repeat_are_trials():
    def n_trials(cells, **keywords):
        return (
            ido.fit_weights(cells, features="llr", response="key", **keywords)
            .tables["fit"]["n_trials"]
            .item()
        )

    interleaved = LONG.assign(key=np.random.default_rng(1).permutation(LONG["key"]))
    assert n_trials(interleaved) == 180
    assert n_trials(LONG, block="pulse") == 180
    assert n_trials(LONG, where="pulse == 2") == 60
    double_pass = pd.concat([LONG[LONG["pulse"] == 1]] * 2)
    assert n_trials(double_pass) == 120


def test_where_picks_samples_and_counts_whole_trials():
    trials = ido.read_trials(
        LONG, position="pulse", features="llr_*", response="key", where=["pulse < 3", "trial >= 5"]
    )
    assert trials.features.tolist() == SAMPLES[WIDE["trial"] >= 5, :2].tolist()
    assert trials.dropped.index.value_counts().to_dict() == {"excluded by --where (trial >= 5)": 10}
    assert "leaves out 50 rows" in trials.notes[-1]


def test_what_cannot_be_pivoted_is_refused():
    with pytest.raises(ido.InputError, match="`llr` varies within a trial"):
        ido.read_trials(LONG, position="pulse", features="trial", response="llr")
    with pytest.raises(ido.InputError, match="do not lie together"):
        ido.read_trials(MELTED.drop(columns="subject"), position="pulse", features="llr")
    with pytest.raises(ido.InputError, match="up to 1,000 positions"):
        ido.read_trials(pd.DataFrame({"trial": 1, "t": range(1001), "x": 0.0}), position="t", features="x")


@settings(max_examples=30)
@given(
    st.lists(st.integers(1, 4), min_size=2, max_size=8).filter(lambda counts: max(counts) > 1), st.booleans()
)
def test_trials_of_any_lengths_keep_their_samples(counts, numbered):
    rows = [
        (trial % 2, pulse, 10 * trial + pulse + 1)
        for trial, count in enumerate(counts)
        for pulse in range(count)
    ]
    cells = pd.DataFrame(rows, columns=["trial" if numbered else "other", "pulse", "llr"])
    trials = ido.read_trials(cells, position="pulse", features="llr")
    expected = [
        [(10 * trial + pulse + 1) * (pulse < count) for pulse in range(max(counts))]
        for trial, count in enumerate(counts)
    ]
    assert trials.features.tolist() == expected
    assert len(set(counts)) == 1 or trials.count.tolist() == counts


def test_real_intervals_and_segments(data):
    wide = pd.read_csv(data / "pitch/wide_600trials.csv").query("subj == 1")
    trials = ido.read_trials(
        data / "pitch/long_subj1.csv",
        position=["stim_order", "segment"],
        derive="second = response == stim_order",
        response="second",
        features="pitch_1_*",
        versus="pitch_0_*",
    )
    np.testing.assert_allclose(trials.features, wide.filter(like="second_p"), atol=0.01)
    assert trials.response.tolist() == wide["chose_second"].astype(int).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        LAYOUTS["number on the first row"],
        *(LONG.rename(columns={"trial": name}) for name in ("n_trial", "iTrial")),
    ],
)
def test_other_ways_to_number_trials(cells):
    with pytest.raises(ido.InputError, match="samples of one trial"):
        ido.fit_weights(cells, features="llr", response="key")


def test_rows_as_r_writes_them():
    cells = LAYOUTS["a row for the response"].assign(region="NA")
    cells.to_csv("long.csv", index=False, na_rep="NA")
    trials = ido.read_trials("long.csv", position="pulse", features="llr", response="key")
    assert trials.features.tolist() == SAMPLES.tolist() and trials.response.tolist() == KEYS.tolist()
    assert set(trials.table["region"]) == {"NA"}
    assert "Passed over as samples, for an empty `pulse`: 60 rows." in trials.notes


@pytest.mark.parametrize("names", [["t2", "t10", "t11"], ["0.25s", "0.5s", "1s"]])
def test_named_positions_keep_the_order_of_time(names):
    cells = LONG.assign(pulse=LONG["pulse"].map(dict(enumerate(names, 1))))
    for source, samples in (cells, None), (WIDE, cells):
        trials = ido.read_trials(source, samples=samples, position="pulse", features="llr", response="key")
        assert trials.features.tolist() == SAMPLES.tolist()
