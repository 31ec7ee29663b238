"""How much of what the task offered the observer used: three efficiencies, with intervals."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit import d_prime
from idealobserver.behaviour.credit.alignment import cosine_design_effect, noise_cosine
from idealobserver.behaviour.credit.ideal import (
    IdealWeights,
    ideal_weights,
    known_name,
    positive_state,
    uninformative,
)
from idealobserver.behaviour.credit.information import StateInformation
from idealobserver.behaviour.credit.ordering import stimulus_order
from idealobserver.behaviour.credit.posterior import Posterior
from idealobserver.behaviour.credit.ratios import Ratio, Resampler
from idealobserver.behaviour.credit.weight_tests import UsedWeights
from idealobserver.behaviour.evidence import level_bins
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.labels import combined, encode
from idealobserver.core.options import option
from idealobserver.core.seeds import child_seed
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.stats.decisions import decide
from idealobserver.stats.design import check_trial_count
from idealobserver.stats.information import table_information
from idealobserver.stats.intervals import UNKNOWN, Estimate

_IDEAL_COLUMNS = ["ideal_relative", "ideal_relative_low", "ideal_relative_high"]
# With fewer errors than this, the ideal's hits and false alarms do not measure its d′.
_FEWEST_ERRORS = 10
# An observer whose whole interval lies this far above the ideal shows that the ideal is none.
_PLAINLY_BETTER = 1.05


class _Measure(NamedTuple):
    efficiency: Estimate
    design_effect: float
    reference: str
    observer: float = np.nan
    ideal: float = np.nan


def measure_efficiency(
    trials: Trials,
    labels: tuple[object, object],
    used: UsedWeights | Reason,
    offered: StateInformation | None,
    seed: int,
) -> tuple[Findings, dict[str, Any]]:
    """One group's ``efficiency`` table, and the ideal's columns for its ``weights`` table.

    In place of the used weights, ``used`` may say why they have no direction.
    """
    task = _Efficiencies(trials, labels, used, offered, seed)
    measures = {"d_prime": task.d_prime, "weights": task.weights, "information": task.information}
    rows = [{"measure": name, **_row(measure)} for name, measure in measures.items()]
    warnings = []
    for status in dict.fromkeys(row["status"] for row in rows):
        names = listing(row["measure"] for row in rows if row["status"] == status)
        warnings += unmeasured(f"Efficiency ({names})", status)

    try:
        relative = task.ideal.relative()
        source = task.ideal.source
    except NotMeasurableError as error:
        relative = np.full((3, len(trials.names)), np.nan)
        source = f"none ({error})"
    ideal = {**dict(zip(_IDEAL_COLUMNS, relative, strict=True)), "ideal_source": source}
    return Findings({"efficiency": pd.DataFrame(rows)}, warnings), ideal


def _row(measure: Callable[[], _Measure]) -> dict[str, Any]:
    status: Status = OK
    try:
        found = measure()
    except NotMeasurableError as error:
        found = _Measure(UNKNOWN, np.nan, "")
        status = error.reason
    parts = found._asdict()
    return {**parts.pop("efficiency").row("efficiency"), **parts, "status": status}


class _Efficiencies:
    def __init__(
        self,
        trials: Trials,
        labels: tuple[object, object],
        used: UsedWeights | Reason,
        offered: StateInformation | None,
        seed: int,
    ) -> None:
        self.trials = trials
        self.labels = labels
        self.used = used
        self.offered = offered
        self.seed = seed
        self.chose_positive = trials.coded("response").means(labels[1])
        self.order = stimulus_order(trials)
        self.n_stimuli = self.order.n_stimuli(len(trials))

    @cached_property
    def resampler(self) -> Resampler:
        trials = self.trials
        levels, as_many = level_bins(trials.level)  # a staircase's many levels were not set beforehand
        cells = combined(len(trials), trials.coded("state").codes, levels if as_many is None else None)
        return Resampler(self.order, trials.group_codes, 1.0 * cells, self.seed)

    @cached_property
    def state(self) -> Bools:
        self._check_size()
        return positive_state(self.trials, self.labels)

    @cached_property
    def ideal(self) -> IdealWeights:
        posterior = None if self.offered is None else self.offered.posterior
        return ideal_weights(self.trials, self.state, self.labels[1], posterior, self.order)

    @property
    def posterior(self) -> Posterior:
        self._check_size()
        if self.offered is None:
            raise NotMeasurableError("too many states and features", "their posterior was not fitted")
        # The two come from different estimators, so only a wide margin, and more on few trials, counts.
        together = self.offered.posterior.gains.mean()
        if self.offered.best_alone > 1.25 * together + 0.01 + 8 / self.n_stimuli:
            raise _no_linear_ideal("one feature alone")
        return self.offered.posterior

    def d_prime(self) -> _Measure:
        """(d′/d′ideal)², with both d′ taken from the same trials in the same way where that is possible."""
        state = self.state
        if not d_prime.has_errors(self.chose_positive, state, least=2):
            raise NotMeasurableError(
                "d′ is unbounded", "in one state the observer always gave the same response"
            )
        decisions, reference = self._ideal_decisions()
        responses = self.chose_positive
        self._check_levels()
        if self.trials.level is not None and self.ideal.cells.max() > 1:
            self._check_noisy()
            ratio = d_prime.across_levels(
                responses, self.ideal.variable, state, self.ideal.cells, self.resampler
            )
            reference = f"{self.ideal.source}, level by level"
        elif all(d_prime.has_errors(each, state, least=_FEWEST_ERRORS) for each in decisions):
            ratio = d_prime.from_rates(responses, decisions.mean(axis=0), state, self.resampler)
        else:
            self._check_noisy(even_if_it_errs=True)
            ratio = d_prime.from_moments(responses, self.ideal.variable, state, self.resampler)
            if self.ideal.given is None:
                ratio = ratio._replace(ideal=ratio.ideal * self.ideal.task.distance / ratio.ideal[0])
            reference = f"{self.ideal.source}, taken to be Gaussian because it hardly errs"
        efficiency = _squared(_interval(ratio))
        return _Measure(efficiency, ratio.design_effect, reference, ratio.observer[0], ratio.ideal[0])

    def weights(self) -> _Measure:
        """The squared cosine between used and ideal weights, in the metric of the stimulus noise."""
        ideal = self.ideal
        used = self.used
        if isinstance(used, Reason):
            raise NotMeasurableError(used.cause, used.detail)
        self._check_noisy()
        if ideal.kept.sum() < 2:
            raise NotMeasurableError("one feature only", "weights have a direction only with two or more")
        self._check_levels()
        direction = used.direction[ideal.kept]
        covariance = used.covariance[ideal.kept][:, ideal.kept]
        cosine = noise_cosine(direction, covariance, ideal.task, given=ideal.given, seed=self.seed)
        design_effect = cosine_design_effect(direction, covariance, used.design_effect, ideal.task)
        return _Measure(_squared(cosine), design_effect, ideal.source)

    def information(self) -> _Measure:
        """MI(state; response) / MI(state; features)."""
        gains = self.posterior.gains
        states = self.posterior.classes
        cells = (2 * states + self.chose_positive)[:, None] == np.arange(2 * states.max() + 2)

        def statistics(sums: Floats) -> tuple[Floats, Floats]:
            counts = sums[:, 1:].reshape(len(sums), -1, 2)  # (resample, state, response)
            return table_information(counts), sums[:, 0] / counts.sum(axis=(1, 2))

        ratio = self.resampler.ratio(np.column_stack([gains, cells]), statistics)
        efficiency = Estimate(*np.clip(_interval(ratio), 0, 1))
        reference = "held-out posteriors of the state"
        return _Measure(efficiency, ratio.design_effect, reference, max(ratio.observer[0], 0), ratio.ideal[0])

    def _ideal_decisions(self) -> tuple[Bools, str]:
        """Rows of decisions whose mean is the ideal's, and what that ideal is."""
        if self.trials.ideal is not None:
            answers = self.trials.ideal.respond(self.trials, seed=child_seed(self.seed, "ideal"))
            return encode(answers).means(self.labels[1])[None], known_name(self.trials)
        # Scored on its own trials the rule looks too good, and held out too poor, by the same amount.
        posterior = self.posterior
        ratios = np.array([posterior.inside.T, posterior.held_out.T]) - posterior.log_priors
        chosen = decide(ratios, seed=self.seed) == posterior.classes[self.state.argmax()]
        return chosen, "the best linear rule for the state"

    def _check_noisy(self, *, even_if_it_errs: bool = False) -> None:
        """An ideal that makes no errors can be measured only if Gaussian tails can stand in for them."""
        variable = self.ideal.variable
        faultless = variable[self.state].min() > variable[~self.state].max()
        needs_tails = faultless or even_if_it_errs
        if self.ideal.task.noiseless or (
            needs_tails and not d_prime.looks_gaussian(variable, self.ideal.cells, self.n_stimuli)
        ):
            raise NotMeasurableError(
                "the features decide the state on all or nearly all trials, so the ideal's d′ is unbounded"
            )

    def _check_levels(self) -> None:
        """Levels that count as noise would raise the efficiency, by an unknown amount."""
        try:
            mixes_levels = self.ideal.mixes_levels
        except NotMeasurableError:  # d′ can do without ideal weights
            return
        if mixes_levels:
            self._check_noisy()  # if the features decide the state, naming a level would not help
            raise NotMeasurableError(
                "mixed levels",
                f"the signal's strength seems to have varied between trials. Name its column with "
                f"{option('level')}, or give {option('level', 'none')} to count that variation as noise",
            )

    def _check_size(self) -> None:
        check_trial_count(len(self.trials))
        if len(self.trials.coded("state").labels) < 2:
            raise NotMeasurableError("one state only", "it is the same on every trial")


def _no_linear_ideal(better: str) -> NotMeasurableError:
    return NotMeasurableError(
        "no linear ideal",
        f"{better} says more about the state than any weighted sum of the features does. Add the features "
        "that are missing, such as squares, and check for wild values",
    )


def _interval(ratio: Ratio) -> Estimate:
    """The ratio of the estimates, with the stretched percentile interval of their draws."""
    observer, ideal, _, stretch = ratio
    if np.quantile(ideal[1:], 0.025) <= 0 or ideal[0] <= 0:
        raise uninformative()
    ratios = observer / np.maximum(ideal, 1e-12)
    low, high = ratios[0] + stretch * (np.quantile(ratios[1:], [0.025, 0.975]) - ratios[0])
    if low > _PLAINLY_BETTER:
        raise _no_linear_ideal("the response")
    return Estimate(float(ratios[0]), float(min(low, ratios[0])), float(max(high, ratios[0])))


def _squared(signed: Estimate) -> Estimate:
    """Square a ratio that cannot truly be negative: below zero it is chance, or a fault in the coding."""
    if signed.high < 0:
        raise NotMeasurableError(
            "reversed responses",
            "the observer is reliably worse than chance. Check which response is correct for which state "
            f"({option('state_map')})",
        )
    return Estimate(*(max(value, 0.0) ** 2 for value in signed))
