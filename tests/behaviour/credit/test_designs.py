"""Ordinary designs and codings that would mislead a naive analysis."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

QUICK = {"n_permutations": 0, "n_resamples": 0}
EQUAL = ido.LinearObserver(np.ones(4), variance="count", delta=1)


def ragged(n=8000):
    """Four equally reliable samples, of which a trial shows one to four, and an equal-weight observer."""
    rng = np.random.default_rng(0)
    state, count = rng.integers(2, size=n), rng.integers(1, 5, n)
    full = rng.normal(size=(n, 4)) + state[:, None] - 0.5
    samples = np.where(np.arange(4) < count[:, None], full, np.nan)
    labels = {"state": state, "count": count}
    return samples, full, labels | {"response": EQUAL.respond(ido.Trials(samples, **labels))}


def test_signal_levels_are_not_noise():
    rng = np.random.default_rng(0)
    state, level = rng.integers(2, size=20_000), rng.choice([0.25, 0.5, 1, 2, 4], 20_000)
    table = pd.DataFrame(
        rng.normal(size=(20_000, 2)) + np.outer((2 * state - 1) * level, [1, 0]), columns=["a", "b"]
    )
    table = table.assign(
        state=state, level=level, choice=(table.sum(axis=1) + rng.normal(size=20_000) > 0) * 1
    )
    roles = {"features": ["a", "b"], "state": "state", "response": "choice"}
    found = ido.credit(ido.read_trials(table, level="level", **roles), **QUICK).tables["efficiency"]
    assert found["efficiency"][:2].tolist() == pytest.approx([1 / 3, 1 / 2], abs=0.025)
    unnamed = ido.credit(ido.read_trials(table, **roles), **QUICK).tables["efficiency"]
    assert unnamed.equals(found)


@pytest.mark.parametrize("padding", [np.nan, 0])
def test_padding_is_told_from_lost_values_beside_a_covariate(padding):
    samples, _, labels = ragged()
    features = np.column_stack([np.nan_to_num(samples, nan=padding), np.resize([1, -1], len(samples))])
    features[0, 0] = features[1, 4] = np.nan
    features[np.flatnonzero(labels["count"] == 1)[5], 2] = 0.7
    trials = ido.Trials(features, **labels).complete()
    assert len(trials.dropped) == 3
    assert (trials.shown.sum(axis=1) == trials.count + 1).all()


def test_stored_samples_that_were_not_shown_are_refused():
    _, full, labels = ragged(200)
    with pytest.raises(ido.InputError, match="Empty the cells"):
        ido.Trials(full, **labels)


def test_off_centre_samples_give_no_false_primacy():
    samples, _, labels = ragged()
    centred, trials = ido.credit(ido.Trials(samples, **labels), **QUICK), ido.Trials(samples + 3, **labels)
    with pytest.warns(ido.PoorFitWarning, match="midpoint"):
        raw = ido.credit(trials, **QUICK)
    for table, column in (("weights", "weight"), ("efficiency", "efficiency")):
        assert raw.tables[table][column].tolist() == pytest.approx(
            centred.tables[table][column].tolist(), abs=0.03
        )
    p = ido.LinearObserver.from_result(raw).probability(trials)
    assert np.log(np.where(trials.response, p, 1 - p)).sum() == pytest.approx(
        raw.tables["fit"]["log_likelihood"].max()
    )


def test_one_long_trial_is_dropped_and_counted():
    samples, _, labels = ragged()
    samples, row = np.column_stack([samples, np.full(len(samples), np.nan)]), labels["count"].argmax()
    samples[row, 4], labels["count"][row] = 0.3, 5
    with pytest.warns(ido.NotMeasurableWarning, match="`x5`"):
        tables = ido.credit(ido.Trials(samples, **labels), **QUICK).tables
    assert tables["weights"]["weight"][:4].tolist() == pytest.approx([1] * 4, abs=0.25)
    assert tables["dropped"]["n_trials"].tolist() == [1] == tables["fit"]["n_dropped"].unique().tolist()


def test_binary_cues_get_their_log_odds_as_ideal_weights():
    rng, validity = np.random.default_rng(0), np.array([0.9, 0.7, 0.6])
    state = rng.integers(2, size=20_000)
    cues = np.where(rng.random((20_000, 3)) < validity, 1, -1) * (2 * state[:, None] - 1)
    ideal = np.log(validity / (1 - validity))
    tables = ido.credit(
        ido.simulate(ido.Trials(cues, state=state), ido.LinearObserver(ideal / 2)), **QUICK
    ).tables
    assert tables["weights"]["ideal_relative"].tolist() == pytest.approx(
        ideal / np.linalg.norm(ideal), abs=0.02
    )
    assert tables["efficiency"]["high"][1] > 0.995


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_a_task_that_no_linear_rule_solves_has_no_ratio():
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=4000)
    features = rng.normal(size=(4000, 2)) * (1 + state[:, None]) + 0.4 * state[:, None]
    trials = ido.Trials(features, state=state, response=(features**2).sum(axis=1) > 3.9)
    statuses = ido.credit(trials, **QUICK).tables["efficiency"]["status"]
    assert statuses[[0, 2]].str.startswith("no linear ideal").all()


def test_a_missing_value_code_is_pointed_out(trials):
    features = trials.features.copy()
    features[:3, 1] = -999
    with pytest.warns(ido.PoorFitWarning, match="reaches -999"):
        ido.fit_weights(ido.Trials(features, response=trials.response))


def test_a_shared_weight_says_nothing_of_single_features(trials):
    with pytest.warns(ido.NotMeasurableWarning, match="imposed"):
        result = ido.credit(trials, participant="none", shared=True, **QUICK)
    assert result.tables["weights"]["p_corrected"].isna().all()
    assert result.summary.startswith("The shared weight was reliable")


def test_the_finding_does_not_join_what_groups_did_apart():
    features, subject = np.random.default_rng(0).normal(size=(1200, 3)), np.arange(1200) % 3
    response = ido.LinearObserver([1]).respond(ido.Trials(features[np.arange(1200), subject]))
    trials = ido.Trials(features, response=response, table={"subject": subject})
    assert "in 3 of 3 subjects, though no single one" in ido.credit(trials, by="subject", **QUICK).summary


@pytest.mark.parametrize(("column", "noun"), [("monkey", "subjects"), ("obstacle", "groups")])
def test_only_participants_are_called_subjects(column, noun):
    state = np.arange(200) % 2
    trials = ido.Trials(1.0 * state, state=state, table={column: np.arange(200) // 100})
    assert f"in each of 2 {noun}" in ido.information(trials, by=column, n_permutations=99).summary


def test_pandas_inputs_are_matched_by_name_or_refused(simulated):
    table = simulated[["a", "b"]]
    assert not ido.Trials(table, versus=table[["b", "a"]]).evidence.any()
    with pytest.raises(ido.InputError, match="different orders"):
        ido.Trials(table, response=simulated["choice"][::-1])
    with pytest.raises(ido.InputError, match="same features"):
        ido.LinearObserver([1, 2], names=("b", "c")).respond(ido.Trials(table))


@pytest.mark.parametrize(
    "labels", [pd.qcut(np.arange(900), 2), pd.to_datetime(np.repeat(["2026-01-01", "2026-01-02"], 450))]
)
def test_groups_of_any_type_are_saved(simulated, labels):
    result = ido.credit(
        ido.read_trials(simulated.assign(part=labels), features="a", response="choice"), by="part", **QUICK
    )
    tables = ido.load(result.save("out")).tables
    for name in ("fit", "population"):
        assert tables[name]["part"].unique().tolist() == [str(labels[0]), str(labels[-1])]
