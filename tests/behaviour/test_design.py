"""History, controls, levels and the order of files, as any analysis of behaviour gets them."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.behaviour.design import prepared, trial_order
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.core.grouping import usable

LABELS = ("L", "R")


def context(trials, **options):
    options = {"by": None, "block": None, "history": 0, "control": None} | options
    return prepared(usable(trials), ResponseType(LABELS).past, **options)[0].context


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "x": [1, 2, 3, None, 5, 6, 7, 8],
            "key": ["L", "R", None, "L", "R", "R", "L", "L"],
            "side": ["R", "R", "L", "L", "L", "R", "R", "L"],
            "run": [1, 1, 1, 1, 1, 2, 2, 2],
            "cue": ["a", "b", "a", "a", "a", "a", "a", "a"],
        }
    )


def test_a_lag_counts_valid_responses_in_the_block_even_of_trials_that_are_left_out(table):
    trials = ido.read_trials(table, features="x", response="key", state="side", where={"cue": "a"})
    found = context(trials, history=1, block="run")
    assert trials.features.ravel().tolist() == [1, 5, 6, 7, 8]
    assert found.lags == (("response", 1), ("state", 1))
    assert found.history.tolist() == [[0, 0], [-1, -1], [0, 0], [1, 1], [-1, 1]]


def test_correctness_gives_the_same_history_as_the_choices(table):
    table["right"] = (table["key"] == table["side"]).where(table["key"].notna())
    shared = {"features": "x", "state": "side", "where": {"cue": "a"}}
    chosen = context(ido.read_trials(table, response="key", **shared), history=2)
    scored = context(ido.read_trials(table, correct="right", **shared), history=2)
    assert scored.history.tolist() == chosen.history.tolist()


def test_history_stays_within_a_participant_whose_rows_are_interleaved():
    table = pd.DataFrame({"x": range(8), "Subject_ID": [1, 2] * 4, "key": ["L", "R"] * 4})
    found = context(ido.read_trials(table, features="x", response="key"), history=1)
    assert found.history.ravel().tolist() == [0, 0, -1, 1, -1, 1, -1, 1]


def test_history_longer_than_a_block_is_refused(table):
    trials = ido.read_trials(table, features="x", response="key")
    with pytest.raises(ido.InputError, match=r"`history` is 4.*for each `run`.*fewer lags"):
        context(trials, history=4, block="run")


def test_controls_are_numbers_or_words_and_empty_ones_are_counted(table):
    table["pupil"] = [1.0, 2, 3, 4, None, 6, 7, 8]
    trials = usable(ido.read_trials(table, features="x", response="key"))
    kept, settings = prepared(
        trials, ResponseType(LABELS).past, by=None, block=None, history=0, control=["pupil", "cue"]
    )
    assert settings["control"] == ["pupil", "cue=b"]
    assert kept.context.controls.tolist() == [[1, 0], [2, 1], [6, 0], [7, 0], [8, 0]]
    assert list(kept.dropped.index).count("empty pupil") == 1


@pytest.mark.parametrize(
    ("control", "words"), [("x", "another role"), ("y", "no column"), ("mixed", "`fast`")]
)
def test_a_bad_control_is_named(table, control, words):
    trials = ido.read_trials(table.assign(mixed=["fast", *range(7)]), features="x", response="key")
    with pytest.raises(ido.InputError, match=words):
        context(trials, control=control)


def test_stimuli_are_repeats_unless_the_features_can_take_few_values():
    rng = np.random.default_rng(0)
    said = rng.integers(2, size=400)
    twice = np.tile(rng.normal(size=(200, 3)), (2, 1))
    assert trial_order(ido.Trials(twice, response=said)).stimuli is not None
    assert trial_order(ido.Trials(np.sign(twice), response=said)).stimuli is None


def test_files_that_a_shell_sorted_are_stacked_by_their_numbers():
    for number in (1, 2, 10):
        pd.DataFrame({"x": [number] * 2, "key": LABELS}).to_csv(f"run{number}.csv", index=False)

    def stacked(*numbers):
        trials = ido.read_trials([f"run{each}.csv" for each in numbers], features="x", response="key")
        return trials.features[::2, 0].tolist()

    assert stacked(1, 10, 2) == stacked(10, 1, 2) == [1, 2, 10]
    assert stacked(2, 10, 1) == [2, 10, 1]


class TestLevel:
    @pytest.fixture
    def table(self):
        rng = np.random.default_rng(1)
        side = rng.choice([-1, 1], 1500)
        strength = rng.choice([0.1, 0.4, 1.0], 1500)
        features = rng.normal(size=(1500, 2)) + (side * strength)[:, None]
        table = pd.DataFrame(features, columns=["x1", "x2"])
        return table.assign(side=side, key=side, Coherence=strength, noise_level=rng.choice([1, 2], 1500))

    @staticmethod
    def found(table, by=None, **reading):
        trials = usable(ido.read_trials(table, features="x?", response="key", state="side", **reading))
        return prepared(trials, ResponseType((-1, 1)).past, by=by, block=None, history=0, control=None)[0]

    def test_it_is_the_column_with_a_usual_name_that_predicts_the_features(self, table):
        trials = self.found(table)
        assert trials.source["level"] == "Coherence"
        assert "`Coherence` is taken as the signal's level" in trials.notes[-1]

    def test_a_sign_that_is_the_states_is_dropped(self, table):
        signed = table.assign(Coherence=table["Coherence"] * table["side"])
        assert self.found(signed).level.tolist() == table["Coherence"].tolist()
        assert self.found(signed, level="Coherence").level.tolist() == table["Coherence"].tolist()

    def test_none_or_another_role_turns_it_off(self, table):
        assert self.found(table, level="none").level is None
        assert self.found(table, by="coherence").level is None

    def test_two_different_candidates_are_refused_and_two_names_for_one_are_not(self, table):
        assert self.found(table.assign(contrast=100 * table["Coherence"])).level is not None
        with pytest.raises(ido.InputError, match="`Coherence` and `contrast`"):
            self.found(table.assign(contrast=table["Coherence"] > 0.2))
