from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import idealobserver as ido
from idealobserver.behaviour.templates.pixel_tests import CLUSTER_Z, _clusters
from idealobserver.core.options import command_line

Y, X = np.indices((32, 32)) - 15.5
GABOR = np.exp(-(X**2 + Y**2) / 32) * np.cos(2 * np.pi * X / 8)
GABOR /= np.linalg.norm(GABOR)
QUICK = {"n_permutations": 0}


def match(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def shown(n_trials=2000, truth=GABOR, seed=0, bias=0.0, **task):
    return ido.simulate(
        ido.PixelNoise(GABOR, **task), ido.TemplateObserver(truth, bias=bias), n_trials=n_trials, seed=seed
    )


def test_smooth_beats_every_blur_of_the_average_and_has_the_true_scale():
    result = ido.template(shown(), n_permutations=199)
    found = result.arrays
    best = max(
        match(ndimage.gaussian_filter(found["uncorrected"], each), GABOR) for each in np.arange(0, 4, 0.25)
    )
    assert match(found["template"], GABOR) > max(best + 0.02, 0.9)
    assert (found["template"] * GABOR).sum() == pytest.approx(1, abs=0.2)
    assert found["p_corrected"][15, 15] == found["p_cluster"][15, 15] == 1 / 200
    assert (found["p_corrected"][np.hypot(X, Y) > 12] > 0.05).all()
    efficiency = result.tables["efficiency"]
    assert (efficiency["low"] <= [0.5, 1]).all() and (efficiency["high"] >= [0.5, 1]).all()


def test_a_white_template_is_not_blurred():
    truth = np.random.default_rng(0).normal(size=(32, 32))
    found = ido.template(shown(truth=truth), **QUICK).arrays
    assert match(found["template"], truth) > match(found["uncorrected"], truth) - 0.02


def test_the_average_and_z_are_the_textbook_ones_for_unequal_counts():
    trials = shown(900, bias=0.7)
    trials = trials.take((trials.state == 1) | (np.arange(900) < 300))
    found = ido.template(trials, method="average", scales=[0], **QUICK).arrays
    differences, weights, variance = [], [], 0
    for state in (0, 1):
        images, said = trials.features[trials.state == state], trials.response[trials.state == state] == 1
        differences.append(images[said].mean(axis=0) - images[~said].mean(axis=0))
        weights.append(said.sum() * (~said).mean())
        variance += weights[-1] * images.var(axis=0, ddof=1)
    np.testing.assert_allclose(
        found["template"].ravel(), np.average(differences, axis=0, weights=weights), atol=1e-5
    )
    np.testing.assert_allclose(
        found["z"].ravel(), np.dot(weights, differences) / np.sqrt(variance), atol=1e-4
    )


def test_with_few_features_and_many_trials_smooth_is_plain_probit():
    rng = np.random.default_rng(0)
    features = 50 + 10 * rng.normal(size=(20_000, 4)) @ rng.normal(size=(4, 4))
    said = (features - 50) @ [0.03, -0.05, 0.01, 0.04] + 0.4 + rng.normal(size=20_000) > 0
    trials, plain = (
        ido.Trials(features, response=said),
        sm.Probit(said, sm.add_constant(features)).fit(disp=0),
    )
    observer = ido.LinearObserver.from_result(ido.template(trials, **QUICK))
    assert (np.abs(observer.weights - plain.params[1:]) < 0.3 * plain.bse[1:]).all()
    np.testing.assert_allclose(observer.probability(trials), plain.predict(), atol=0.005)


@pytest.mark.parametrize("shape", [(40,), (32, 32)])
@pytest.mark.parametrize("method", ["average", "smooth"])
def test_correlated_noise_is_allowed_for(shape, method):
    truth = np.zeros(shape)
    truth.flat[[10, 12]] = 1, -1
    trials = ido.simulate(
        ido.PixelNoise(0 * truth, blur=1.0), ido.TemplateObserver(truth, internal_noise=0.5), n_trials=6000
    )
    result = ido.template(trials, method=method, **QUICK)
    assert match(result.arrays["template"], truth) > match(result.arrays["uncorrected"], truth) + 0.05
    assert "is correlated" in result.summary


def test_noise_in_checks_gives_the_checks_template():
    small = shown(800)
    large = np.kron(small.features.reshape(-1, 32, 32), np.ones((2, 3), dtype=np.float32))
    plain, enlarged = (
        ido.template(ido.Trials(each, state=small.state, response=small.response), n_permutations=19)
        for each in (small.features.reshape(-1, 32, 32), large)
    )
    np.testing.assert_allclose(enlarged.arrays["template"][::2, ::3] * 6, plain.arrays["template"], atol=1e-4)
    np.testing.assert_array_equal(enlarged.arrays["p_corrected"][1::2, 1::3], plain.arrays["p_corrected"])


def test_a_signal_that_a_staircase_varied_makes_no_template():
    rng = np.random.default_rng(0)
    level, state = rng.uniform(0, 3, 2000), rng.integers(2, size=2000)
    images = rng.normal(size=(2000, 32, 32)) + 8 * (level * state)[:, None, None] * GABOR
    said = level * state - 1 + rng.normal(size=2000) > 0
    result = ido.template(ido.Trials(images, state=state, response=said, level=level), n_permutations=99)
    assert result.tables["tests"]["p"].item() > 0.05 and abs(match(result.arrays["uncorrected"], GABOR)) < 0.1


def test_biased_null_observers_are_seldom_significant():
    rng, p = np.random.default_rng(0), []
    for seed in range(100):
        state = rng.integers(2, size=150)
        images = rng.normal(size=(150, 12, 12)) + 3 * state[:, None, None]
        trials = ido.Trials(images, state=state, response=rng.random(150) < 0.6 + 0.3 * state)
        p.append(
            ido.template(trials, method="average", n_permutations=19, seed=seed)
            .tables["tests"][["p", "cluster_p"]]
            .iloc[0]
        )
    assert (np.array(p) <= 0.05).mean(axis=0).max() <= 0.1 and 0.4 < np.mean(p, axis=0)[0] < 0.65


@given(st.integers(0, 99), st.lists(st.integers(1, 7), min_size=1, max_size=3))
def test_clusters_are_those_of_scipy(seed, shape):
    z = 3 * np.random.default_rng(seed).normal(size=(3, *shape))
    cells, _, masses = _clusters(z.reshape(3, -1), np.abs(z).reshape(3, -1), tuple(shape))
    expected = np.zeros(z.shape)
    for own, each in zip([*expected, *expected], [*z, *-z], strict=True):
        labels, _ = ndimage.label(each > CLUSTER_Z)
        own += np.bincount(labels.ravel(), each.ravel())[labels] * (labels > 0)
    np.testing.assert_allclose(masses, expected.ravel()[cells])
    assert len(cells) == np.count_nonzero(expected)


@pytest.mark.parametrize("n_bubbles", [6, range(2, 25)])
def test_bubbles_find_the_planted_regions(n_bubbles):
    eyes = (np.hypot(np.abs(X) - 8, Y + 7) < 3) * 1.0
    task = ido.Bubbles(
        [np.ones((32, 32)) - eyes, np.ones((32, 32)) + eyes],
        n_bubbles=list(np.ravel(n_bubbles)),
        sigma=2,
        noise=1,
    )
    balanced = eyes - np.roll(eyes, 16, axis=0)
    trials = ido.simulate(task, ido.TemplateObserver(balanced), n_trials=5000)
    reliable = ido.template(trials, method="bubbles", n_permutations=99).arrays["p_corrected"] <= 0.05
    assert reliable[eyes > 0].mean() > 0.7 and not reliable[Y > 3].any()


def test_a_template_that_differs_between_conditions_is_found_where_it_does():
    first, second = shown(3000), shown(3000, truth=GABOR * np.sign(Y), seed=1)
    parts = {
        name: np.concatenate([getattr(each, name) for each in (first, second)])
        for name in ("features", "state", "response")
    }
    trials = ido.Trials(**parts, table={"cue": np.repeat(["a", "b"], 3000)}).shaped((32, 32))
    result = ido.template(trials, compare="cue", n_permutations=99)
    assert result.plot("difference").axes[0].get_title() == "cue: b vs a"
    found = result.arrays
    assert (found["difference_p_corrected"][Y < 0] <= 0.05).any() and (
        found["difference_p_corrected"][Y > 3] > 0.05
    ).all()
    assert match(found["difference"], -GABOR * (Y < 0)) > 0.4


def test_repeated_stimuli_do_not_inflate_z_where_nothing_was_used():
    result = ido.template(shown(3000, n_passes=6), scales=[0], **QUICK)
    assert result.arrays["z"][np.hypot(X, Y) > 12].std() == pytest.approx(1, abs=0.08)
    assert result.tables["efficiency"]["high"][1] > 0.95 and result.tables["fit"]["noise"].item() == "white"


def test_groups_have_their_own_maps_and_a_failed_one_stops_nothing():
    trials = shown(3200)
    trials.table["who"] = np.arange(3200) // 400
    trials.response[:400] = 1
    with pytest.warns(ido.NotMeasurableWarning):
        result, again = (ido.template(trials, by="who", n_permutations=99, jobs=jobs) for jobs in (1, 2))
    each = result.arrays["each_template"]
    assert np.isnan(each[0]).all() and result.tables["fit"]["status"][0].startswith("too few")
    np.testing.assert_allclose(result.arrays["template"], each[1:].mean(axis=0))
    np.testing.assert_array_equal(
        each[3], ido.template(trials.take(slice(1200, 1600)), **QUICK).arrays["template"]
    )
    assert result.arrays["p_population"].min() == 2 / 128 and result.arrays["p_corrected"].min() == 0.01
    ido.save_report(result, "out")
    for name, array in ido.load("out").arrays.items():
        np.testing.assert_array_equal(array, again.arrays[name])


@pytest.mark.parametrize("shape", [(9,), (1, 30), (14, 6, 5)])
def test_every_shape_has_a_report(shape):
    truth = np.random.default_rng(0).normal(size=shape)
    trials = ido.simulate(
        ido.PixelNoise(truth / 9, n_intervals=2, n_passes=2), ido.TemplateObserver(truth), n_trials=600
    )
    result = ido.template(trials, compare="state", n_permutations=19)
    assert {each.shape for each in result.arrays.values()} == {shape}
    assert (
        "double-pass method" in ido.save_report(result, "out").read_text()
        and Path("out/difference.svg").exists()
    )


def listeners(data, file):
    return ido.read_trials(data / file, features="second_*", versus="first_*", response="chose_second")


def test_pitch_matches_the_plain_classification_image(data):
    result = ido.template(listeners(data, "pitch/wide_600trials.csv"), method="average", by="subj", **QUICK)
    reference = pd.read_csv(data / "pitch/ref_probit_wide_600trials.csv").dropna()
    for own, (_, rows) in zip(result.arrays["each_uncorrected"], reference.groupby("subj"), strict=True):
        assert match(own, rows["chosen_minus_rejected"]) > 0.99


def test_pitch_has_palins_internal_noise(data):
    found = ido.template(listeners(data, "pitch/wide_doublepass.csv"), by="subj", **QUICK).tables[
        "internal_noise"
    ]
    reference = pd.read_csv(data / "pitch/ref_palin_internal_noise.csv")
    np.testing.assert_allclose(found["agreement"], reference["p_agree"], atol=0.002)
    # palin's unit is the external noise of one interval, and ours that of their difference.
    assert (reference["internal_noise"] / np.sqrt(2)).between(found["low"], found["high"]).all()


def test_smile_is_predicted_better_than_by_plain_probit(data):
    trials, gains = listeners(data, "smile/wide.csv"), []
    for listener in range(1, 11):
        own = trials.take((trials.table["subj"] == listener).to_numpy())
        folds = pd.factorize(own.evidence.sum(axis=1))[0] % 5
        for train, test in ((own.take(folds != fold), own.take(folds == fold)) for fold in range(5)):
            ours = ido.LinearObserver.from_result(ido.template(train, **QUICK)).probability(test)
            plain = (
                sm.Probit(train.response, sm.add_constant(train.evidence))
                .fit(disp=0)
                .predict(sm.add_constant(test.evidence))
            )
            gains.append(
                np.mean(
                    stats.bernoulli.logpmf(test.response, ours) - stats.bernoulli.logpmf(test.response, plain)
                )
            )
    assert np.mean(gains) > 0.005


@pytest.mark.parametrize("method", ["smooth", "average"])
def test_windowed_noise_neither_biases_the_template_nor_invents_one_at_the_edge(method):
    rng, blobs = np.random.default_rng(0), np.exp(-(X**2 + Y**2) / 8) + np.exp(-((X - 7) ** 2 + Y**2) / 8)
    trials = ido.simulate(
        ido.Trials(rng.normal(size=(12_000, 32, 32)) * np.exp(-(X**2 + Y**2) / 128)),
        ido.TemplateObserver(blobs),
    )
    found = ido.template(trials, method=method, **QUICK).arrays["template"]
    assert match(found, blobs) > (0.9 if method == "smooth" else 0.75)
    assert found[14:18, 21:25].mean() / found[14:18, 14:18].mean() == pytest.approx(1, abs=0.2)


def test_bubbles_refuse_responses_that_do_not_say_which_was_correct():
    masks = np.random.default_rng(0).random((100, 9))
    with pytest.raises(ido.InputError, match="which trials were correct"):
        ido.template(ido.Trials(masks, response=["f", "j"] * 50), method="bubbles")
    assert (
        ido.template(ido.Trials(masks, response=["right", "wrong"] * 50), method="bubbles", **QUICK).settings[
            "positive"
        ]
        == "right"
    )


def test_a_refusal_names_its_options_as_the_user_types_them():
    trials = shown(100)
    trials.table["cue"] = np.arange(100) % 3
    with pytest.raises(ido.InputError, match="`compare` needs two conditions"):
        ido.template(trials, compare="cue")
    with command_line(), pytest.raises(ido.InputError, match="`--compare` needs two conditions"):
        ido.template(trials, compare="cue")


def test_the_summary_gives_the_cause_and_the_table_its_detail():
    with pytest.warns(ido.NotMeasurableWarning):
        result = ido.template(shown(12), **QUICK)
    assert result.summary.startswith("The template could not be measured (too few trials).")
    assert result.tables["tests"]["status"].item() == "too few trials: 12, and 20 are needed"
