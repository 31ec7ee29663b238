import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.energy import EnergyDetector, FilteredNoise, component

WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
TASK = FilteredNoise(component(), [25, 50, 100, 200, 300])


@pytest.fixture(scope="module")
def answered():
    total = 2 * TASK.partition.counts[1:] + np.outer(np.mean(TASK.levels), TASK.shares[1:])[0]
    noise = np.sqrt(4 * WEIGHTS**2 @ TASK.partition.counts[1:])
    person = ido.LinearObserver(
        WEIGHTS / noise, bias=0.2, variance="linear", delta=noise / (WEIGHTS @ total), labels=(0, 1)
    )
    return ido.simulate(TASK, person, n_trials=6000)


@pytest.mark.parametrize("variance", ["tied", "linear"])
def test_the_papers_experiment_is_recovered_with_its_negative_weights(answered, variance):
    result = ido.credit(answered, variance=variance, lapse=0, n_permutations=0, n_resamples=0)
    weights = result.tables["weights"]
    assert np.degrees(np.arccos(weights["relative"] @ WEIGHTS / np.linalg.norm(WEIGHTS))) < 8
    assert (weights["high"][WEIGHTS < 0] < 0).all()
    assert result.tables["level_check"]["p"].item() > 0.01
    assert set(weights["ideal_source"]) == {"the ideal weighting of whole bands"}
    assert len(ido.plot(result, "sphere").axes) == 3


@pytest.mark.filterwarnings("ignore:The responses depart")  # without their bias
def test_every_coding_of_the_responses_gives_the_same_weights(answered):
    second = answered.state[:, None] == 1
    parts = {
        "b": answered.features,
        "a": answered.versus,
        "s": np.where(second, answered.features, answered.versus),
        "n": np.where(second, answered.versus, answered.features),
    }
    table = pd.concat([pd.DataFrame(values).add_prefix(f"{name}_") for name, values in parts.items()], axis=1)
    table = table.assign(
        where=answered.state + 1, right=np.where(answered.response == answered.state, "correct", "incorrect")
    )

    def fit(features, versus, bias=True, **columns):
        return ido.fit_weights(
            ido.read_trials(table, features=features, versus=versus, correct="right", **columns),
            variance="tied",
            lapse=0,
            bias=bias,
        )

    expected = ido.fit_weights(answered, variance="tied", lapse=0)
    for found in (fit("b_*", "a_*", state="where"), fit("s_*", "n_*", signal_in="where")):
        assert [*found.weights, found.bias] == pytest.approx([*expected.weights, expected.bias])
    assert fit("s_*", "n_*").weights == pytest.approx(fit("b_*", "a_*", bias=False, state="where").weights)
    with pytest.raises(ido.InputError, match="`signal_in`"):
        fit("s_*", "n_*", state="where")


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_tuning_within_a_band_is_detected():
    trials = ido.simulate(FilteredNoise(component(), [5, 10, 20, 40]), EnergyDetector("power"), n_trials=4000)
    result = ido.credit(trials, variance="tied", lapse=0, n_permutations=0, n_resamples=0)
    assert result.tables["level_check"]["chi2"].item() > 300
    assert "beyond the features" in result.summary


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_the_level_check_outlives_levels_without_errors():
    task = ido.energy.FilteredNoise(component(), [25, 50, 100, 200, 300])
    trials = ido.simulate(task, EnergyDetector(), n_trials=3000)
    result = ido.credit(trials, n_permutations=0, n_resamples=0)
    assert result.tables["level_check"]["p"].item() < 0.001
