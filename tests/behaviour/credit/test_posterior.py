import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

from idealobserver.behaviour.credit import posterior
from idealobserver.behaviour.credit.posterior import PosteriorModel


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_step_matches_true_leave_one_out(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(150) % n_classes
    X = rng.normal(size=(150, 3)) + np.outer(y, [1.5, 0.7, 0])
    X = (X - X.mean(0)) / X.std(0)
    model = PosteriorModel(X, y)
    # For two classes scikit-learn penalises the logit, which is √2 times our one contrast.
    peer, penalty = LogisticRegression(tol=1e-8), model.ridge / (2 if n_classes == 2 else 1)
    peer.set_params(**({"alpha": penalty} if "alpha" in peer.get_params() else {"C": 1 / penalty}))

    def held_out(features):
        return cross_val_predict(peer, features, y, cv=LeaveOneOut(), method="predict_log_proba").T

    assert model.posterior.inside == pytest.approx(peer.fit(X, y).predict_log_proba(X).T, abs=5e-3)
    exact = held_out(X)
    assert np.exp(model.posterior.held_out) == pytest.approx(np.exp(exact), abs=5e-3)
    lost = (exact - held_out(X[:, 1:]))[y, np.arange(150)].mean()
    assert model.added()[0] == pytest.approx(lost, abs=2e-3)


def test_information_and_additions_match_quadrature():
    """Two features of d′ = √3 and 1 make d′ = 2; a copy of a feature adds nothing."""
    y = np.arange(100_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + np.outer(y, [3**0.5, 1])
    model = PosteriorModel(np.column_stack([X, X[:, 1], np.ones(len(y))]), y)
    assert model.posterior.gains.mean() == pytest.approx(0.336831, abs=0.005)
    assert model.added() == pytest.approx([0.336831 - 0.111421, 0, 0, 0], abs=0.005)


def test_features_that_decide_the_class_and_pure_noise():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    decided = PosteriorModel(np.column_stack([y + rng.uniform(size=2000) / 2]), y)
    assert decided.posterior.gains.mean() == pytest.approx(np.log(2), abs=0.005)
    assert abs(PosteriorModel(rng.normal(size=(2000, 20)), y).posterior.gains.mean()) < 0.005


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_stimulus_is_left_out_with_all_its_passes(n_classes):
    rng = np.random.default_rng(0)
    stimuli = np.append(np.arange(80), rng.integers(80, size=160))
    X = rng.normal(size=(80, 3))[stimuli]
    y = np.digitize(X[:, 0] + rng.normal(size=80)[stimuli] + rng.normal(size=240), [0, 1][: n_classes - 1])
    X = (X - X.mean(0)) / X.std(0)
    model = PosteriorModel(X, y, stimuli)
    peer, penalty = LogisticRegression(tol=1e-8), model.ridge / (2 if n_classes == 2 else 1)
    peer.set_params(**({"alpha": penalty} if "alpha" in peer.get_params() else {"C": 1 / penalty}))
    exact = cross_val_predict(peer, X, y, groups=stimuli, cv=LeaveOneGroupOut(), method="predict_proba")
    assert np.exp(model.posterior.held_out) == pytest.approx(exact.T, abs=0.01)
    assert np.exp(model.posterior.inside) != pytest.approx(exact.T, abs=0.03)


def test_many_classes_are_held_out_by_steps_as_by_solving(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 20
    X = rng.normal(size=(20, 3))[y] * [3, 1, 0] + rng.normal(size=(200, 3))
    by_steps = PosteriorModel(X, y).posterior
    monkeypatch.setattr(posterior, "_MANY_CONTRASTS", 100)
    assert by_steps.held_out == pytest.approx(PosteriorModel(X, y).posterior.held_out, abs=1e-4)
    assert by_steps.held_out != pytest.approx(by_steps.inside, abs=0.1)
