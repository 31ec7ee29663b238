import numpy as np
import pytest
from scipy import stats

import idealobserver as ido


def test_samples_and_ideal_accuracy_match_the_parameters():
    task = ido.cues.GaussianTask([1.0, 0.0], covariance=[[1, 0.8], [0.8, 1]])
    trials = ido.simulate(task, task.ideal, n_trials=100_000)
    assert task.d_prime == pytest.approx(1 / 0.6)
    assert np.cov(trials.features[trials.state == 1].T) == pytest.approx(task.covariance, abs=0.02)
    assert np.mean(trials.response == trials.state) == pytest.approx(
        stats.norm.cdf(task.d_prime / 2), abs=0.004
    )


@pytest.mark.parametrize("covariance", [np.eye(3), [[1, 2], [2, 1]], [[1, 0], [0.5, 1]]])
def test_an_impossible_covariance_is_refused(covariance):
    with pytest.raises(ido.InputError, match="covariance"):
        ido.cues.GaussianTask([1, 1], covariance=covariance)


@pytest.mark.parametrize(
    ("d_prime", "in_feature", "in_decision"),
    [(0.5, 0.030311, 0.019614), (1, 0.111421, 0.075222), (2, 0.336831, 0.255714), (3, 0.526777, 0.447846)],
)
def test_information_matches_the_reference_values(d_prime, in_feature, in_decision):
    task = ido.cues.GaussianTask([d_prime])
    found = task.performance()
    alone = task.information().iloc[0]
    assert [found.features_nats.value, alone["state_nats"]] == pytest.approx([in_feature] * 2, abs=1e-6)
    assert found.decision_nats == pytest.approx(in_decision, abs=1e-6)
    assert alone["decision_nats"] == pytest.approx(np.log(2), abs=1e-9)
    assert found.exact
    assert found.accuracy.value == pytest.approx(stats.norm.cdf(d_prime / 2), abs=1e-9)


def test_classes_that_differ_in_variance_or_shape_match_the_reference_values():
    wide = ido.cues.GaussianTask([0.0], covariance=[[[1]], [[9]]])
    split = ido.cues.GaussianTask(means=[[0], [-2], [2]], states=[0, 1, 1])
    assert wide.information()["state_nats"].item() == pytest.approx(0.186494, abs=1e-6)
    assert split.information()["state_nats"].item() == pytest.approx(0.225443, abs=1e-6)
    edge = np.sqrt(9 * np.log(9) / 8)
    assert wide.performance().accuracy.value == pytest.approx(
        stats.norm.cdf(edge) - stats.norm.cdf(edge / 3) + 0.5
    )


def test_the_reliable_feature_depends_on_the_task():
    detect = ido.cues.GaussianTask(means=[[0, 0], [3, -0.5], [3, 0.5]], states=["none", "some", "some"])
    tell = ido.cues.GaussianTask(means=[[3, -0.5], [3, 0.5]], states=["A", "B"])
    assert detect.information()["state_nats"].tolist() == pytest.approx([0.5268, 0], abs=0.005)
    assert tell.information()["state_nats"].tolist() == pytest.approx([0, 0.111421], abs=1e-6)


def test_the_feature_that_matters_depends_on_the_loss():
    def information(costly):
        loss = 1 - np.eye(3)
        loss[:, costly] *= 20
        loss[:, 0] *= 20
        return ido.cues.GaussianTask(means=[[0, 0], [2, 0], [0, 2]], loss=loss).information(n_trials=20_000)

    first = information(1)
    second = information(2)
    assert first["state_nats"].tolist() == second["state_nats"].tolist()
    assert first["decision_nats"][0] > 1.8 * first["decision_nats"][1]
    assert second["decision_nats"][1] > 1.8 * second["decision_nats"][0]


@pytest.mark.parametrize(
    "options",
    [
        {"means": [[1, 2], [2, 2.5]], "prior": [0.8, 0.2], "loss": [[0, 3], [1, 0]]},
        {"shift": [1, 2], "loss": [[0, 1], [1, 0], [0.3, 0.3]], "actions": [0, 1, "pass"]},
        {"means": [[0, 0], [1, 1], [3, 3]], "states": "cab", "covariance": [[1, 0.5], [0.5, 2]]},
        {"means": [[0, 0], [1, 0], [0, 2]], "prior": [1, 2, 3]},
        {"shift": [1, 0], "covariance": [np.eye(2), [[1, 0.5], [0.5, 4]]]},
    ],
)
def test_performance_agrees_with_the_ideal_observers_own_trials(options):
    task = ido.cues.GaussianTask(**options)
    trials = ido.simulate(task, task.ideal, n_trials=100_000, seed=3)
    found = task.performance(n_trials=50_000)
    for action, row in found.confusion.iterrows():
        shares = [np.mean((trials.response == action) & (trials.state == state)) for state in task.states]
        assert row.tolist() == pytest.approx(shares, abs=0.007)
    assert found.accuracy.value == pytest.approx(np.mean(trials.response == trials.state), abs=0.006)
    assert found.decision_nats < found.features_nats.value
    table = task.information(n_trials=50_000)
    for column, labels in {"state_nats": trials.state, "decision_nats": trials.response}.items():
        assert table[column].tolist() == pytest.approx(
            ido.feature_information(trials.features, labels), abs=0.008
        )


def test_the_ideal_of_unequal_covariances_follows_scipys_densities():
    covariances = [np.eye(2), [[1, 0.5], [0.5, 4]]]
    task = ido.cues.GaussianTask([1, 0], covariance=covariances, prior=[0.3, 0.7])
    trials = task.sample(2000)
    first, second = (
        stats.multivariate_normal(m, c).pdf(trials.features)
        for m, c in zip(task.means, covariances, strict=True)
    )
    assert (task.ideal.respond(trials) == (0.7 * second > 0.3 * first)).all()
