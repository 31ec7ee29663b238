import numpy as np
import pytest

import idealobserver as ido
from idealobserver.energy import BandObserver, EnergyDetector, FilteredNoise, component, planar

WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
TASK = FilteredNoise(component(), [25, 50, 100, 200, 300])


@pytest.mark.parametrize(
    ("signal", "energy", "pooling", "accuracy", "threshold"),
    [
        (component, 25, "ideal", 0.888938, 12.559),
        (component, 25, "power", 0.885938, 12.628),
        (component, 25, "bands", 0.655723, 42.631),
        (planar, 50, "ideal", 0.896457, 25.600),
        (planar, 50, "power", 0.895952, 25.619),
        (planar, 50, "bands", 0.652500, 86.501),
    ],
)
def test_detectors_match_the_reference_and_their_own_trials(signal, energy, pooling, accuracy, threshold):
    task = FilteredNoise(signal(), energy)
    detector = EnergyDetector(pooling)
    assert detector.accuracy(task) == pytest.approx(accuracy, abs=1e-6)
    assert ido.observer_threshold(task.at, detector, levels=(0, 1000)).tables["thresholds"][
        "threshold"
    ].item() == pytest.approx(threshold, abs=1e-3)
    trials = ido.simulate(task, detector, n_trials=20_000)
    assert np.mean(trials.response == trials.state) == pytest.approx(accuracy, abs=0.01)


def test_a_noisy_band_observers_accuracy_matches_its_trials():
    person = BandObserver(WEIGHTS, band_noise=30, central_noise=40, bias=25, lapse=0.1)
    trials = ido.simulate(TASK, person, n_trials=100_000)
    assert np.mean(trials.response == trials.state) == pytest.approx(person.accuracy(TASK), abs=0.004)


def test_the_ideal_of_a_task_is_the_detector_that_weighs_each_bin():
    task = TASK.at(25)
    assert task.ideal == EnergyDetector("ideal")
    assert task.sample(2).stimulus is task
