"""Fits to ratings and to choices among several, beside statsmodels on the same simulated trials.

    python benchmarks/responses_speed.py [JOB ...]

"The fit" is the model's, with standard errors, as the peer's is. `fit_weights` adds its checks and tables.
"""

import warnings

import numpy as np
import pandas as pd
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from timing import report, timed

import idealobserver as ido
from idealobserver.behaviour.credit.fitting import weighed
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.responses.choosing import response_type_of
from idealobserver.model.fitting import first_fit

SIZES = [(1000, 3), (10_000, 10)]


def compared(trials, response_type, peer, *, bias=True):
    """``peer`` gives its weights in our order, and their errors if it has them."""
    trials = trials.with_codes()
    model = WeightModel(bias=bias, responses=response_type_of(trials, response_type))

    def fit():
        return first_fit(weighed(trials, model, model.terms(trials), None).model).errors

    alone, _ = timed(fit, 7)
    whole, ours = timed(lambda: ido.fit_weights(trials, response_type=response_type, lapse=0, bias=bias), 7)
    default, _ = timed(lambda: ido.fit_weights(trials, response_type=response_type, bias=bias))
    seconds, theirs = timed(peer, 2 if bias else 1)  # a conditional logit takes long
    gap = np.abs(ours.tables["weights"]["weight"] - theirs).max()
    return (
        f"the fit {1000 * alone:.1f} ms, {seconds / alone:.1f}×; fit_weights {1000 * whole:.1f} ms, "
        f"{seconds / whole:.1f}×; with lapses {1000 * default:.0f} ms; weights within {gap:.0e}"
    )


def ordinal():
    for n_trials, n_features in SIZES:
        x = np.random.default_rng(0).normal(size=(n_trials, n_features))
        observer = ido.LinearObserver(
            np.linspace(0.8, 0, n_features), response_type="ordinal", criteria=[-1.5, -0.5, 0, 0.6, 1.4]
        )
        trials = ido.simulate(ido.Trials(x), observer)

        def peer(x=x, ratings=trials.response):
            fit = OrderedModel(ratings, x, distr="probit").fit(method="bfgs", disp=0)
            return fit.params[: x.shape[1]] + 0 * fit.bse[0]

        yield f"{n_trials:,} × {n_features}: {compared(trials, 'ordinal', peer)}"


def per_class():
    for n_trials, n_features in SIZES:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n_trials, n_features))
        trials = ido.simulate(
            ido.Trials(x), ido.LinearObserver(0.5 * rng.normal(size=(n_features, 4)), response_type="nominal")
        )

        def peer(x=x, choices=trials.response):
            fit = MNLogit(choices, np.c_[x, np.ones(len(x))]).fit(disp=0)
            weights = np.pad(fit.params[:-1] + 0 * fit.bse[:-1], ((0, 0), (1, 0)))
            return (weights - weights.mean(axis=1, keepdims=True)).ravel()

        yield f"{n_trials:,} × {n_features}: {compared(trials, 'nominal', peer)}"


def per_alternative():
    for n_trials, n_features in SIZES:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n_trials, 4, n_features))
        choices = (x @ np.linspace(0.8, 0, n_features) + rng.gumbel(size=(n_trials, 4))).argmax(axis=1)
        names = [f"f{feature}_{place}" for place in range(4) for feature in range(n_features)]
        table = pd.DataFrame(x.reshape(n_trials, -1), columns=names).assign(choice=choices)
        trials = ido.read_trials(
            table, features=[f"f{each}_{{}}" for each in range(n_features)], response="choice"
        )

        def peer(x=x, choices=choices):
            chosen = (choices[:, None] == np.arange(4)).ravel()
            fit = ConditionalLogit(
                1 * chosen, x.reshape(len(chosen), -1), groups=np.arange(len(x)).repeat(4)
            ).fit(disp=0)
            return fit.params + 0 * fit.bse

        yield f"{n_trials:,} × {n_features}: {compared(trials, 'nominal', peer, bias=False)}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report(ordinal, per_class, per_alternative)
