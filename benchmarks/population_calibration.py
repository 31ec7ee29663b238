"""Coverage and false positives of the population model, on simulated studies.

    python benchmarks/population_calibration.py [N_SIMULATIONS [STUDY ...]]

No factor has an effect. Coverage is that of the population's mean, and a false positive is a contrast with
p ≤ 0.05. An error is the mean's estimate less its truth, in hundredths on the model's scale. Most studies
leave out the participants' own fits, which the model of all the trials does not use.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri
from simulations import report

import idealobserver as ido
from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.credit import population as of_weights
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.population.cohort import Cohort
from idealobserver.behaviour.population.quantities import Own, Quantity
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.responses.types import Measurements, ResponseType
from idealobserver.behaviour.thresholds import population as of_curves
from idealobserver.behaviour.thresholds.curves import CurveModel
from idealobserver.behaviour.thresholds.tables import Plan
from idealobserver.cues.fusing import population as of_fusion
from idealobserver.cues.fusing.reading import with_absent_cues
from idealobserver.cues.fusing.responses import ResponseModel

FREE = Constraints({}, [])
DRIFT = 0.5  # the SD of a wandering bias, in units of the internal noise


def layout(n_people, n_trials, factors=None):
    """Each trial's labels. By default two groups, or for under eight people two conditions within them."""
    person = np.arange(n_people).repeat(n_trials)
    trial = np.tile(np.arange(n_trials), n_people)
    labels = {"group": person % 2, "site": person % 3, "patient": 1 * (person % 4 == 0)}
    labels |= {"cue": 2 * trial // n_trials, "load": 3 * trial // n_trials}
    factors = factors or (["group"] if n_people >= 8 else ["cue"])
    return pd.DataFrame({"person": person, **{name: labels[name] for name in factors}})


def drawn(rng, table, means, sds, *, sparse=False):
    """Each trial's parameters: a participant's own, and a third as much again in each of their conditions."""
    person = table["person"].to_numpy()
    deviations = rng.normal(size=(person.max() + 1, len(means)))[person]
    for name in {"cue", "load"} & set(table):
        deviations += rng.normal(size=(person.max() + 1, 3, len(means)))[person, table[name]] / 3
    if "patient" in table:  # the smaller group is the more variable
        deviations *= 1 + table[["patient"]].to_numpy()
    return np.array(means) + np.array(sds) * deviations


def wandering(rng, table):
    """A bias that forgets itself over a tenth of each session. It flattens every curve by √(1 + DRIFT²)."""
    steps = rng.normal(size=(table["person"].nunique(), len(table) // table["person"].nunique()))
    paths = lfilter([1], [1, -np.exp(-10 / steps.shape[1])], steps, axis=1)
    paths -= paths.mean(axis=1, keepdims=True)
    return (DRIFT * paths / paths.std(axis=1, keepdims=True)).ravel()


def lapsed(rng, table, p):
    """With lapses of 2 to 12% for most people."""
    lapse = 0.2 * expit(drawn(rng, table[["person"]], [-1], [0.7])[:, 0])
    return lapse / 2 + (1 - lapse) * p


def cohort_of(trials, covariates=()):
    trials, _ = with_context(trials.with_codes(), past=None)
    by = [name for name in trials.table if name not in covariates]
    return trials, Cohort(trials, Study(by, "person", list(covariates)))


def scored(cohort, fits, truths, own=None):
    """Whether each mean's interval holds its truth, on the model's scale, and which contrasts seem real."""
    design = cohort.design
    overall = np.full((1, 1, len(design.conditions)), 1 / len(design.conditions))
    comparisons = list(design.comparisons())
    found = {}
    for fitted in fits:
        population = fitted.population
        of_means = population.tests(overall, fitted.readout)
        low, high = of_means.limits[:, 0]
        tests = [population.tests(each.weights[None], fitted.readout, each.covariate) for each in comparisons]
        for column, quantity in enumerate(fitted.quantities):
            name = quantity.label
            if name not in truths:
                continue
            if truths[name] is not None:
                found[f"{name} covered"] = low[column] <= truths[name] <= high[column]
                found[f"{name} error"] = of_means.estimate[0, column] - truths[name]
            if len(tests) == 1:
                found[f"{name} false"] = tests[0].p[0, column] <= 0.05
            for comparison, test in zip(comparisons, tests if len(tests) > 1 else [], strict=False):
                factors = [cohort.study.by[1 + factor] for factor in comparison.factors]
                term = " x ".join(["age"] * (comparison.covariate is not None) + factors)
                found.setdefault(term + " pairs" * bool(comparison.pair), []).append(
                    test.p[0, column] <= 0.05
                )
            if own is not None and name in own:
                means, errors = population.cells(fitted.readout)
                truth = np.bincount(cohort.cells, own[name]) / np.bincount(cohort.cells)
                missed = np.abs(means[:, column] - truth)
                found[f"own {name} covered"] = missed <= 1.96 * errors[:, column]
    return {name: np.mean(values) for name, values in found.items()}


def weights(
    rng,
    size,
    *,
    factors=None,
    lapse="auto",
    lapses=False,
    drift=False,
    guessers=False,
    variance="constant",
    age=False,
):
    table = layout(*size, factors)
    means = [1, 0.5, 0, 0]
    own = drawn(rng, table, means, [0.4, 0.2, 0.2, 0.2])
    x = rng.normal(size=(len(table), 3))
    extras = {}
    noise = 1
    truths = dict(zip(["x1", "x2", "x3", "bias"], means, strict=True))
    if variance == "count":
        extras["count"] = rng.integers(1, 4, len(table))
        x *= np.arange(3) < extras["count"][:, None]
        noise = extras["count"] ** (drawn(rng, table, [0.7], [0.3])[:, 0] / 2)
        truths["delta"] = 0.7
    features = x
    if variance == "tied":
        total = rng.normal(size=x.shape)
        features, extras["versus"] = (total + x) / 2, (total - x) / 2
        noise = np.exp(drawn(rng, table, [0.5], [0.2])[:, 0] * (own[:, :3] * total).sum(axis=1) / 2)
        truths["delta"] = 0.5
    if guessers:
        own[(rng.random(size[0]) < 0.2)[table["person"]]] = 0
        truths = {name: 0.8 * value for name, value in truths.items()}
    z = ((own[:, :3] * x).sum(axis=1) + own[:, 3]) / noise
    if drift:
        z += wandering(rng, table)
        truths = {name: value / np.hypot(1, DRIFT) for name, value in truths.items()}
    p = lapsed(rng, table, ndtr(z)) if lapses else ndtr(z)
    if lapses:
        truths["lapse"] = -1
    if age:
        table["age"] = rng.exponential(10, size[0])[table["person"]]

    trials = ido.Trials(features, response=rng.random(len(p)) < p, table=table, **extras)
    trials, cohort = cohort_of(trials, ["age"] * age)
    model = WeightModel(variance, lapse, responses=ResponseType((False, True)))
    fits = cohort.of_trials(
        of_weights.cell_model(trials, cohort.cells, model=model, constraints=FREE, centred=False)
    )
    return scored(cohort, fits, truths, None if drift or guessers else {"x1": own[:, 0]})


def curves(
    rng,
    size,
    *,
    factors=None,
    guessers=False,
    staircase=False,
    yes_no=False,
    drift=False,
    slopes=0.25,
    lapses=(-2, 0.7),
):
    table = layout(*size, factors)
    means = [0, 0, lapses[0], lapses[0]] if yes_no else [np.log(0.08), np.log(2.5), lapses[0], 0]
    own = drawn(rng, table, means, [0.3, slopes, lapses[1], lapses[1]])
    threshold, slope, (lapse, floor) = own[:, 0], np.exp(own[:, 1]), 0.2 * expit(own[:, 2:].T)
    truths = {"threshold": means[0], "slope": means[1]}
    truths |= {"floor": lapses[0], "ceiling": -lapses[0]} if yes_no else {"lapse": lapses[0]}
    chances = rng.random(len(table))

    def is_correct(level, rows=slice(None)):
        span = 0.5 - lapse[rows]
        power = np.exp(slope[rows] * (np.log(level) - threshold[rows]))
        return chances[rows] < 0.5 + span * (1 - (1 - 0.25 / span) ** power)

    if yes_no:
        level = rng.choice(np.linspace(-3, 3, 7), len(table))
        span = 1 - floor - lapse
        z = slope * (level - threshold) + ndtri((0.5 - floor) / span)
        if drift:
            z += wandering(rng, table)
            truths["slope"] -= np.log(np.hypot(1, DRIFT))
        response = chances < floor + span * ndtr(z)
    elif staircase:  # weighted up and down, towards 75%
        level = np.full(len(table), 0.25)
        for trial in range(size[1] - 1):
            rows = slice(trial, None, size[1])
            level[trial + 1 :: size[1]] = np.minimum(
                level[rows] * np.where(is_correct(level[rows], rows), 0.9, 0.9**-3), 1
            )
        level = level.round(4)
        response = is_correct(level)
    else:
        level = np.resize(np.geomspace(0.025, 0.25, 6), len(table))
        response = is_correct(level)
    if guessers:
        response = np.where((rng.random(size[0]) < 0.15)[table["person"]], chances < 0.5, response)
        truths = dict.fromkeys(truths)

    trials, cohort = cohort_of(ido.Trials(level, response=1.0 * response, table=table))
    curve = CurveModel("normal", False, None, "fit") if yes_no else CurveModel("weibull", True, 0.5, "fit")
    plan = Plan(
        curve,
        0.5 if yes_no else 0.75,
        "auto",
        FREE,
        drift=False,
        catch_trials=False,
        compared=False,
        peaked={},
    )
    fits = cohort.of_trials(of_curves.cell_model(trials, cohort.cells, plan))
    return scored(cohort, fits, truths, None if drift or guessers else {"threshold": threshold})


def fusion(rng, size, *, factors=None, n_cues=2, continuous=False, lapses=False, drift=False):
    """People differ in how far they are from optimal, and are optimal on average."""
    table = layout(*size, factors)
    log_sigmas = np.log([1, 2, 1.5][:n_cues])
    own = drawn(rng, table, [*log_sigmas, 0, 0], [*[0.3] * n_cues, 0.1, 0.05])
    sets = np.resize(np.arange(n_cues + 2), len(table))  # the last two show all the cues
    shown = (sets[:, None] == np.arange(n_cues)) | (sets[:, None] >= n_cues)
    values = rng.choice([-4, -2, -1, 1, 2, 4], (len(table), 1)) + rng.choice(
        [-1, 0, 1], shown.shape
    ) * shown.all(axis=1, keepdims=True)
    reliabilities = shown * np.exp(-2 * own[:, :n_cues])
    predicted = reliabilities / reliabilities.sum(axis=1, keepdims=True)
    together = sets >= n_cues
    estimate = (predicted * values).sum(axis=1) + together * own[:, -1] * (values[:, 0] - values[:, -1])
    sigma = np.exp(together * own[:, -2]) / np.sqrt(reliabilities.sum(axis=1))
    flattening = np.log(np.hypot(1, DRIFT)) * drift
    estimate += sigma * wandering(rng, table) * drift
    if continuous:
        response = 0.8 * (estimate + sigma * rng.normal(size=len(table))) + 3
    else:
        p = ndtr(estimate / sigma)
        response = np.where(rng.random(len(p)) < (lapsed(rng, table, p) if lapses else p), 1.0, -1.0)

    names = list("abc"[:n_cues])
    trials = with_absent_cues(
        ido.Trials(np.where(shown, values, np.nan), names=names, response=response, table=table)
    )
    trials, cohort = cohort_of(trials)
    model = of_fusion.cell_model(
        trials,
        cohort.cells,
        combinations=[tuple(range(n_cues))],
        model=ResponseModel(Measurements() if continuous else ResponseType((-1, 1))),
        max_conflict=np.inf,
        constraints=FREE,
        factors=[],
    )
    others = np.exp(
        -2
        * drawn(
            np.random.default_rng(0),
            layout(5000, 3 if "load" in table else 2, list(table)[1:]),
            log_sigmas,
            [0.3] * n_cues,
        )
    )
    truths = {f"sigma_{name}": value + flattening for name, value in zip(names, log_sigmas, strict=True)}
    truths |= {
        "sigma_ratio": 0,
        "weight_difference_a": 0,
        "observed_weight_a": np.mean(others[:, 0] / others.sum(axis=1)),
    }
    truths["combined_sigma"] = flattening - np.log(others.sum(axis=1)).mean() / 2
    return scored(cohort, cohort.of_trials(model), truths)


def accuracies(rng, n_people):
    """The two-stage form, on proportions whose errors depend on them, from 30 to 300 trials each."""
    table = layout(n_people, 2)
    table = table.drop_duplicates(ignore_index=True)
    sizes = rng.integers(30, 300, len(table))
    accuracy = rng.binomial(sizes, rng.beta(17, 3, n_people)[table["person"]]) / sizes
    reach = 1.96 * np.sqrt(accuracy * (1 - accuracy) / sizes)
    own = Own.of(
        Quantity("accuracy"),
        table.assign(value=accuracy, low=accuracy - reach, high=accuracy + reach),
        "value",
    )
    _, cohort = cohort_of(ido.Trials(np.zeros(sizes.sum()), table=table.loc[table.index.repeat(sizes)]))
    return scored(cohort, cohort.of_own_fits([own], list(table)), {"accuracy": 0.85})


def whole(rng, size):
    """`ido.credit` itself, on two passes with a state: weights, and the two-stage efficiency and noise."""
    table = layout(*size, ["group"]).rename(columns={"person": "subject"})
    state = rng.choice([-1, 1], (size[0], size[1] // 2))
    x = np.tile(rng.normal(size=(*state.shape, 2)) + 0.5 * state[..., None], (1, 2, 1)).reshape(-1, 2)
    share = rng.uniform(0.3, 0.7, size[0])[table["subject"]]  # of the decision's variance that is internal
    response = x.sum(axis=1) * np.sqrt((1 - share) / 2) + np.sqrt(share) * rng.normal(size=len(x)) > 0
    trials = ido.Trials(x, state=np.tile(state, 2).ravel() > 0, response=response, table=table)
    tables = ido.credit(trials, by="group", n_permutations=0, n_resamples=0).tables
    shares = np.linspace(0.3, 0.7, 1001)
    truths = {"x1": np.sqrt((1 - shares) / shares / 2).mean(), "efficiency_d_prime": 0.5, "internal_noise": 1}
    found = {}
    for name, truth in truths.items():
        means, contrast = (
            tables[each][tables[each]["parameter"] == name] for each in ("population", "contrasts")
        )
        found[f"{name} covered"] = ((means["low"] <= truth) & (truth <= means["high"])).mean()
        found[f"{name} false"] = contrast["p"].item() <= 0.05
    return found


def studies():
    corners = [(4, 30), (4, 2000), (12, 30), (20, 200), (200, 30), (200, 2000)]
    rows = [(weights, size, "", {}) for size in corners[:-1]]
    rows += [(weights, size, "plain", {"lapse": 0}) for size in [(4, 30), (4, 2000), (200, 30), (200, 2000)]]
    rows += [(weights, size, "lapses", {"lapses": True}) for size in [(20, 200), (200, 30), (20, 2000)]]
    rows += [(weights, size, "drift", {"drift": True}) for size in [(4, 2000), (20, 200), (200, 30)]]
    rows += [
        (weights, size, name, {"variance": name})
        for name in ("count", "tied")
        for size in [(4, 2000), (20, 200), (200, 30)]
    ]
    rows += [
        (weights, (20, 200), "guessers", {"guessers": True}),
        (weights, (20, 200), "unequal", {"factors": ["patient"]}),
        (weights, (18, 120), "factors", {"factors": ["site", "load"], "age": True}),
        (weights, (18, 120), "factors_lapses", {"factors": ["site", "load"], "age": True, "lapses": True}),
        (curves, (18, 120), "factors", {"factors": ["site", "load"]}),
    ]
    rows += [(curves, size, "", {}) for size in corners]
    rows += [
        (curves, (200, 2000), "lapses", {"lapses": (-3, 1)}),
        (curves, (20, 300), "guessers", {"guessers": True}),
        (curves, (20, 60), "staircases", {"staircase": True}),
        (curves, (20, 300), "yes_no", {"yes_no": True}),
        (curves, (20, 300), "drift", {"yes_no": True, "drift": True}),
    ]
    rows += [(fusion, size, "", {}) for size in [(4, 2000), (8, 400), (200, 32)]]
    rows += [
        (fusion, (8, 400), "lapses", {"lapses": True}),
        (fusion, (8, 400), "drift", {"drift": True}),
        (fusion, (8, 500), "three_cues", {"n_cues": 3}),
        (fusion, (8, 400), "continuous", {"continuous": True}),
        (fusion, (12, 480), "factors", {"factors": ["load"]}),
        (whole, (8, 400), "", {}),
    ]
    named = {
        "_".join(filter(None, [study.__name__, name, f"{size[0]}x{size[1]}"])): (
            study,
            {"size": size, **options},
        )
        for study, size, name, options in rows
    }
    return named | {f"accuracies_{n}": (accuracies, {"n_people": n}) for n in (4, 20, 200)}


if __name__ == "__main__":
    every = studies()
    report(
        every, fewer={name: 500 for name in every if "200x" in name or name.startswith(("fusion", "whole"))}
    )
