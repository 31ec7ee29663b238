"""The weight model fitted to one group's trials."""

from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.design import trial_order
from idealobserver.behaviour.evidence import centred_evidence, constant_features, neutral_values
from idealobserver.behaviour.responses.types import Weighed
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.fitting import Fit, check_enough_trials, first_fit
from idealobserver.model.intervals import Intervals, likelihood_intervals
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import Candidate, choose, with_optional
from idealobserver.model.terms import Term
from idealobserver.model.variances import TIED, CountVariance, Variance, VarianceTerm
from idealobserver.stats.dependence import Inflation
from idealobserver.stats.design import collinear, varies

SHARED = "the sum of the features"
NO_WEIGHTS = Reason("no weights", "the observer's could not be measured")
# With fewer trials per parameter, optional terms would only make the fit unstable.
_TRIALS_FOR_OPTIONAL = 10
_FIRST_LAPSE = 0.05  # until it is fitted


class Estimates(NamedTuple):
    """What is reported of one observer.

    Attributes
    ----------
    fit : Fit
        It gives the estimates.
    tested : Fit
        It has the optional terms too, and gives the tests.
    inflation : Inflation
        Of each of the tested fit's parameters.
    intervals : Intervals
    """

    fit: Fit
    tested: Fit
    inflation: Inflation
    intervals: Intervals

    def inflation_of(self, name: str) -> Inflation:
        """The inflation of the variances of one term's parameters."""
        if name not in self.tested.model.terms:  # lapses, which only the simpler fit needed
            return Inflation.none(1)
        return self.inflation.of(self.tested.model.block(name))


class FittedObserver:
    """Each variance model, fitted to the features that vary. Raises `NotMeasurableError` if none can be.

    Attributes
    ----------
    candidates : dict of variance to Candidate
    chosen : Candidate
    constrained : Estimates or None
        With parameters fixed or common, what `constrained_fits` found.
    order : TrialOrder
    to_features : array, shape (n_features, n_weights)
        From the fitted weights to all the features'.
    neutral : array, shape (n_features,)
        The value from which each sample was measured.
    warnings : list
    """

    def __init__(self, trials: Trials, model: WeightModel) -> None:
        self._trials = trials
        self._model = model
        self.responses = model.responses
        check_enough_trials(self.responses.values(trials), 0)
        self._terms = model.terms(trials)
        self.warnings: list[IdealObserverWarning] = []
        self.neutral: Floats = np.zeros(len(trials.names))
        self.candidates, self.to_features = self._fit(self.neutral)
        features = np.array(self.responses.rows(trials)["feature"])
        has_weight = np.isin(features, features[self.measured])  # for any class, if it has one for each
        if lost := list(dict.fromkeys(features[~has_weight])):
            self.warnings.append(NotMeasurableWarning(f"No weight for {listing(lost)}, which did not vary."))
        if self.responses.has_free_weights and (midpoints := neutral_values(trials)).any():
            self._try_centring(midpoints)
        candidates = list(self.candidates.values())
        self.chosen = candidates[choose(candidates)]
        self.responses.check(self.chosen.best)
        self.constrained: Estimates | None = None
        self.order = trial_order(trials)

    @property
    def measured(self) -> Bools:
        """Which features have a weight."""
        has_weight: Bools = self.to_features.sum(axis=1) > 0
        return has_weight

    def by_feature(self, values: Floats) -> Floats:
        """A number for each fitted weight, as one for each feature."""
        return np.where(self.measured, values[self.to_features.argmax(axis=1)], np.nan)

    def estimates(self) -> Estimates:
        """The estimates of the chosen model, which must have a finite fit."""
        if self.constrained is not None:
            return self.constrained
        tested = self.chosen.fullest.best
        inflation = tested.inflation(self.order)
        radii = {name: inflation.radius[tested.model.block(name)] for name in tested.model.terms}
        intervals = likelihood_intervals(self.chosen, list(self.candidates.values()), radii)
        return Estimates(self.chosen.best, tested, inflation, intervals)

    def _try_centring(self, midpoints: Floats) -> None:
        """Measure off-centre samples from their midpoint, if that fits better than zero."""
        outcome = "Zero is taken to favour neither response. If that is wrong, centre them."
        if self._model.variance != "constant":
            centred, to_features = self._fit(midpoints)
            if _least_bic(centred) < _least_bic(self.candidates):
                self.candidates = centred
                self.to_features = to_features
                self.neutral = midpoints
                outcome = (
                    "They are measured from their midpoint (`neutral` in the weights), which fits better."
                )
        self.warnings.append(PoorFitWarning(f"The samples are not centred on zero. {outcome}"))

    def _fit(self, neutral: Floats) -> tuple[dict[Variance, Candidate], Floats]:
        trials = self._trials
        model = self._model
        required = [term for term in self._terms if not term.optional]
        first, to_features = weighed(trials, model, required, neutral)
        check_enough_trials(first.family.responses, int(first.free.sum()))
        variances = {
            name: variance_term(name, trials, model, to_features) for name in model.variances(trials)
        }
        if first.family.has_outliers and model.lapse != 0:  # one slip could leave no fit without lapses
            first = first.with_terms(Lapse(_FIRST_LAPSE))
        plain = first_fit(first)
        optional = [term for term in self._terms if term.optional and _has_room(plain, term)]
        candidates = {}
        for name, variance in variances.items():
            fit = plain if variance is None else plain.with_terms(variance)
            own = [term for term in optional if term.under in (None, name)]
            candidates[name] = with_optional(fit, own, model.lapse)
        return candidates, to_features


def variance_term(
    name: str, trials: Trials, model: WeightModel, to_features: Floats, pivot: float | None = None
) -> VarianceTerm | None:
    """The term of one variance model. ``pivot`` is as for `CountVariance`."""
    term: VarianceTerm
    if name == "count" and trials.count is not None:
        if model.delta is None and not varies(trials.count):
            raise NotMeasurableError("one count only", "every trial has as many samples, so δ is undefined")
        term = CountVariance(np.log(trials.count), pivot)
    elif name in TIED and trials.versus is not None:
        term = TIED[name]((trials.features + trials.versus) @ to_features)
    else:
        return None
    return term if model.delta is None else term.held_at(model.delta)


def weighed(trials: Trials, model: WeightModel, terms: list[Term], neutral: Floats | None) -> Weighed:
    """The model of these terms and of the features that vary. Samples count from ``neutral``."""
    evidence = centred_evidence(trials, neutral)
    names = list(trials.names)
    if model.shared:
        evidence = evidence.sum(axis=1, keepdims=True)
        names = [SHARED]
    # Beside a bias, a constant feature has no weight of its own. Without one, it stands in for the bias.
    kept = varies(evidence) if model.bias else np.asarray(evidence.any(axis=0))
    if not kept.any() and model.responses.has_free_weights:
        raise constant_features()
    found = model.responses.weighed(trials, evidence, names, kept, terms)
    if model.shared:  # every feature's row has the one weight
        return found._replace(to_rows=np.ones((len(trials.names), 1)))
    return found


def _has_room(fit: Fit, term: Term) -> bool:
    """Whether there are trials enough for one more term, and it adds anything."""
    n_needed = _TRIALS_FOR_OPTIONAL * (fit.n_parameters + term.size)
    return fit.model.n_rows >= n_needed and stands_apart(fit.model, term)


def stands_apart(model: Model, term: Term) -> bool:
    """Whether a term is no weighted sum of those in the model."""
    if term.branches:
        return True
    design = model.channels[term.channel].design
    assert design is not None and term.columns is not None
    across = design @ term.columns
    moments = np.block([[design @ design.T, across], [across.T, term.columns.T @ term.columns]])
    return not collinear(moments).any()


def _least_bic(candidates: dict[Variance, Candidate]) -> float:
    return min(candidate.best.bic for candidate in candidates.values())
