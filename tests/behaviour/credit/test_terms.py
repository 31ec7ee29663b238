"""The term that docs/architecture.md adds reaches the tables, the intervals and the report."""

import numpy as np
import pytest
import statsmodels.api as sm

import idealobserver as ido
from idealobserver.behaviour.credit import weight_model
from idealobserver.model.terms import Term


class Fatigue(Term):
    name = "fatigue"
    label = "Fatigue"
    sentence = "The bias could change in a straight line from the first trial to the last."

    @classmethod
    def for_trials(cls, trials, options):
        return cls(np.linspace(0, 1, len(trials)))


def test_a_new_term_is_one_class_and_one_line(monkeypatch):
    monkeypatch.setattr(weight_model, "TERMS", [*weight_model.TERMS, Fatigue])
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 2))
    time = np.linspace(0, 1, 4000)
    said = features @ [0.6, 0.0] + 0.8 * time - 0.3 + rng.normal(size=4000) > 0
    result = ido.credit(ido.Trials(features, response=said), lapse=0, n_permutations=0, n_resamples=200)

    fit = result.tables["fit"].iloc[0]
    peer = sm.Probit(said, np.column_stack([features, time, np.ones(4000)])).fit(disp=0)
    assert [fit["fatigue"], fit["fatigue_se"]] == pytest.approx([peer.params[2], peer.bse[2]], rel=1e-5)
    assert [fit["fatigue_low"], fit["fatigue_high"]] == pytest.approx(peer.conf_int()[2], rel=1e-5)
    assert fit["bias"] == pytest.approx(peer.params[3], rel=1e-5)
    assert result.tables["weights"]["feature"].tolist() == ["x1", "x2"]
    null = sm.Probit(said, sm.add_constant(time)).fit(disp=0)
    assert fit["pseudo_r2"] == pytest.approx(1 - peer.llf / null.llf)

    page = result.report("report.html").read_text("utf-8")
    assert Fatigue.sentence in page
    assert "Fatigue" in page
