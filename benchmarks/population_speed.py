"""The population model beside lme4, glmmTMB and a loop of statsmodels, and what partial pooling predicts.

    python benchmarks/population_speed.py [JOB ...]

`Rscript` must be on PATH with both packages, as after `micromamba install -c conda-forge r-lme4 r-glmmtmb`.
Jobs that need R, or the data in IDEALOBSERVER_DATA, are skipped without them.
"""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from population_calibration import FREE, cohort_of
from scipy.special import log_ndtr
from timing import report, timed

import idealobserver as ido
from idealobserver.behaviour.credit import population as of_weights
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.thresholds import population as of_curves
from idealobserver.behaviour.thresholds.curves import CurveModel
from idealobserver.behaviour.thresholds.tables import Plan

DATA = Path(os.environ.get("IDEALOBSERVER_DATA", "no data"))
FEATURES = [f"x{number}" for number in range(1, 9)]


def in_r(package, table, fit, *, repeats=1, most_seconds=None):
    """The best time of a fit to `d`, its fixed effects and their errors; or no numbers if it was stopped."""
    script = f"""
        suppressMessages(library({package})); d <- read.csv(commandArgs(TRUE)); cat("ready\\n")
        seconds <- Inf
        for (i in 1:{repeats}) seconds <- min(seconds, system.time(m <- suppressMessages({fit}))[3])
        found <- coef(summary(m)); if (is.list(found)) found <- found$cond
        cat(seconds, found[, 1], found[, 2])
    """
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "d.csv"), index=False)
        Path(folder, "fit.R").write_text(script)
        alone = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(
            ["Rscript", "fit.R", "d.csv"], cwd=folder, env=alone, stdout=subprocess.PIPE
        ) as r:
            r.stdout.readline()
            try:
                seconds, *numbers = map(float, r.communicate(timeout=most_seconds)[0].split())
            except subprocess.TimeoutExpired:
                r.kill()
                return most_seconds, None, None
    return seconds, *np.reshape(numbers, (2, -1))


def has_r(package):
    check = ["Rscript", "-e", f"library({package})"]
    return shutil.which("Rscript") and subprocess.run(check, capture_output=True, check=False).returncode == 0


def fitted_means(cohort, model):
    """The whole fit with its refits, and the test of each condition's means."""
    (fitted,) = cohort.of_trials(model)
    return fitted.population.tests(np.eye(len(cohort.design.conditions))[:, None], fitted.readout).estimate


def vibrotactile():
    if not (DATA.exists() and has_r("lme4")):
        yield "skipped"
        return
    counts = pd.read_csv(DATA / "vibrotactile/counts.csv").rename(columns={"subject": "person"})
    trials = ido.read_levels(counts, level="speed", response="faster", n_trials="n")
    trials.table = trials.table[["person", "vibration"]]
    trials, cohort = cohort_of(trials)
    plan = Plan(
        CurveModel("normal", False, None, 0.0),
        0.5,
        "auto",
        FREE,
        drift=False,
        catch_trials=False,
        compared=False,
        peaked={},
    )
    ours, means = timed(lambda: fitted_means(cohort, of_curves.cell_model(trials, cohort.cells, plan)), 20)
    slopes = np.exp(means[:, 1])
    intercepts = slopes * (8.5 - means[:, 0])
    estimates = [intercepts[0], slopes[0], np.diff(intercepts)[0], np.diff(slopes)[0]]

    formula = "cbind(faster, slower) ~ x * v + (x * v | person), d, family = binomial('probit')"
    table = counts.assign(x=counts["speed"] - 8.5, v=1 * (counts["vibration"] > 0))
    fit = f"glmer({formula}, control = glmerControl(optimizer = 'bobyqa'))"
    theirs, fixed, errors = in_r("lme4", table, fit, repeats=5)
    gap = np.abs((estimates - fixed) / errors).max()
    yield f"{1000 * ours:.1f} ms, {theirs / ours:.0f}× glmer; within {gap:.2f} of its standard errors"
    whole, _ = timed(
        lambda: ido.threshold(
            counts,
            level="speed",
            response="faster",
            n_trials="n",
            lapse=0,
            participant="person",
            by="vibration",
        )
    )
    yield f"the whole threshold, with 18 own fits: {1000 * whole:.0f} ms"


def simulated_study(n_people=200, n_trials=500):
    rng = np.random.default_rng(0)
    person = np.arange(n_people).repeat(n_trials)
    x = rng.normal(size=(len(person), len(FEATURES)))
    weights = np.linspace(0.8, 0.1, len(FEATURES)) + 0.2 * rng.normal(size=(n_people, len(FEATURES)))
    response = (x * weights[person]).sum(axis=1) + rng.normal(size=len(x)) > 0
    return pd.DataFrame(x, columns=FEATURES).assign(person=person, response=1 * response)


def weights_fit(table, lapse):
    trials, cohort = cohort_of(
        ido.Trials(table[FEATURES], response=table["response"], table=table[["person"]])
    )
    options = {
        "model": WeightModel("constant", lapse, responses=ResponseType((0, 1))),
        "constraints": FREE,
        "centred": False,
    }
    return timed(lambda: fitted_means(cohort, of_weights.cell_model(trials, cohort.cells, **options)))


def glmmtmb():
    """On 200 people it is stopped once it is 100 times behind. The answers are compared on 20 × 200."""
    if not has_r("glmmTMB"):
        yield "skipped"
        return
    terms = " + ".join(FEATURES)
    fit = f"glmmTMB(response ~ {terms} + ({terms} | person), d, family = binomial('probit'))"
    for size in [(20, 200), (200, 500)]:
        table = simulated_study(*size)
        ours, means = weights_fit(table, 0)
        theirs, fixed, _ = in_r("glmmTMB", table, fit, most_seconds=max(101 * ours, 60))
        line = f"{size[0]} × {size[1]}: {ours:.2f} s, {theirs / ours:.0f}× glmmTMB"
        yield (
            f"{line}, which was stopped"
            if fixed is None
            else f"{line}; estimates within {np.abs(np.roll(means[0], 1) - fixed).max():.3f}"
        )


def whole_credit():
    table = simulated_study()

    def loop():
        fits = (
            sm.Probit(own["response"], sm.add_constant(own[FEATURES])).fit(disp=0)
            for _, own in table.groupby("person")
        )
        return np.mean([[fit.params, fit.bse] for fit in fits], axis=0)[0, 1:]

    before, means = timed(loop)
    start = time.perf_counter()
    result = ido.credit(table, features=FEATURES, response="response", participant="person")
    ours = time.perf_counter() - start
    theirs = min(before, timed(loop)[0])
    gap = np.abs(result.tables["population"]["mean"][:8] - means).max()
    yield f"{ours:.1f} s, {ours / theirs:.0f} times a statsmodels loop; means within {gap:.3f} of its own"
    for size in [(200, 500), (2000, 500), (200, 5000)]:
        seconds, _ = weights_fit(simulated_study(*size), "auto")
        yield f"the population model with lapses, {size[0]} × {size[1]}: {seconds:.1f} s"


def real_choices():
    """For each data set: the features, the response and the participant."""
    heading = pd.read_csv(DATA / "heading/trials.csv").query("trial_type == 4 and response in (1, 2)")
    yield "heading", heading[["vest_deg", "vis_deg"]], heading["response"] == 2, heading["subject"]
    flow = pd.read_csv(DATA / "optic_flow/trials.csv").dropna(subset="Response")
    yield (
        "optic_flow",
        (flow["RightCoh"] - flow["LeftCoh"]).to_frame("x"),
        flow["Response"] == "R",
        flow["ParticipantID"],
    )
    pitch = pd.read_csv(DATA / "pitch/wide_600trials.csv")
    shifts = pitch.filter(like="second_p") - pitch.filter(like="first_p").to_numpy()
    yield "pitch", shifts, pitch["chose_second"] == 1, pitch["subj"]


def held_out():
    """The loss in nats per trial, after fits to 40 trials of each person. Own fits are statsmodels'."""
    if not DATA.exists():
        yield "skipped"
        return
    for name, features, response, person in real_choices():
        x = sm.add_constant(features.to_numpy(float), prepend=False)
        response = response.to_numpy()
        person = pd.factorize(person, sort=True)[0]
        losses = []
        for seed in range(10):
            ranks = pd.Series(np.random.default_rng(seed).random(len(x))).groupby(person).rank()
            seen = (ranks <= 40).to_numpy()
            trials = ido.Trials(features[seen], response=response[seen], table={"subject": person[seen]})
            each = ido.credit(trials, n_permutations=0, n_resamples=0).tables["participants"]
            pooled = each.pivot(index="subject", columns="parameter", values="estimate")[
                [*features, "bias"]
            ].to_numpy()
            own = [
                sm.Probit(response[seen & (person == one)], x[seen & (person == one)])
                .fit(disp=0, method="bfgs")
                .params
                for one in range(len(pooled))
            ]
            as_one = sm.Probit(response[seen], x[seen]).fit(disp=0).params
            margins = [
                (x * weights).sum(axis=1) * (2 * response - 1)
                for weights in (np.array(own)[person], as_one, pooled[person])
            ]
            # One miss of a separated fit would otherwise outweigh all the other trials.
            losses.append([-np.maximum(log_ndtr(each[~seen]), np.log(0.001)).mean() for each in margins])
        yield "{}: own fits {:.3f}, one observer {:.3f}, partial pooling {:.3f}".format(
            name, *np.mean(losses, axis=0)
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report(vibrotactile, glmmtmb, whole_credit, held_out)
