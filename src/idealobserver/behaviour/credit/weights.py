"""The weights that an observer gave to the features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.constraints import constrained_fits
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.credit.weight_tables import measure_weights
from idealobserver.behaviour.design import prepared
from idealobserver.behaviour.evidence import without_rare_samples
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.behaviour.observer_settings import observer_settings
from idealobserver.behaviour.population.reading import pooling_warnings
from idealobserver.behaviour.responses.choosing import TypeName, response_type_of
from idealobserver.core.arrays import Floats
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.parallel import Jobs
from idealobserver.core.serial import worded
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.io.trials import read_trials
from idealobserver.model.lapses import LapseChoice
from idealobserver.model.variances import Variance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightFit(LinearObserver):
    """A linear observer fitted to responses. It can be simulated like any other.

    Attributes
    ----------
    weights, bias, variance, delta, lapse
        As for `LinearObserver`, under the chosen model.
    se, low, high : array, shape (n_features,)
        The weights' standard errors, and the ends of their 95% confidence intervals.
    log_likelihood : float
        The natural logarithm of the responses' likelihood under the fitted model.
    status : str
        ``"ok"``, or why nothing could be measured. The numbers are then NaN.
    tables : dict of DataFrame
        ``weights``, ``fit``, ``calibration``, ``dropped`` and any that the design adds, as `credit` gives
        them.
    warnings : tuple of str
        Reasons to treat the fit with care.

    See Also
    --------
    fit_weights : Makes one.

    Examples
    --------
    >>> import idealobserver as ido
    >>> task = ido.cues.GaussianTask([1.0, 1.0])
    >>> fit = ido.fit_weights(ido.simulate(task, ido.LinearObserver([1.0, 0.5]), n_trials=500))
    >>> fit.status, fit.weights.shape
    ('ok', (2,))
    >>> ido.simulate(task, fit, n_trials=100)
    <Trials: 100 trials, 2 features, with state and response>
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    se: Floats
    low: Floats
    high: Floats
    log_likelihood: float
    status: str

    @property
    def sigma(self) -> float:
        """The internal noise: that of measurements or angles, or 1/weight if all features share one."""
        if self.response_type in ("continuous", "circular"):
            return self.noise
        distinct = np.unique(self.weights[self.weights != 0])
        return float(1 / abs(distinct[0])) if len(distinct) == 1 else np.nan

    def __repr__(self) -> str:
        if self.status != OK:
            return f"<WeightFit: {self.status}>"
        columns = ["feature", "class", "weight", "se", "low", "high"]
        table = self.tables["weights"].filter(columns).to_string(index=False)
        model = f"{self.variance} variance, lapse {self.lapse:.3g}, log-likelihood {self.log_likelihood:.3f}"
        return f"WeightFit: {model}\n{table}"


def fit_weights(
    trials: Trials | Source,
    *,
    response_type: TypeName | None = None,
    period: float | None = None,
    variance: Variance | Literal["auto"] = "auto",
    lapse: LapseChoice = "auto",
    delta: float | None = None,
    bias: bool = True,
    shared: bool = False,
    block: str | None = None,
    history: int = 0,
    drift: bool = False,
    control: str | Sequence[str] | None = None,
    fix: Mapping[str, float] | None = None,
    n_resamples: int = 0,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> WeightFit:
    """Find by maximum likelihood the weights that an observer gave to the features.

    The model is that of `LinearObserver` (Schrater's equations 14 to 19). Weights are in units of the
    internal noise's standard deviation, per unit of the feature.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        The features and the response of each trial.
    response_type : {"binary", "ordinal", "nominal", "continuous", "circular"}, optional
        The kind of response: one of two, a rating, a choice among several, a measurement or an angle. By
        default two distinct values are binary and more than 30 distinct numbers continuous. Anything else
        must be named.
    period : float, optional
        The angle after which responses and features repeat, such as 360. It makes them circular.
    variance : {"auto", "constant", "count", "tied", "linear"}
        How the internal noise changes from trial to trial, as in `LinearObserver`. ``auto`` fits the forms
        that apply, except ``linear``, and takes the one with the lowest Bayesian information criterion (BIC).
    lapse : "auto", "fit" or float
        The share λ of trials on which the observer guesses. ``auto`` fits λ, and keeps it where 20 trials
        were easy enough to show it and, for two responses, it lowers BIC. Measurements and angles always keep
        it, as ``fit`` does. A number fixes it.
    delta : float, optional
        Fix δ, which says how fast the noise grows under ``variance``, instead of fitting it.
    bias : bool
        Whether to fit the bias b towards one response, or hold it at zero.
    shared : bool
        Give all features one weight.
    block : str, optional
        The column that says which block, run or session each trial was in.
    history : int
        Also weigh the responses and states of this many earlier trials. A row's order is its time.
    drift : bool
        Also follow the bias and each weight over the trials, as random walks, and test whether any changed.
    control : str or sequence of str, optional
        Columns whose effect on the response is to be allowed for. Each gets a weight, but is not counted
        among the features.
    fix : mapping of name to value, optional
        Hold a feature's weight, ``bias``, ``lapse``, ``delta``, ``state_gain`` or ``count_bias`` at a value,
        as in ``{"bias": 0}``, and test whether the responses agree with that value.
    n_resamples : int
        Bootstrap resamples, for intervals beside the analytic ones.
    seed : int
        Sets the random draws. The same seed gives the same result.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.
    **reading
        With a table, the keywords of `read_trials`, such as ``features`` and ``response``.

    Returns
    -------
    WeightFit
        The weights with their confidence intervals. It can respond to new trials.

    See Also
    --------
    credit : Also compares the weights with the ideal ones, for any number of participants.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations
      14 to 19.

    Examples
    --------
    The weights of a simulated observer are recovered from its responses:

    >>> import idealobserver as ido
    >>> task, observer = ido.cues.GaussianTask([1.0, 1.0]), ido.LinearObserver([1.0, 0.5])
    >>> fit = ido.fit_weights(ido.simulate(task, observer, n_trials=20_000))
    >>> fit.weights.round(1)
    array([1. , 0.5])
    """
    trials = as_trials(
        trials,
        reading,
        reader=read_trials,
        analysis=fit_weights,
        block=block,
        control=control,
        response_type=response_type,
    )
    trials = usable(trials)
    responses = response_type_of(trials, response_type, period)
    model = WeightModel(variance, lapse, delta, bias, shared, n_resamples, drift)
    model = model.for_trials(trials, responses)
    trials, _ = prepared(trials, responses.past, by=None, block=block, history=history, control=control)
    fits = constrained_fits(trials, None, model, model.constraints(trials, fix, None), jobs)

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        found, _ = measure_weights(part, model, fitted=fits.of(part), seed=seed, jobs=jobs)
        return found

    found = analyse_groups(trials, None, analyse, jobs, prepare=without_rare_samples)
    found = fits.with_tests(found)
    found.warnings.extend(pooling_warnings(trials))
    tables = {name: worded(table) for name, table in found.tables.items()}
    weights = tables["weights"]
    fit = tables["fit"]
    return WeightFit(
        **observer_settings(weights, fit, {**trials.source, **responses.settings()}),
        tables=tables,
        warnings=found.warn(),
        se=weights["se"].to_numpy(),
        low=weights["low"].to_numpy(),
        high=weights["high"].to_numpy(),
        log_likelihood=fit.loc[fit["chosen"], "log_likelihood"].item(),
        status=fit.loc[fit["chosen"], "status"].item(),
    )
