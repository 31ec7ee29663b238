import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import idealobserver as ido
from idealobserver.behaviour.templates.scores.responses import normal_scores

BINS = np.arange(16)
BUMP = np.exp(-0.5 * ((BINS - 5) / 1.5) ** 2)
BUMP /= np.linalg.norm(BUMP)
CLASSES = np.array([BUMP, BUMP[::-1], -BUMP - BUMP[::-1]])
CRITERIA = [-1.19, -0.54, 0, 0.54, 1.19]
QUICK = {"n_permutations": 0}
TYPES = {
    "ordinal": {"response_type": "ordinal"},
    "nominal": {"response_type": "nominal"},
    "continuous": {"response_type": "continuous"},
    "circular": {"response_type": "circular", "period": 20},
}


def simulated(kind, n_trials=3000, **more):
    own = {"criteria": CRITERIA} if kind == "ordinal" else {}
    observer = ido.TemplateObserver(CLASSES if kind == "nominal" else BUMP, **TYPES[kind], **own, **more)
    return ido.simulate(ido.PixelNoise(1.9 * BUMP), observer, n_trials=n_trials)


@pytest.mark.parametrize("kind", TYPES)
def test_smooth_recovers_each_type_in_its_own_unit_despite_lapses(kind):
    result = ido.template(simulated(kind, lapse=0.08), n_permutations=39, **TYPES[kind])
    # Gumbel noise with an SD of π/√6 is the unit of log odds.
    truth = CLASSES * np.pi / np.sqrt(6) / np.sqrt(4 / 3) if kind == "nominal" else BUMP
    assert result.arrays["template"] == pytest.approx(truth, abs=0.12)
    assert result.tables["fit"]["lapse"].item() == pytest.approx(0.08, abs=0.05)
    assert result.tables["tests"]["p"].item() == 1 / 40
    assert ("efficiency" in result.tables) == (kind != "nominal")
    with pytest.raises(ido.InputError, match="no whole observer"):
        ido.LinearObserver.from_result(result)


def test_scores_of_ratings_are_the_means_of_a_cut_normal():
    edges = stats.norm.ppf([0, 0.5, 0.75, 1])
    means = stats.truncnorm(edges[:-1], edges[1:]).mean()
    scores = normal_scores(np.array([0, 0, 1, 3, 2]), np.array([0, 0, 0, 0, 1]))
    assert scores == pytest.approx([*means[[0, 0, 1, 2]], 0])


def test_six_ratings_are_worth_one_and_a_half_times_as_many_trials():
    truth = np.random.default_rng(0).normal(size=(24, 24))
    truth /= np.linalg.norm(truth)
    rater = ido.TemplateObserver(truth, response_type="ordinal", criteria=CRITERIA)
    trials = ido.simulate(ido.PixelNoise(1.9 * truth), rater, n_trials=2000)
    errors = []
    for own, kind in ((trials, "ordinal"), (trials.with_response(trials.response > 3), "binary")):
        found = ido.template(own, method="average", response_type=kind, **QUICK).arrays["template"]
        errors.append(np.corrcoef(found.ravel(), truth.ravel())[0, 1] ** -2 - 1)
    assert errors[1] > 1.5 * errors[0]


def test_a_choice_among_three_agrees_with_a_multinomial_logit():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(6000, 3))
    chosen = (noise @ rng.normal(size=(3, 3)) + [1, 0, -1] + rng.gumbel(size=(6000, 3))).argmax(axis=1)
    trials = ido.Trials(noise, response=np.array(["c", "a", "b"])[chosen])
    found = ido.template(trials, response_type="nominal", lapse=0, state="none", **QUICK)
    peer = np.pad(sm.MNLogit(chosen, sm.add_constant(noise)).fit(disp=0).params[1:].T, ((1, 0), (0, 0)))
    assert found.arrays["template"] == pytest.approx((peer - peer.mean(axis=0))[[1, 2, 0]], abs=0.02)


def pointing(n_trials=1500):
    """A bump at the true angle, responses that bend with that angle, and noise that acts at one bin."""
    rng = np.random.default_rng(2)
    target = rng.uniform(0, 360, n_trials)
    noise = rng.normal(size=(n_trials, 16))
    signal = 4 * np.exp(2 * np.cos(np.radians(target[:, None] - 22.5 * BINS)) - 2)
    said = target + 10 * np.sin(np.radians(2 * target)) + 5 * noise[:, 3] + 8 * rng.normal(size=n_trials)
    return pd.DataFrame({"target": target, "said": said}), signal + noise


@pytest.mark.parametrize("period", [None, 360])
def test_an_unnamed_true_value_is_found_and_neither_its_signal_nor_a_slip_counts(period):
    table, stimuli = pointing()
    table.loc[::40, "said"] *= 100
    if period:
        table["said"] %= period
    options = {"response": "said", "period": period, "scales": [0], "n_permutations": 99}
    for method in ("smooth", "average"):
        result = ido.template(table, stimuli=stimuli, method=method, **options)
        assert result.settings["state"] == "target"
        assert result.arrays["template"] == pytest.approx(5 * (BINS == 3), abs=0.9)
        assert np.flatnonzero(result.arrays["p_corrected"] <= 0.05).tolist() == [3]


def test_angles_without_their_true_value_are_at_chance():
    table, stimuli = pointing(400)
    with pytest.warns(ido.IdealObserverWarning, match="at chance.*true angle"):
        result = ido.template(table, stimuli=stimuli, response="target", period=360, state="none", **QUICK)
    assert np.isnan(result.arrays["template"]).all()


@pytest.mark.parametrize("kind", ["ordinal", "continuous", "circular"])
def test_efficiency_is_that_of_the_observer(kind):
    table = ido.template(simulated(kind), method="average", **TYPES[kind], **QUICK).tables["efficiency"]
    assert table["efficiency"].tolist() == pytest.approx([0.5, 1], abs=0.04)


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_takes_participants_history_and_controls_and_gives_a_report(kind, tmp_path):
    given = simulated(kind, n_trials=1200)
    row = np.arange(1200)
    table = {"subject": row // 200, "cue": row % 2, "pupil": np.random.default_rng(0).normal(size=1200)}
    trials = ido.Trials(given.features, state=given.state, response=given.response, table=table)
    options = {"history": 1, "control": "pupil", "compare": "cue", "n_permutations": 39, "jobs": 1}
    result = ido.template(trials, method="average", **options, **TYPES[kind])
    shape = (3, 16) if kind == "nominal" else (16,)
    assert result.arrays["each_template"].shape == (6, *shape)
    assert result.arrays["contrast_t"].shape == (1, *shape)
    assert result.tables["population_tests"]["p"].le(0.05).tolist() == [True, False]
    assert result.tables["controls"]["p"].gt(0.05).mean() > 0.7
    assert "None" not in result.summary
    if kind == "nominal":
        result.report(tmp_path / "report.html")
        assert "corrected over the classes" in (tmp_path / "report.html").read_text()


def test_a_rare_class_and_an_ideal_for_classes_have_a_status():
    trials = simulated("nominal", n_trials=600)
    trials = trials.with_response(np.append(trials.response[1:], 9))
    with pytest.warns(ido.IdealObserverWarning, match="template of `9`|not defined"):
        result = ido.template(trials, response_type="nominal", ideal=CLASSES, n_permutations=19)
    assert np.isnan(result.arrays["template"]).all(axis=1).tolist() == [False, False, False, True]
    assert (result.arrays["p_corrected"][3] == 1).all()
    assert result.tables["efficiency"]["status"].str.startswith("not defined").all()


def test_ratings_must_be_named_and_are_not_for_bubbles():
    trials = simulated("ordinal", n_trials=100)
    with pytest.raises(ido.InputError, match="response_type"):
        ido.template(trials)
    with pytest.raises(ido.InputError, match="Bubbles predicts only"):
        ido.template(trials, method="bubbles", response_type="ordinal")
    with pytest.raises(ido.InputError, match="criteria"):
        ido.TemplateObserver(BUMP, response_type="ordinal")
