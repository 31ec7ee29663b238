"""Published values, and other tools' fits to public data."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
PLAIN = {"variance": "constant", "lapse": 0, "n_permutations": 0, "n_resamples": 0}


@pytest.fixture(scope="module")
def pulses(data):
    folder = data / "pulses"
    return ido.read_trials(
        folder / "trial_data.csv",
        samples=folder / "pulse_data.csv",
        position="pulse",
        features="pulse_llr",
        response="response",
        state="target",
    )


def assert_matches(result, reference):
    weights, fit = result.tables["weights"], result.tables["fit"]
    terms, constants = reference[reference["term"] != "const"], reference[reference["term"] == "const"]
    independent = weights.assign(se=weights["se"] / np.sqrt(weights["design_effect"]))
    np.testing.assert_allclose(independent[["weight", "se"]], terms[["coef", "se"]], rtol=1e-5)
    ours = fit[["bias", "log_likelihood", "n_trials"]]
    np.testing.assert_allclose(ours, constants[["coef", "loglik", "n"]], rtol=1e-5)
    assert (fit["bias_se"].to_numpy() > 0.99999 * constants["se"].to_numpy()).all()


def test_pulses_plain_probit(pulses, data):
    assert_matches(ido.credit(pulses, by="subject", **PLAIN), pd.read_csv(data / "pulses/ref_probit.csv"))


@pytest.mark.parametrize(
    ("folder", "name"), [("pitch", "wide_600trials"), ("pitch", "wide_doublepass"), ("smile", "wide")]
)
def test_two_intervals(data, folder, name):
    trials = ido.read_trials(
        data / folder / f"{name}.csv", features="second_*", versus="first_*", response="chose_second"
    )
    assert_matches(
        ido.credit(trials, by="subj", **PLAIN), pd.read_csv(data / folder / f"ref_probit_{name}.csv")
    )
    assert (
        ido.credit(trials, by="subj", n_permutations=0, n_resamples=0).tables["weights"]["status"] == "ok"
    ).all()


def test_rat(data):
    trials = ido.read_trials(
        data / "rat/trials.csv", features=["s1", "s2", "s_avg", "h", "c"], response="y", state="answer"
    )
    result = ido.credit(trials, **PLAIN)
    assert_matches(
        result,
        pd.read_csv(data / "rat/ref_probit.csv")
        .set_index("term")
        .loc[["const", *trials.names]]
        .reset_index(),
    )
    assert result.tables["weights"]["ideal_relative"].to_numpy() == pytest.approx(
        [0, 0, 0.707, -0.707, 0], abs=0.002
    )
    assert "decide the state" in result.tables["efficiency"]["status"][0]


def test_pulses_choose_count_and_equal_a_heteroscedastic_fit_in_r(pulses, data):
    fit = ido.credit(pulses, by="subject", n_permutations=0, n_resamples=0).tables["fit"]
    assert fit.loc[fit["chosen"], "variance"].tolist() == ["count"] * 5
    for subject, reference in pd.read_csv(data / "pulses/ref_hetglm.csv").groupby("subject"):
        ours = ido.fit_weights(
            pulses.take(pulses.table["subject"].eq(subject).to_numpy()),
            variance="count",
            lapse=0,
            fix={"count_bias": 0},
        )
        assert [ours.bias, *ours.weights, ours.delta / 2] == pytest.approx(
            reference["coef"].tolist(), abs=1e-4
        )
        assert ours.log_likelihood == pytest.approx(reference["loglik"].iloc[0])


def test_pulses_published_sigmas(pulses):
    sigmas = [0.42428, 0.45685, 0.47568, 0.56842, 0.41172]
    log_likelihoods = [-925.781, -920.391, -954.744, -1123.667, -880.606]
    for index, published in enumerate(zip(sigmas, log_likelihoods, strict=True), 1):
        own = pulses.take(pulses.table["subject"].eq(f"S{index}").to_numpy())
        fit = ido.fit_weights(own, variance="count", delta=1, bias=False, shared=True, lapse=0)
        assert fit.sigma == pytest.approx(published[0], abs=3e-5)
        assert fit.log_likelihood == pytest.approx(published[1], abs=1e-3)


def test_equal_weights_on_the_pulse_stimuli_come_out_flat(pulses):
    stimuli = pulses.take(pulses.table["subject"].eq("S1").to_numpy())
    observer = ido.LinearObserver(np.ones(5), variance="count", delta=1, noise=0.46)
    runs = [ido.simulate(stimuli, observer, seed=seed) for seed in range(30)]
    assert np.mean([ido.fit_weights(run).weights for run in runs], axis=0) == pytest.approx(
        [1 / 0.46] * 5, rel=0.07
    )
    plain = ido.fit_weights(runs[0], variance="constant", lapse=0).weights
    assert plain[0] > 1.25 * plain[3]
    ideal = ido.credit(pulses, participant="none", **PLAIN).tables["weights"]["ideal_relative"]
    assert ideal.to_numpy() == pytest.approx([5**-0.5] * 5, abs=0.02)


def test_repeated_keys_and_non_responses_are_refused(data):
    with pytest.raises(ido.InputError, match="not one to many"):
        ido.read_trials(
            data / "pitch/wide_600trials.csv",
            samples=data / "pitch/long_subj1.csv",
            position="segment",
            features="pitch",
        )
    heading = ido.read_trials(data / "heading/trials.csv", features="vest_deg", response="response")
    with pytest.raises(ido.InputError, match=r"where=..response.: \[1, 2\]"):
        ido.credit(heading)


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_the_noisiest_listeners_are_not_lost_from_the_summary(data):
    trials = ido.read_trials(
        data / "smile/wide.csv", features="second_*", versus="first_*", response="chose_second"
    )
    result = ido.credit(trials, by="subj", n_permutations=0, n_resamples=0)
    assert "in 5 it has no upper limit" in result.summary
    assert "at least 1.91" in ido.report(result, "report.html").read_text("utf-8")
