"""Ratings, choices among several, measurements and angles: against statsmodels, and by recovery."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import idealobserver as ido
from idealobserver.behaviour.credit.fitting import weighed
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.responses.choosing import response_type_of
from idealobserver.model.lapses import Lapse

QUICK = {"features": "x*", "response": "r", "n_permutations": 0, "n_resamples": 0}
OBSERVERS = {
    "ordinal": {"weights": [1.5, 0.5], "criteria": [-1, 0, 0.3, 1.5]},
    "nominal": {"weights": [[-1, 2, -1], [1.6, 0, -1.6]], "bias": [0.5, 0, -0.5]},
    "continuous": {"weights": [50, 20], "bias": 1000, "noise": 15},
    "circular": {"weights": [0.7, 0.3], "bias": 5, "noise": 10, "period": 180},
}


def simulated(name, n_trials=1500, *, lapse=0.0, seed=0):
    """A table, and the options that say what its responses are."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_trials, 2))
    options = {"response_type": name}
    if name == "circular":
        x = (15 * x + rng.uniform(0, 180, (n_trials, 1))) % 180
        options["period"] = 180
    observer = ido.LinearObserver(response_type=name, lapse=lapse, **OBSERVERS[name])
    return pd.DataFrame(x, columns=["x1", "x2"]).assign(r=observer.respond(ido.Trials(x), seed=seed)), options


def fitted(table, **options):
    return ido.fit_weights(table, **{"features": "x*", "response": "r", **options})


@pytest.mark.parametrize("name", OBSERVERS)
def test_derivatives_are_those_of_the_likelihood(name):
    table, options = simulated(name, 60, lapse=0.1)
    trials = ido.read_trials(table, features="x*", response="r")
    chosen = WeightModel(responses=response_type_of(trials, *options.values()))
    model = weighed(trials, chosen, chosen.terms(trials), None).model.with_terms(Lapse())
    point = model.fresh_start() + 0.07 * model.free
    steps = 1e-6 * np.eye(len(point))[model.free]
    _, (gradient,), (information,) = model.evaluate(point[None])
    above, below = model.evaluate(point + steps), model.evaluate(point - steps)
    assert (above.value - below.value) / 2e-6 == pytest.approx(gradient[model.free], rel=1e-5, abs=1e-5)
    assert (below.gradient - above.gradient) / 2e-6 == pytest.approx(
        information[model.free], rel=1e-5, abs=1e-4
    )


def test_ratings_equal_an_ordered_probit_even_if_a_category_is_unused():
    table, options = simulated("ordinal")
    table["r"] = table["r"].replace({4: 6, 5: 10})
    fit = fitted(table, lapse=0, **options)
    peer = OrderedModel(table["r"], table[["x1", "x2"]], distr="probit").fit(method="newton", disp=0)
    assert [*fit.weights, *fit.se, fit.log_likelihood] == pytest.approx(
        [*peer.params[:2], *peer.bse[:2], peer.llf], rel=1e-4
    )
    assert np.subtract(fit.criteria, fit.bias) == pytest.approx(
        peer.model.transform_threshold_params(peer.params)[1:-1], abs=1e-4
    )
    assert fit.labels == (1, 2, 3, 6, 10)


def test_two_ratings_are_two_responses():
    table, _ = simulated("ordinal")
    table["r"] = table["r"] > 2
    assert fitted(table, lapse=0, response_type="ordinal").weights == pytest.approx(
        fitted(table, lapse=0).weights
    )


def test_weights_per_class_equal_a_multinomial_logit_and_sum_to_zero():
    table, options = simulated("nominal")
    table["x1"] += 1000
    fit = fitted(table, lapse=0, **options)
    peer = sm.MNLogit(table["r"], sm.add_constant(table[["x1", "x2"]])).fit(disp=0)
    to_ours = (np.eye(3) - 1 / 3)[:, 1:]
    assert np.vstack([fit.bias, fit.weights]) == pytest.approx(peer.params.to_numpy() @ to_ours.T, rel=1e-5)
    of_x2 = peer.cov_params().to_numpy()[2::3, 2::3]
    assert fit.se[3:] == pytest.approx(np.sqrt(np.diag(to_ours @ of_x2 @ to_ours.T)), rel=1e-4)


def alternatives(n_trials=300):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n_trials, 3))
    choice = (1.2 * x + rng.gumbel(size=x.shape)).argmax(axis=1)
    return (
        pd.DataFrame(x, columns=["Size Up", "Size Down", "Size Left"]).assign(
            r=np.array(["up", "down", "left"])[choice]
        ),
        x,
        choice,
    )


def test_a_feature_of_each_alternative_equals_a_conditional_logit():
    table, x, choice = alternatives()
    fit = fitted(
        table.assign(**{"Size Right": 0.0}), features="size {}", lapse=0, bias=False
    )  # nobody chose that one
    peer = ConditionalLogit(
        1 * (choice[:, None] == np.arange(3)).ravel(), x.reshape(-1, 1), groups=np.arange(300).repeat(3)
    ).fit(disp=0, method="newton")
    assert fit.tables["weights"][["weight", "se"]].iloc[0].tolist() == pytest.approx(
        [peer.params[0], peer.bse[0]], rel=1e-4
    )
    again = ido.simulate(ido.read_trials(table, features="size {}", response="r"), fit, n_trials=20_000)
    assert ido.fit_weights(again, lapse=0).tables["weights"]["weight"].item() == pytest.approx(
        peer.params[0], abs=0.05
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(-1e4, 1e4))
def test_measurements_equal_least_squares_in_any_unit(power, origin):
    table, _ = simulated("continuous", 200)
    table["r"] = (table["r"] + origin) * 10**power
    fit = fitted(table, lapse=0, response_type="continuous")
    peer = sm.OLS(table["r"], sm.add_constant(table[["x1", "x2"]])).fit()
    assert [fit.bias, *fit.weights, fit.sigma] == pytest.approx(
        [*peer.params, np.sqrt(peer.ssr / 200)], rel=1e-6
    )
    assert fit.log_likelihood == pytest.approx(peer.llf, abs=1e-5)


def test_slips_of_any_size_do_not_move_the_weights():
    table, _ = simulated("continuous")
    clean = fitted(table)
    table.loc[::30, "r"] *= 10
    table.loc[[7, 8], "r"] = [1e12, -999]
    slipped = fitted(table)
    assert [*slipped.weights, slipped.sigma] == pytest.approx([*clean.weights, clean.sigma], abs=0.3)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(0, 180), st.integers(-3, 3))
def test_angles_may_be_turned_or_lie_beyond_their_period(turn, laps):
    table, options = simulated("circular", 300, lapse=0.2)
    turned = (table + turn).assign(r=lambda t: t["r"] + 180 * laps * (np.arange(300) % 2))
    fit, same = fitted(table, **options), fitted(turned, **options)
    assert [*same.weights, same.bias, same.sigma] == pytest.approx(
        [*fit.weights, fit.bias, fit.sigma], abs=1e-4
    )


def test_one_angle_equals_scipys_von_mises_and_noise_is_at_chance():
    rng = np.random.default_rng(2)
    errors = rng.vonmises(3, 4, 500)
    table = pd.DataFrame({"x": rng.uniform(0, 360, 500)}).assign(r=lambda t: t["x"] + np.degrees(errors))
    row = fitted(table, period=360, lapse=0).tables["fit"].iloc[0]
    kappa, centre, _ = stats.vonmises.fit(errors, fscale=1)
    assert (row["kappa"], row["bias"]) == pytest.approx((kappa, np.degrees(centre)), rel=1e-5)
    with pytest.warns(ido.NotMeasurableWarning, match="at chance"):
        assert np.isnan(
            fitted(table.assign(x=table["x"].to_numpy()[::-1]), period=360).tables["fit"]["kappa"]
        ).all()


@pytest.mark.parametrize("name", OBSERVERS)
def test_an_observer_who_lapses_is_recovered_and_can_be_simulated_again(name):
    table, options = simulated(name, 6000, lapse=0.08)
    fit = fitted(table, **options)
    assert (np.abs(fit.weights - OBSERVERS[name]["weights"]).ravel() < 3 * fit.se).all()
    assert fit.lapse == pytest.approx(0.08, abs=0.025)
    again = fitted(table.assign(r=fit.respond(ido.Trials(table[["x1", "x2"]]), seed=1)), **options)
    assert (np.abs(again.weights - fit.weights).ravel() < 4 * fit.se).all()


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
@pytest.mark.parametrize("name", OBSERVERS)
def test_each_type_takes_history_controls_and_participants(name, tmp_path):
    table, options = simulated(name, 1600, lapse=0.03)
    rng = np.random.default_rng(3)
    repeats = rng.random(1600) < 0.3
    if name in ("ordinal", "nominal"):
        table["r"] = table["r"].mask(repeats).ffill().bfill()
    elif name == "continuous":
        table["r"] += 0.2 * (table["r"].shift(fill_value=1000) - 1000)
    else:
        table["r"] += 6 * np.sin(np.radians(2 * (table["r"].shift(fill_value=0) - table["x1"])))
    table = table.assign(subject=np.arange(1600) // 400, hand=rng.choice(["left", "right"], 1600))
    result = ido.credit(table, history=1, control="hand", **options, **QUICK)
    means = result.tables["population"].set_index("quantity")
    assert means.loc["history", "low"] > 0 and (means.loc[["control"], "p"] > 0.01).all()
    assert (means.loc[["weight"], "n_participants"] == 4).all()
    page = ido.save_report(result, tmp_path / "out").read_text("utf-8")
    assert "positive response" not in page.split("Earlier trials")[0] and "None" not in result.summary
    observer = ido.LinearObserver.from_result(ido.load(tmp_path / "out"), subject=0)
    assert observer.response_type == name and len(observer.respond(ido.Trials(table[["x1", "x2"]]))) == 1600


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
@pytest.mark.parametrize("name", ["ordinal", "nominal"])
def test_a_category_that_one_person_never_used_stops_nothing(name):
    table, options = simulated(name)
    table["subject"] = np.arange(1500) % 3
    table = table[(table["subject"] > 0) | (table["r"] != 2)]
    result = ido.credit(table, **options, **QUICK)
    weights = result.tables["weights"]
    assert (
        weights["weight"].isna().tolist()
        == ((weights["subject"] == 0) & (weights.get("class") == 2)).tolist()
    )
    assert result.tables["population"]["mean"].notna().all()


@pytest.mark.parametrize(
    ("responses", "options", "message"),
    [
        (np.arange(300) % 3, {}, r"`response_type`(?!.*keep two)"),
        (np.where(np.arange(300) % 20, np.arange(300) % 2, 9), {}, "`response_type`.*use `derive`"),
        (["low", "medium", "high"] * 100, {"response_type": "ordinal"}, "must be numbers.*`low`"),
        ([*range(299), "slow"], {}, "must be numbers.*`slow`"),
        (np.linspace(0, 359, 300), {}, "`period"),
        (np.linspace(-3.142, 3.142, 300), {}, "`period"),
        (np.arange(300), {"response_type": "circular"}, "go together"),
        (np.linspace(-3.14, 3.14, 300), {"period": 360}, "as radians do"),
        (np.arange(300), {"period": -1}, "above 0"),
        (np.arange(300), {"response_type": "nominal"}, "at most 50"),
        (np.arange(300) % 3, {"response_type": "ordinal", "positive": 2}, "does not apply"),
        (np.arange(300) % 3, {"response_type": "nominal", "fix": {"x": 0}}, "do not apply"),
        (np.arange(300) % 3, {"features": "x{}"}, "has no `x0`"),
    ],
)
def test_a_type_that_is_in_doubt_gets_one_clear_error(responses, options, message):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(0, 3, 300), "r": responses})
    with pytest.raises(ido.InputError, match=message):
        fitted(table, **options)
