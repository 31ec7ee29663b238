from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from idealobserver import cues
from idealobserver.cues.fusing import joint_model

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.core.errors.IdealObserverWarning")


def optimal_observer(n_cues, sizes, n_each):
    """The cues of simulated trials with every set of these sizes, and the noisy estimate of each trial."""
    rng = np.random.default_rng(1)
    sets = [np.isin(range(n_cues), each) for size in sizes for each in combinations(range(n_cues), size)]
    shown = rng.permutation(np.repeat(sets, n_each, axis=0))
    values = rng.choice(np.linspace(-4, 4, 9), (len(shown), 1)) + rng.choice([-1, 0, 1], shown.shape)
    reliabilities = shown / np.linspace(2, 4, n_cues) ** 2
    total = reliabilities.sum(axis=1)
    seen = (reliabilities * values).sum(axis=1) / total + rng.normal(size=len(shown)) / np.sqrt(total)
    return pd.DataFrame(np.where(shown, values, np.nan)).add_prefix("cue"), seen


@pytest.mark.parametrize(
    ("respond", "options"),
    [
        (lambda seen: seen > 0, {}),
        (lambda seen: seen > 0, {"history": 1}),
        (lambda seen: np.digitize(seen, [-2, 0, 2]), {"response_type": "ordinal"}),
        (np.round, {"response_type": "continuous"}),
    ],
    ids=["choices", "history", "ratings", "measurements"],
)
def test_strata_give_the_numbers_of_a_sum_over_every_trial(respond, options, monkeypatch):
    shown, seen = optimal_observer(3, [1, 2, 3], 150)

    def tables():
        table = shown.assign(said=respond(seen))
        return cues.fuse(table, cues=list(shown), response="said", **options).tables

    monkeypatch.setattr(joint_model, "_COLUMNS_PER_STRATUM", 5)  # so that three cues make several
    by_stratum = tables()
    monkeypatch.setattr(joint_model, "_strata", lambda *_: [])
    assert (by_stratum["models"]["status"] == "ok").all()
    for name, expected in tables().items():
        pd.testing.assert_frame_equal(by_stratum[name], expected, rtol=1e-4, atol=1e-6)


def test_six_cues_have_the_weights_and_sigmas_of_separate_probits():
    shown, seen = optimal_observer(6, [1, 6], 600)
    result = cues.fuse(shown.assign(said=seen > 0), cues=list(shown), response="said", lapse=0)

    def slopes(columns):
        rows = (shown.notna() == shown.columns.isin(columns)).all(axis=1)
        return (
            sm.Probit(seen[rows] > 0, sm.add_constant(shown.loc[rows, columns])).fit(disp=0).params[columns]
        )

    together = slopes(list(shown))
    fusion = result.tables["fusion"]
    np.testing.assert_allclose(fusion["observed_weight"], together / together.sum(), atol=1e-5)
    np.testing.assert_allclose(fusion["sigma"], [1 / slopes([cue]).item() for cue in shown], rtol=1e-5)
    assert result.tables["models"].query("chosen")["model"].item() == "optimal"
