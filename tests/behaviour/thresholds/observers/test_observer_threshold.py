import numpy as np
import pandas as pd
import pytest
from scipy import special

import idealobserver as ido


def task_at(d_prime):
    return ido.cues.GaussianTask([d_prime, d_prime])


def test_an_observers_threshold_is_exact_or_simulated_and_gives_its_efficiency():
    person = ido.LinearObserver([1.0, 0.0])
    ideal, exact = (ido.observer_threshold(task_at, each, levels=(0, 9)) for each in (None, person))
    truth = 2 * np.sqrt(2) * special.ndtri(0.75)
    assert exact.tables["thresholds"]["threshold"].item() == pytest.approx(truth)
    assert ido.efficiency(exact, ideal)["efficiency"].item() == pytest.approx(0.25)
    one, two = (
        ido.observer_threshold(task_at, person, levels=(0, 9), exact=False, n_trials=20_000, jobs=jobs)
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one.tables["thresholds"], two.tables["thresholds"])
    found = ido.efficiency(one, ideal).iloc[0]
    assert 0.2 < found["low"] < 0.25 < found["high"] < 0.3
    assert ido.save_report(one, "out").exists()


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("levels", "cause"), [((0, 0.3), "never"), ((3, 9), "already")])
def test_a_criterion_outside_the_levels_is_reported(exact, levels, cause):
    with pytest.warns(ido.NotMeasurableWarning, match=cause):
        assert (
            ido.observer_threshold(task_at, levels=levels, exact=exact)
            .tables["thresholds"]["threshold"]
            .isna()
            .all()
        )


def test_only_an_ideal_reference_gives_an_efficiency():
    def threshold_of(*weights):
        return ido.observer_threshold(task_at, ido.LinearObserver(weights, noise=0), levels=(0, 9))

    one_cue = threshold_of(1, 0)
    both = threshold_of(3, 3)  # the ideal in all but name
    assert ido.efficiency(one_cue, both)["efficiency"].item() == pytest.approx(0.5)
    row = ido.efficiency(both, one_cue).iloc[0]
    assert row[["efficiency", "low", "high"]].isna().all() and "ideal" in row["status"]
    assert row["threshold_ratio"] == pytest.approx(0.5**0.5)
    assert ido.efficiency(both, one_cue, ideal=True)["efficiency"].item() == pytest.approx(2)


def test_efficiency_passes_on_the_status_of_a_threshold():
    with pytest.warns(ido.NotMeasurableWarning):
        unreached = ido.observer_threshold(task_at, levels=(0, 0.3))
    assert unreached.summary == "The 75% threshold was not measurable (criterion never reached)."
    row = ido.efficiency(unreached, 0.1).iloc[0]
    assert np.isnan(row["efficiency"])
    assert row["status"] == unreached.tables["thresholds"]["status"].item()


def test_an_observer_who_levels_off_below_the_criterion_has_no_threshold():
    class Plateau:
        def respond(self, trials, *, seed=0):
            return np.where(
                np.random.default_rng(seed).random(len(trials)) < 0.73, trials.state, 1 - trials.state
            )

    for seed in range(10):
        with pytest.warns(ido.NotMeasurableWarning, match="never reliably"):
            ido.observer_threshold(task_at, Plateau(), seed=seed)
