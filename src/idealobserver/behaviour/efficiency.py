"""How much of what the task offered the observer used: three efficiencies, with intervals."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from idealobserver.behaviour.coding import is_label
from idealobserver.behaviour.ideal import KNOWN, UNINFORMATIVE, IdealWeights, ideal_weights, positive_state
from idealobserver.behaviour.weight_tables import UsedWeights
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import OK, NotMeasurableError, NotMeasurableWarning, listing
from idealobserver.core.grouping import Findings
from idealobserver.core.labels import encode
from idealobserver.core.seeds import child_seed
from idealobserver.core.trials import Trials
from idealobserver.stats.alignment import noise_cosine
from idealobserver.stats.information import table_information
from idealobserver.stats.intervals import Estimate
from idealobserver.stats.posterior import Posterior
from idealobserver.stats.resampling import resampled_sums

_IDEAL_COLUMNS = ["ideal_relative", "ideal_relative_low", "ideal_relative_high"]
_FEWEST_TRIALS = 20
_FEWEST_ERRORS = 10
_REVERSED = (
    "reversed responses: the observer is reliably worse than chance. Check which response is correct "
    "for which state (`--map`)"
)


class _Measure(NamedTuple):
    efficiency: Estimate
    reference: str
    observer: float = np.nan
    ideal: float = np.nan


def measure_efficiency(
    trials: Trials,
    labels: tuple[object, object],
    used: UsedWeights | None,
    posterior: Posterior | None,
    seed: int,
) -> tuple[Findings, dict[str, Any]]:
    """One group's ``efficiency`` table, and the ideal's columns for its ``weights`` table."""
    task = _Efficiencies(trials, labels, used, posterior, seed)
    measures = {"d_prime": task.d_prime, "weights": task.weights, "information": task.information}
    rows = [{"measure": name, **_row(measure)} for name, measure in measures.items()]
    failures: dict[str, list[str]] = {}
    for row in rows:
        if row["status"] != OK:
            failures.setdefault(row["status"], []).append(row["measure"])
    doubts = [
        NotMeasurableWarning(f"Efficiency ({listing(names)}) could not be measured: {status}.")
        for status, names in failures.items()
    ]
    try:
        relative, source = task.ideal.relative(), task.ideal.source
    except NotMeasurableError as error:
        relative, source = np.full((3, len(trials.names)), np.nan), f"none ({error})"
    ideal = {**dict(zip(_IDEAL_COLUMNS, relative, strict=True)), "ideal_source": source}
    return Findings({"efficiency": pd.DataFrame(rows)}, list(doubts)), ideal


def _row(measure: Callable[[], _Measure]) -> dict[str, Any]:
    try:
        found, status = measure(), OK
    except NotMeasurableError as error:
        found, status = _Measure(Estimate(np.nan, np.nan, np.nan), ""), str(error)
    numbers = dict(zip(["efficiency", "low", "high"], found.efficiency, strict=True))
    return numbers | {
        "observer": found.observer,
        "ideal": found.ideal,
        "reference": found.reference,
        "status": status,
    }


class _Efficiencies:
    def __init__(
        self,
        trials: Trials,
        labels: tuple[object, object],
        used: UsedWeights | None,
        posterior: Posterior | None,
        seed: int,
    ) -> None:
        assert trials.response is not None
        self.trials, self.labels, self.used, self.seed = trials, labels, used, seed
        self.chose_positive, self._posterior = is_label(trials.response, labels[1]), posterior

    @cached_property
    def ideal(self) -> IdealWeights:
        self._check_size()
        return ideal_weights(self.trials, self.labels)

    @property
    def posterior(self) -> Posterior:
        self._check_size()
        if self._posterior is None:
            raise NotMeasurableError("too many states and features: their posterior was not fitted")
        return self._posterior

    def d_prime(self) -> _Measure:
        """(d′/d′ideal)², with both d′ taken from hits and false alarms on the same trials."""
        self._check_size()
        state = positive_state(self.trials, self.labels)
        if not _has_errors(self.chose_positive, state, least=2):
            raise NotMeasurableError(
                "d′ is unbounded: in one state the observer always gave the same response"
            )
        if self.trials.ideal is not None:
            answers = self.trials.ideal.respond(self.trials, seed=child_seed(self.seed, "ideal"))
            decisions, reference = is_label(np.asarray(answers), self.labels[1])[None], KNOWN
        else:
            # Scored on its own trials the rule looks too good, and held out too poor, by the same amount.
            code = self.posterior.classes[state.argmax()]
            ratios = (
                np.array([self.posterior.inside, self.posterior.held_out])
                - self.posterior.log_priors[:, None]
            )
            decisions, reference = ratios[:, code] > ratios[:, 1 - code], "the best linear rule for the state"

        if all(_has_errors(decision, state, least=_FEWEST_ERRORS) for decision in decisions):
            variable, sensitivity = decisions.mean(axis=0), _rate_d_prime
        else:
            self._check_gaussian(state)
            variable, sensitivity = self._ideal_variable, _moment_d_prime
            reference = f"{self.ideal.source}, taken to be Gaussian because it hardly errs"
        powers = [np.ones(len(state)), self.chose_positive, variable, variable**2]
        sums = self._sums(np.column_stack([member * power for power in powers for member in (~state, state)]))
        sizes, responses, first, second = sums.reshape(len(sums), 4, 2).transpose(1, 0, 2)
        observer, ideal = _rate_d_prime(sizes, responses, responses), sensitivity(sizes, first, second)
        if sensitivity is _moment_d_prime and self.ideal.known is None:
            ideal *= self.ideal.task.distance / ideal[0]
        return _Measure(_squared(_ratio(observer, ideal)), reference, observer[0], ideal[0])

    def weights(self) -> _Measure:
        """The squared cosine between used and ideal weights, in the metric of the stimulus noise."""
        ideal, used = self.ideal, self.used
        if used is None:
            raise NotMeasurableError("no weights: the observer's could not be measured")
        state = positive_state(self.trials, self.labels)
        if self._ideal_variable[state].min() > self._ideal_variable[~state].max():
            self._check_gaussian(state)
        if ideal.kept.sum() < 2:
            raise NotMeasurableError("one feature only: weights have a direction only with two or more")
        if used.p > 0.05:
            raise NotMeasurableError("no feature was reliably used, so the weights have no direction")
        covariance = used.covariance[ideal.kept][:, ideal.kept]
        cosine = noise_cosine(
            used.direction[ideal.kept], covariance, ideal.task, known=ideal.known, seed=self.seed
        )
        return _Measure(_squared(cosine), ideal.source)

    def information(self) -> _Measure:
        """MI(state; response) / MI(state; features)."""
        gains, states = self.posterior.gains, self.posterior.classes
        cells = 2 * states + self.chose_positive
        sums = self._sums(np.column_stack([gains, cells[:, None] == np.arange(2 * states.max() + 2)]))
        counts = sums[:, 1:].reshape(len(sums), -1, 2)
        observer, offered = table_information(counts), sums[:, 0] / counts.sum(axis=(1, 2))
        efficiency = Estimate(*(max(value, 0.0) for value in _ratio(observer, offered)))
        return _Measure(efficiency, "held-out posteriors of the state", max(observer[0], 0), offered[0])

    @cached_property
    def _ideal_variable(self) -> Floats:
        variable: Floats = self.trials.evidence @ (
            np.eye(len(self.ideal.kept))[:, self.ideal.kept] @ self.ideal.weights
        )
        return variable - float(variable.mean())

    def _check_gaussian(self, state: Bools) -> None:
        """An ideal that hardly errs can be measured only if Gaussian tails can stand in for its errors."""
        variable = self._ideal_variable
        residuals = variable - np.where(state, variable[state].mean(), variable[~state].mean())
        if not self.ideal.task.noiseless and len(state) >= 100:
            scores = residuals / residuals.std()
            jarque_bera = len(state) * (np.mean(scores**3) ** 2 / 6 + (np.mean(scores**4) - 3) ** 2 / 24)
            if chdtrc(2, jarque_bera) > 0.001:
                return
        raise NotMeasurableError(
            "the features decide the state on all or nearly all trials, so the ideal's d′ is unbounded"
        )

    def _sums(self, terms: Floats) -> Floats:
        """The terms' sums over trials in the first row, and over bootstrap resamples in the others."""
        return np.vstack([terms.sum(axis=0), resampled_sums(terms, self.trials.group_codes, seed=self.seed)])

    def _check_size(self) -> None:
        assert self.trials.state is not None
        if len(self.trials) < _FEWEST_TRIALS:
            raise NotMeasurableError(f"too few trials: {len(self.trials)}, and {_FEWEST_TRIALS} are needed")
        if len(encode(self.trials.state)[1]) < 2:
            raise NotMeasurableError("one state only: it is the same on every trial")


def _has_errors(decisions: Bools, state: Bools, *, least: int) -> bool:
    """Whether both answers occur in both states, and each diagonal of that table holds enough trials."""
    table = np.bincount(2 * state + decisions, minlength=4)
    return bool(table.min() > 0 and min(table[1] + table[2], table[0] + table[3]) >= least)


def _rate_d_prime(sizes: Floats, sums: Floats, squares: Floats) -> Floats:
    """d′ from each state's sum of positive decisions. It has no use for their squares."""
    rates = ndtri((sums + 0.5) / (sizes + 1))
    return rates[:, 1] - rates[:, 0]


def _moment_d_prime(sizes: Floats, sums: Floats, squares: Floats) -> Floats:
    means = sums / np.maximum(sizes, 1)
    spread = np.sqrt((squares - sums * means).sum(axis=1) / (sizes.sum(axis=1) - 2))
    d_prime: Floats = (means[:, 1] - means[:, 0]) / spread
    return d_prime


def _ratio(observer: Floats, ideal: Floats) -> Estimate:
    """The ratio in the first row, with the percentile interval of the others."""
    if np.quantile(ideal[1:], 0.025) <= 0 or ideal[0] <= 0:
        raise NotMeasurableError(UNINFORMATIVE)
    ratios = observer / np.maximum(ideal, 1e-12)
    low, high = np.quantile(ratios[1:], [0.025, 0.975])
    return Estimate(float(ratios[0]), float(min(low, ratios[0])), float(max(high, ratios[0])))


def _squared(signed: Estimate) -> Estimate:
    """Square a ratio that cannot truly be negative: below zero it is chance, or a fault in the coding."""
    if signed.high < 0:
        raise NotMeasurableError(_REVERSED)
    return Estimate(*(max(value, 0.0) ** 2 for value in signed))
