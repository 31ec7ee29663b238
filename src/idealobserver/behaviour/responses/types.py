"""What sets each type of response apart: its values, its history, its model, and its numbers."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.labels import encode
from idealobserver.core.trials import Trials
from idealobserver.io.features import as_numbers
from idealobserver.model.families import MEAN, Family, Probit
from idealobserver.model.fitting import Fit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.measurements import LOG_SIGMA, LogSigma, Normal, best_guesses, spread_of
from idealobserver.model.responses.ratings import Criteria, Ordinal
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.model.variances import DELTA

# An earlier measurement is remembered as lying within this many interquartile ranges of the median.
_REMEMBERED_RANGES = 3
# Information is measured about this many bins of a measurement or an angle, of equally many trials.
_N_BINS = 4


class Weighed(NamedTuple):
    """A model without lapses, and which of its weights is on each row of the table ``weights``."""

    model: Model
    to_rows: Floats  # (n_rows, n_weights), of zeros and ones


@dataclass(frozen=True)
class ResponseType:
    """Two responses. The other types differ from these in what they override.

    Attributes
    ----------
    labels : tuple
        The responses that occur, in their order. The last is the one that positive weights favour.
    """

    name: ClassVar[str] = "binary"
    family: ClassVar[type[Family]] = Probit
    # Whether weights are in units of the internal noise, so that it can vary between trials.
    in_noise_units: ClassVar[bool] = True
    # Whether each weight is a parameter of its own, and so can be fixed, shared or left out.
    has_free_weights: ClassVar[bool] = True
    own_columns: ClassVar[tuple[str, ...]] = ()  # of the table `fit`

    labels: tuple[Any, ...] = ()

    def settings(self) -> dict[str, Any]:
        """The settings that a result records."""
        return {"response_type": self.name, "negative": self.labels[0], "positive": self.labels[-1]}

    def values(self, trials: Trials) -> Labels:
        """The responses as the family takes them."""
        return trials.coded("response").means(self.labels[1])

    def past(self, trials: Trials) -> dict[str, Floats]:
        """What later trials may remember of the response, NaN where there was none, and of the state."""
        responses = self._remembered(trials, "response")
        past = {"response": responses}
        if trials.state is not None and not np.isnan(states := self._remembered(trials, "state")).all():
            past["state"] = np.nan_to_num(states)
        return past

    def in_classes(self, trials: Trials) -> Trials:
        """The trials with few enough responses and states to measure information about."""
        return trials

    def rows(self, trials: Trials) -> dict[str, list[Any]]:
        """The first columns of the table ``weights``."""
        return {"feature": list(trials.names)}

    def weighed(
        self, trials: Trials, evidence: Floats, names: list[str], kept: Bools, terms: Sequence[Term]
    ) -> Weighed:
        """The model of the ``kept`` columns of the evidence, and these further terms."""
        features = Features(evidence if kept.all() else evidence[:, kept], np.array(names)[kept].tolist())
        return Weighed(self.model(trials, [features, *terms]), np.eye(len(names))[:, kept])

    def model(self, trials: Trials, terms: Sequence[Term]) -> Model:
        """The model with these terms of the mean, and the family's own terms."""
        return Model(Probit(self.values(trials)), terms)

    def adapted(self, trials: Trials, terms: Sequence[Term]) -> list[Term]:
        """Terms that were made for two responses, as they serve these."""
        return list(terms)

    def without_weights(self, fit: Fit) -> tuple[float, int]:
        """The log-likelihood and the number of parameters of an observer who ignores the features."""
        gone = [Features.name, DELTA]
        if not self.family.has_outliers:  # without weights, a lapse cannot be told from any other response
            gone.append(LAPSE)
        left = set(fit.model.terms) - set(gone)
        if not self.family.has_outliers and left in (set(), {Bias.name}, {Bias.name, Criteria.name}):
            n_parameters = int(fit.model.family.responses.max()) if left else 0
            return bias_alone(fit), n_parameters
        no_bias = [] if Bias.name in left or MEAN not in fit.model.channels else [Bias().held_at(0)]
        null = fit.with_terms(*no_bias, without=gone)
        return null.log_likelihood, null.n_parameters

    def check(self, fit: Fit) -> None:
        """Raise `NotMeasurableError` if the fit describes nothing."""

    def numbers(self, trials: Trials, fit: Fit, limits: Mapping[str, Floats]) -> dict[str, float]:
        """The family's own columns of the table ``fit``, given each term's interval."""
        return {}

    def _remembered(self, trials: Trials, role: str) -> Floats:
        negative, positive = map(trials.coded(role).means, self.labels)
        return np.where(negative | positive, 1.0 * positive - negative, np.nan)


def bias_alone(fit: Fit) -> float:
    """The log-likelihood of an observer who guesses among the categories, with a bias if the fit has one."""
    counts = np.bincount(fit.model.family.responses.astype(int))
    rates = counts / counts.sum() if Bias.name in fit.model.terms else 1 / len(counts)
    return float(xlogy(counts, rates).sum())


def numbers_of(trials: Trials, role: str) -> Floats:
    """The responses or the states as numbers, NaN where they are none."""
    return as_numbers(pd.Series(getattr(trials, role)))


def _about_the_middle(trials: Trials, role: str) -> Floats:
    """Numbers less their median, so that a trial without an earlier one is drawn to neither side."""
    if role == "state" and len((states := trials.coded(role)).labels) == 2:
        return np.where(states.codes < 0, np.nan, 2.0 * states.codes - 1)
    values = numbers_of(trials, role)
    known = values[np.isfinite(values)]
    if not len(known):
        return values
    reach = _REMEMBERED_RANGES * spread_of(known)
    return np.clip(values - np.median(known), -reach, reach)


@dataclass(frozen=True)
class Ratings(ResponseType):
    """Numbers whose order is all that counts."""

    name = "ordinal"
    family = Ordinal

    def values(self, trials: Trials) -> Labels:
        """The categories that occur on these trials, numbered from 0."""
        return encode(numbers_of(trials, "response")).codes

    def model(self, trials: Trials, terms: Sequence[Term]) -> Model:
        """The bias is measured from the criterion in the middle of the whole scale."""
        categories, used = encode(numbers_of(trials, "response"))
        middle = np.searchsorted(used, self.labels[len(self.labels) // 2])
        family = Ordinal(categories, int(np.clip(middle, 1, len(used) - 1)))
        terms = [copy(term) if isinstance(term, Bias) else term for term in terms]
        for term in terms:
            if isinstance(term, Bias):
                term.start = -family.steady_criteria[family.middle - 1]
        if len(used) > 2:
            terms.append(Criteria(family))
        return Model(family, terms)

    def numbers(self, trials: Trials, fit: Fit, limits: Mapping[str, Floats]) -> dict[str, float]:
        """The criterion below each category but the lowest."""
        criteria: Any = [0.0]
        if isinstance(term := fit.model.terms.get(Criteria.name), Criteria):
            criteria = term.to_criteria @ fit.parameters[fit.model.block(term.name)]
        lowest, *others = encode(numbers_of(trials, "response")).labels
        own = dict(zip(others, criteria, strict=True))
        return {"lowest_rating": lowest} | {
            f"criterion_{label:g}": own.get(label, np.nan) for label in self.labels[1:]
        }

    def _remembered(self, trials: Trials, role: str) -> Floats:
        if role == "response":  # codes for no answer may have been left out
            ratings = numbers_of(trials, role)
            return np.where(np.isin(ratings, self.labels), ratings - np.median(self.labels), np.nan)
        return _about_the_middle(trials, role)


@dataclass(frozen=True)
class Measurements(ResponseType):
    """Numbers on a scale."""

    name = "continuous"
    family: ClassVar[type[Family]] = Normal
    in_noise_units = False
    own_columns: ClassVar[tuple[str, ...]] = ("sigma", "sigma_low", "sigma_high")

    def settings(self) -> dict[str, Any]:
        """The settings to record. These responses have no labels."""
        return {"response_type": self.name, "negative": None, "positive": None}

    def values(self, trials: Trials) -> Labels:
        """The responses as numbers."""
        return numbers_of(trials, "response")

    def in_classes(self, trials: Trials) -> Trials:
        """Responses in quarters, and states too if they are numbers of more values."""
        binned = copy(trials)
        for role in ("response", "state"):
            if getattr(trials, role) is not None and len(trials):
                values = self._in_order(numbers_of(trials, role))
                if len(trials.coded(role).labels) > _N_BINS and not np.isnan(values).any():
                    edges = np.quantile(values, np.arange(1, _N_BINS) / _N_BINS)
                    setattr(binned, role, np.searchsorted(edges, values))
        return binned

    def model(self, trials: Trials, terms: Sequence[Term]) -> Model:
        """Add the noise's SD to the terms."""
        responses = self.values(trials)
        model = Model(Normal(responses), [*terms, LogSigma()])
        model.family.guessing = best_guesses(responses, np.asarray(model.channels[MEAN].design))
        return model

    def numbers(self, trials: Trials, fit: Fit, limits: Mapping[str, Floats]) -> dict[str, float]:
        """The noise's standard deviation, in the responses' units."""
        sigma = fit.model.family.unit * np.exp([fit.estimate(LOG_SIGMA), *limits[LOG_SIGMA].ravel()])
        return dict(zip(self.own_columns, sigma, strict=True))

    def _in_order(self, values: Floats) -> Floats:
        """The values on a line, where they can be put into bins. Measurements already are."""
        return values

    def _remembered(self, trials: Trials, role: str) -> Floats:
        return _about_the_middle(trials, role)
