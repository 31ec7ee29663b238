"""The three efficiencies of two responses, and what those of the other types share with them."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from idealobserver.behaviour.credit.efficiency import d_prime
from idealobserver.behaviour.credit.efficiency.alignment import cosine_design_effect, noise_cosine
from idealobserver.behaviour.credit.efficiency.ideal import (
    IdealWeights,
    ideal_weights,
    known_name,
    positive_state,
    uninformative,
)
from idealobserver.behaviour.credit.efficiency.ratios import Linearised, Ratio, Resampler
from idealobserver.behaviour.credit.information import StateInformation
from idealobserver.behaviour.credit.ordering import stimulus_order
from idealobserver.behaviour.credit.posterior import Posterior
from idealobserver.behaviour.credit.weight_tests import UsedWeights
from idealobserver.behaviour.evidence import level_bins
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined, encode
from idealobserver.core.options import option
from idealobserver.core.seeds import child_seed
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.stats.decisions import decide
from idealobserver.stats.design import check_trial_count
from idealobserver.stats.information import table_information
from idealobserver.stats.intervals import Estimate

UNDEFINED = Reason("not defined", "only categories of response have a share of the information")
LINEAR_RULE = "the best linear rule for the state"
# With fewer errors than this, the ideal's hits and false alarms do not measure its d′.
FEWEST_ERRORS = 10
# An observer whose whole interval lies this far above the ideal shows that the ideal is none.
_PLAINLY_BETTER = 1.05
# So does one feature that says more than all together. But the two numbers come from different estimators,
# so only a wide margin counts: this factor, plus these nats per trial, plus these over all the stimuli.
_MARGIN_FACTOR = 1.25
_MARGIN_PER_TRIAL = 0.01
_MARGIN_IN_ALL = 8


class Measure(NamedTuple):
    """A row of the table ``efficiency``."""

    efficiency: Estimate
    design_effect: float
    reference: str
    observer: float = np.nan
    ideal: float = np.nan


class Efficiencies:
    """One group's efficiencies. Each raises `NotMeasurableError` where the trials do not determine it."""

    def __init__(
        self,
        trials: Trials,
        responses: ResponseType,
        labels: tuple[Any, ...],
        used: UsedWeights | Reason,
        offered: StateInformation | None,
        seed: int,
    ) -> None:
        self.trials = trials
        self.responses = responses
        self.labels = labels
        self.used = used
        self.offered = offered
        self.seed = seed
        self.order = stimulus_order(trials)
        self.n_stimuli = self.order.n_stimuli(len(trials))

    @cached_property
    def resampler(self) -> Resampler:
        """A resampler that compares trials within their state and level."""
        trials = self.responses.in_classes(self.trials)
        levels, binned = level_bins(trials.level)
        if binned is not None:  # a staircase's many levels were not set beforehand
            levels = None
        cells = combined(len(trials), trials.coded("state").codes, levels)
        return Resampler(self.order, trials.group_codes, 1.0 * cells, self.seed)

    @cached_property
    def state(self) -> Bools:
        """On which trials the positive response was right."""
        self.check_size()
        return positive_state(self.trials, self.labels)

    @cached_property
    def ideal(self) -> IdealWeights:
        """The ideal's weights."""
        posterior = None if self.offered is None else self.offered.posterior
        return ideal_weights(self.trials, self.state, self.labels[1], posterior, self.order)

    @property
    def has_levels(self) -> bool:
        """Whether the signal's level varies within either of two states."""
        return self.trials.level is not None and self.ideal.cells.max() > 1

    @property
    def posterior(self) -> Posterior:
        """The posterior of the state given the features."""
        self.check_size()
        if self.offered is None:
            raise NotMeasurableError("too many states and features", "their posterior was not fitted")
        together = self.offered.posterior.gains.mean()
        most = _MARGIN_FACTOR * together + _MARGIN_PER_TRIAL + _MARGIN_IN_ALL / self.n_stimuli
        if self.offered.best_alone > most:
            raise _no_linear_ideal("one feature alone")
        return self.offered.posterior

    def d_prime(self) -> Measure:
        """(d′/d′ideal)², with both d′ taken from the same trials in the same way where that is possible."""
        state = self.state
        responses = self.responses.values(self.trials)
        if not d_prime.has_errors(responses, state, least=2):
            raise NotMeasurableError(
                "d′ is unbounded", "in one state the observer always gave the same response"
            )
        decisions, reference = self._ideal_decisions()
        self.check_levels()
        if self.has_levels:
            return self.across_levels()
        if all(d_prime.has_errors(each, state, least=FEWEST_ERRORS) for each in decisions):
            ratio = d_prime.from_rates(responses, decisions.mean(axis=0), state, self.resampler)
        else:
            self.check_noisy(even_if_it_errs=True)
            ratio = d_prime.from_moments(responses, self.ideal.variable, state, self.resampler)
            if self.ideal.given is None:
                ratio = ratio._replace(ideal=ratio.ideal * self.ideal.task.distance / ratio.ideal[0])
            reference = f"{self.ideal.source}, taken to be Gaussian because it hardly errs"
        return self.squared_ratio(ratio, reference)

    def across_levels(self) -> Measure:
        """(d′/d′ideal)² from the slope of the responses on the ideal's mean at each level."""
        self.check_noisy()
        model_of = partial(self.responses.model, self.trials)
        ideal = self.ideal
        ratio = d_prime.across_levels(model_of, ideal.variable, self.state, ideal.cells, self.resampler)
        return self.squared_ratio(ratio, f"{ideal.source}, level by level")

    @staticmethod
    def squared_ratio(ratio: Ratio, reference: str) -> Measure:
        """The efficiency of two sensitivities."""
        efficiency = _squared(_interval(ratio))
        return Measure(efficiency, ratio.design_effect, reference, ratio.observer[0], ratio.ideal[0])

    def weights(self) -> Measure:
        """The squared cosine between used and ideal weights, in the metric of the stimulus noise."""
        ideal = self.ideal
        used = self.used
        if isinstance(used, Reason):
            raise NotMeasurableError(used.cause, used.detail)
        self.check_noisy()
        if ideal.kept.sum() < 2:
            raise NotMeasurableError("one feature only", "weights have a direction only with two or more")
        self.check_levels()
        direction = used.direction[ideal.kept]
        covariance = used.covariance[ideal.kept][:, ideal.kept]
        cosine = noise_cosine(direction, covariance, ideal.task, given=ideal.given, seed=self.seed)
        design_effect = cosine_design_effect(direction, covariance, used.design_effect, ideal.task)
        return Measure(_squared(cosine), design_effect, ideal.source)

    def information(self) -> Measure:
        """MI(state; response) / MI(state; features)."""
        gains = self.posterior.gains
        states = self.posterior.classes
        responses = self.responses.values(self.trials)

        def statistics(sums: Floats) -> tuple[Floats, Floats]:
            counts = sums[:, 1:].reshape(len(sums), -1, 2)  # (resample, state, response)
            return table_information(counts), sums[:, 0] / counts.sum(axis=(1, 2))

        if self.responses.name == "binary":
            cells = (2 * states + responses)[:, None] == np.arange(2 * states.max() + 2)
            ratio = self.resampler.ratio(np.column_stack([gains, cells]), statistics)
        else:  # resamples of a larger table would add its bias once more
            offered = Linearised(gains.mean(), gains / len(gains))
            ratio = self.resampler.of_estimates(_shared_information(states, responses), offered)
        efficiency = Estimate(*np.clip(_interval(ratio), 0, 1))
        reference = "held-out posteriors of the state"
        return Measure(efficiency, ratio.design_effect, reference, max(ratio.observer[0], 0), ratio.ideal[0])

    def _ideal_decisions(self) -> tuple[Bools, str]:
        """Rows of decisions whose mean is the ideal's, and what that ideal is."""
        if self.trials.ideal is not None:
            answers = self.trials.ideal.respond(self.trials, seed=child_seed(self.seed, "ideal"))
            return encode(answers).means(self.labels[1])[None], known_name(self.trials)
        return self.linear_decisions() == self.posterior.classes[self.state.argmax()], LINEAR_RULE

    def linear_decisions(self) -> Ints:
        """The best linear rule's decisions in two rows: with each trial in the fit, and held out.

        The first are as much too good as the second are too poor, so their mean is used.
        """
        posterior = self.posterior
        ratios = np.array([posterior.inside.T, posterior.held_out.T]) - posterior.log_priors
        return decide(ratios, seed=self.seed)

    def check_noisy(self, *, even_if_it_errs: bool = False) -> None:
        """An ideal that makes no errors can be measured only if Gaussian tails can stand in for them."""
        variable = self.ideal.variable
        faultless = variable[self.state].min() > variable[~self.state].max()
        needs_tails = faultless or even_if_it_errs
        if self.ideal.task.noiseless or (
            needs_tails and not d_prime.looks_gaussian(variable, self.ideal.cells, self.n_stimuli)
        ):
            raise decided_by_features()

    def check_levels(self) -> None:
        """Levels that count as noise would raise the efficiency, by an unknown amount."""
        try:
            mixes_levels = self.ideal.mixes_levels
        except NotMeasurableError:  # d′ can do without ideal weights
            return
        if mixes_levels:
            self.check_noisy()  # if the features decide the state, naming a level would not help
            raise NotMeasurableError(
                "mixed levels",
                f"the signal's strength seems to have varied between trials. Name its column with "
                f"{option('level')}, or give {option('level', 'none')} to count that variation as noise",
            )

    def check_one_level(self) -> None:
        """Refuse several levels, for a measure that has no form across them."""
        if self.trials.level is not None and len(self.trials.coded("level").labels) > 1:
            raise NotMeasurableError(
                "mixed levels",
                f"put the level in {option('by')}, or give {option('level', 'none')} to count its variation "
                "as noise",
            )

    def check_size(self, least_states: int = 2) -> None:
        """Refuse too few trials or states."""
        check_trial_count(len(self.trials))
        if len(self.trials.coded("state").labels) < least_states:
            raise NotMeasurableError("one state only", "it is the same on every trial")


def decided_by_features() -> NotMeasurableError:
    """The error for an ideal that hardly errs."""
    return NotMeasurableError(
        "the features decide the state on all or nearly all trials, so the ideal's d′ is unbounded"
    )


def _shared_information(states: Ints, responses: Ints) -> Linearised:
    """MI(state; response). A trial moves it by its cell's log ratio to independence."""
    counts = np.zeros((states.max() + 1, responses.max() + 1))
    np.add.at(counts, (states, responses), 1)
    expected = counts.sum(axis=1)[states] * counts.sum(axis=0)[responses] / len(states)
    influence = np.log(counts[states, responses] / expected) / len(states)
    return Linearised(float(table_information(counts)), influence)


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
    ratios = observer / np.maximum(ideal, 1e-12)  # the few draws below zero go to the far end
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
