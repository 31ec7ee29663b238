"""The user's choice of weight model, checked once, and its fit to one group's trials."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from idealobserver.behaviour.evidence import centred_evidence, neutral_values
from idealobserver.behaviour.observer import check_variance
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
    check_choice,
    check_count,
)
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.fitting import check_enough_trials, fit_probit
from idealobserver.model.lapses import LapseChoice, checked_rate
from idealobserver.model.selection import Candidate, choose, with_lapses
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.model.variances import TIED, CountVariance, Variance, VarianceTerm
from idealobserver.stats.design import varies
from idealobserver.stats.resampling import MOST_REPLICATES

# The terms that join the features in the mean, wherever their `for_trials` says that they apply.
TERMS: list[type[Term]] = [
    Bias,
]

MOST_FEATURES = 500
_USUAL_RESAMPLES = 1000
# Refitting one resample costs about n_trials × (n_features² + this) operations, the second part being Φ and
# the logarithm. At the limit below, the usual resamples take about a minute.
_WORK_PER_TRIAL = 1500
_MOST_WORK = 3e8


@dataclass(frozen=True)
class WeightModel:
    """The options of `fit_weights`, which documents them."""

    variance: Variance | Literal["auto"] = "auto"
    lapse: LapseChoice = "auto"
    delta: float | None = None
    bias: bool = True
    shared: bool = False
    n_resamples: int | None = 0

    def for_trials(self, trials: Trials) -> "WeightModel":
        """Refuse options that are out of range, or that these trials cannot serve.

        Trials that do not say which interval was chosen cannot show a bias, so it is then held at zero.
        """
        check_choice("variance", self.variance, ("auto", *get_args(Variance)))
        checked_rate("lapse", self.lapse, ("auto", "fit"))
        if self.delta is not None and (self.variance in ("auto", "constant") or not np.isfinite(self.delta)):
            raise InputError(
                f"{option('delta')} fixes δ at a finite number. Choose {option('variance', 'count')}, "
                "`tied` or `linear` with it."
            )
        if self.n_resamples:
            check_count("n_resamples", self.n_resamples, least=100, most=MOST_REPLICATES)
        if len(trials.names) > MOST_FEATURES:
            raise InputError(
                f"There are {len(trials.names):,} features, and weights can be fitted to at most "
                f"{MOST_FEATURES}. Choose fewer, or average neighbouring ones."
            )
        check_variance(self.variance, trials)
        return replace(self, bias=self.bias and not trials.source.get("no_interval"))

    def terms(self, trials: Trials) -> list[Term]:
        """Those of `TERMS` that apply to these trials."""
        made = (kind.for_trials(trials, vars(self)) for kind in TERMS)
        return [term for term in made if term is not None]

    def described_terms(self, trials: Trials) -> list[dict[str, Any]]:
        """What the report needs to know of the terms that it has no words of its own for."""
        keys = ("name", "label", "sentence", "parameters")
        return [{key: getattr(term, key) for key in keys} for term in self.terms(trials) if term.label]

    def variances(self, trials: Trials) -> list[Variance]:
        """The variance models to fit: the one chosen, or all that apply."""
        if self.variance != "auto":
            return [self.variance]
        variances: list[Variance] = ["constant"]
        if trials.count is not None and varies(trials.count):
            variances.append("count")
        if trials.versus is not None and varies(trials.features + trials.versus).any():
            variances.append("tied")
        return variances

    def resamples_for(self, trials: Trials) -> int:
        """How many resamples to draw. By default 1,000, unless that would take more than about a minute."""
        if self.n_resamples is not None:
            return self.n_resamples
        work = len(trials) * (len(trials.names) ** 2 + _WORK_PER_TRIAL)
        return _USUAL_RESAMPLES if work <= _MOST_WORK else 0


class FittedObserver:
    """Each variance model, fitted to the features that vary. Raises `NotMeasurableError` if none can be.

    Attributes
    ----------
    candidates : list of Candidate
        One for each of the model's variances.
    chosen : Candidate
    to_features : array, shape (n_features, n_weights)
        From the fitted weights to all the features'.
    measured : bool array, shape (n_features,)
    neutral : array, shape (n_features,)
        The value from which each sample was measured.
    warnings : list
    """

    def __init__(self, trials: Trials, model: WeightModel, positive: Bools) -> None:
        self._trials = trials
        self._model = model
        self._positive = positive
        self.warnings: list[IdealObserverWarning] = []
        self.neutral: Floats = np.zeros(len(trials.names))
        self.candidates, self.to_features = self._fit(self.neutral)
        if not self.measured.all():
            names = listing(np.array(trials.names)[~self.measured])
            self.warnings.append(NotMeasurableWarning(f"No weight for {names}, which did not vary."))
        if (midpoints := neutral_values(trials)).any():
            self._try_centring(midpoints)
        self.chosen = self.candidates[choose(self.candidates)]

    @property
    def measured(self) -> Bools:
        """Which features have a weight."""
        has_weight: Bools = self.to_features.sum(axis=1) > 0
        return has_weight

    def by_feature(self, values: Floats) -> Floats:
        """A number for each fitted weight, as one for each feature."""
        return np.where(self.measured, self.to_features @ values, np.nan)

    def _try_centring(self, midpoints: Floats) -> None:
        """Measure off-centre samples from their midpoint, if that fits better than zero."""
        outcome = "Zero is taken to favour neither response. If that is wrong, centre them."
        if self._model.variance != "constant":
            centred, to_features = self._fit(midpoints)
            if min(each.best.bic for each in centred) < min(each.best.bic for each in self.candidates):
                self.candidates = centred
                self.to_features = to_features
                self.neutral = midpoints
                outcome = (
                    "They are measured from their midpoint (`neutral` in the weights), which fits better."
                )
        self.warnings.append(PoorFitWarning(f"The samples are not centred on zero. {outcome}"))

    def _fit(self, neutral: Floats) -> tuple[list[Candidate], Floats]:
        trials = self._trials
        model = self._model
        evidence = centred_evidence(trials, neutral)
        names = np.array(trials.names)
        to_features = np.eye(len(names))
        if model.shared:
            evidence = evidence.sum(axis=1, keepdims=True)
            names = np.array(["the sum of the features"])
            to_features = np.ones((len(trials.names), 1))

        # Beside a bias, a constant feature has no weight of its own. Without one, it stands in for the bias.
        kept = varies(evidence) if model.bias else np.asarray(evidence.any(axis=0))
        others = model.terms(trials)
        check_enough_trials(self._positive, int(kept.sum()) + sum(term.size for term in others))
        if not kept.any():
            raise NotMeasurableError("constant features", "none of them varies over these trials")
        if not kept.all():
            evidence = evidence[:, kept]
            to_features = to_features[:, kept]

        variances = [self._variance(name, to_features) for name in model.variances(trials)]
        plain = fit_probit(self._positive, [Features(evidence, names[kept].tolist()), *others])
        fits = [plain if variance is None else plain.with_term(variance) for variance in variances]
        return [with_lapses(fit, model.lapse) for fit in fits], to_features

    def _variance(self, name: Variance, to_features: Floats) -> VarianceTerm | None:
        trials = self._trials
        delta = self._model.delta
        term: VarianceTerm
        if name == "count" and trials.count is not None:
            if delta is None and not varies(trials.count):
                raise NotMeasurableError(
                    "one count only", "every trial has as many samples, so δ is undefined"
                )
            term = CountVariance(np.log(trials.count))
        elif name in TIED and trials.versus is not None:
            term = TIED[name]((trials.features + trials.versus) @ to_features)
        else:
            return None
        return term if delta is None else term.held_at(delta)
