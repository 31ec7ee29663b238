"""Barlow and Tripathy's match counter."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.accuracy import StateCounts, opposite_directions, signal_dots
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.ideal.distributions import Counts, mixture
from idealobserver.dots.ideal.knowledge import Knowledge, first_fault, stimulus_of
from idealobserver.dots.ideal.matches import Matches
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.stimulus.display import Display
from idealobserver.stats.decisions import decide

# Criteria whose gains differ by less than this differ only by rounding.
_TIED = 1e-12


@dataclass(frozen=True, kw_only=True)
class MatchCounter(Knowledge):
    """The observer who counts the dots that have a partner one displacement on, and decides by that count.

    Counts are summed over frames. Of several displacements it takes the largest count. It responds to any
    translation of one sheet, and `why_not_ideal` says where that falls short.

    Parameters
    ----------
    coherences, displacements, directions_deg, tolerance
        As for `BayesObserver`. Coherences matter only for the criterion of a yes/no task.
    as_printed : bool
        Follow Lu's slides, which take the count to be Gaussian, with the binomial variance that it has
        without a signal. `d_prime` and `accuracy` are then that approximation, and a yes/no criterion lies
        midway between its means.

    See Also
    --------
    BayesObserver : The ideal observer.

    References
    ----------
    - Barlow and Tripathy (1997).
    - Lu, *Motion perception under uncertainty*, the slides on the ideal observer by signal detection theory.

    Examples
    --------
    The exact d′ at 1% coherence, and the slides' approximation:

    >>> from idealobserver.dots import RandomDots
    >>> dots = RandomDots(100, 0.01, positions=10_000)
    >>> [round(MatchCounter(as_printed=printed).d_prime(dots), 4) for printed in (False, True)]
    [0.99, 0.995]
    """

    as_printed: bool = False

    def why_not_ideal(self, dots: Display) -> str | None:
        """What keeps this observer from being ideal for a stimulus, if anything does."""
        n_directions, n_lengths, _ = Matches(dots, self).vectors.shape
        n_counts_per_answer = n_lengths if dots.task == "direction" else n_directions * n_lengths
        faults = {
            "its position tolerance is limited": self.tolerance > 0,
            "it takes counts to be Gaussian, as the slides do": self.as_printed,
            "it does not weigh jittered matches": dots.jitter > 0,
            "it ignores the dots that leave the aperture": not dots.field.wraps,
            "it sums counts over frames": dots.n_steps > 1,
            "it takes the largest count of several displacements": n_counts_per_answer > 1,
        }
        # Without those faults it decides as this observer does.
        bayes = BayesObserver(
            coherences=self.coherences if dots.task == "yes-no" else None,
            displacements=self.displacements,
            directions_deg=self.directions_deg,
        )
        return first_fault(faults) or bayes.why_not_ideal(dots)

    def counts(self, trials: Trials) -> Ints:
        """The matches in each direction: shape (n_trials, n_intervals, n_directions)."""
        by_step, _ = Matches(stimulus_of(trials), self).count(trials)
        by_length = by_step.sum(axis=-1)
        counts: Ints = by_length.max(axis=-1)
        return counts

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Give one response per trial, in the coding of the task's states."""
        dots = stimulus_of(trials)
        counts = self.counts(trials)
        support = counts[:, 0] if dots.task == "direction" else counts.max(axis=-1)
        if dots.task == "yes-no":
            criterion = self._criterion(Matches(dots, self))
            support = np.column_stack([np.full(len(support), criterion), support])
        return decide(support, seed=seed)

    def d_prime(self, dots: Display) -> float:
        """The rise in one step's count, in its standard deviations without a signal.

        That is C(Q − N)√(Q − 1)/(Q − CN), or as printed C√(Q − N). With a tolerance it is about C√(A/a − 1),
        for the areas of the aperture and the window.
        """
        matches = Matches(dots, self)
        loses_signal_dots = matches.survival < 1 and not matches.windowed
        if loses_signal_dots or not matches.modelled or not matches.on_target:
            raise InputError(
                "d′ has a formula only for wrapped `position` noise without lifetimes, and one known, steady "
                "displacement. Measure it from `counts` instead."
            )
        coherence = float(dots.coherences.mean())
        n_positions = matches.n_positions
        if matches.windowed:
            return float(coherence * matches.survival * np.sqrt(n_positions - 1))
        n_empty = n_positions - dots.n_dots
        if self.as_printed:
            return float(coherence * np.sqrt(n_empty))
        n_free = max(n_positions - coherence * dots.n_dots, 1e-9)  # a lattice full of signal gives 0, not 0/0
        return float(coherence * n_empty * np.sqrt(n_positions - 1) / n_free)

    def accuracy(self, dots: object) -> float | None:
        """The exact accuracy where the counts' distribution is known, or else as printed."""
        if not isinstance(dots, Display):
            return None
        matches = Matches(dots, self)
        if self.as_printed:
            return self._printed_accuracy(matches)
        if not matches.exact:
            return None
        if dots.task == "direction":
            return opposite_directions(dots)
        totals = _totals(matches, dots.coherences)
        if dots.task == "2afc":
            return totals.two_interval_accuracy(totals.counts.astype(float))
        says_yes = totals.counts > self._criterion(matches)
        return totals.yes_no_accuracy(says_yes.astype(float))

    def _printed_accuracy(self, matches: Matches) -> float:
        dots = matches.dots
        if not (matches.exact and dots.positions and dots.n_frames == 2 and len(dots.coherences) == 1):
            raise InputError(
                "The printed formula covers two frames on a wrapped lattice, with one coherence and "
                f"displacement and no tolerance. Leave out {option('as_printed')}."
            )
        divisor = 2 if dots.task == "yes-no" else np.sqrt(2)
        return float(ndtr(self.d_prime(dots) / divisor))

    def _criterion(self, matches: Matches) -> float:
        """The count that best divides the states, with several displacements' counts taken as independent."""
        dots = matches.dots
        if self.as_printed:
            by_chance = dots.n_dots**2 / matches.n_positions
            rise = matches.coherences.mean() * (dots.n_dots - by_chance)
            return float((by_chance + rise / 2) * dots.n_steps)
        if not matches.modelled:
            return _practised(self, dots)
        totals = _totals(matches, matches.coherences)
        below_null = np.cumsum(totals.null)
        below_signal = np.cumsum(totals.signal)
        # Correct rejections less misses. A no also needs every wrong displacement's count to stay below.
        n_directions, n_lengths, _ = matches.vectors.shape
        gain = below_null ** (n_directions * n_lengths - 1) * (below_null - below_signal)
        best = totals.counts[gain >= gain.max() - _TIED]
        return float((best[0] + best[-1]) // 2 + 0.5)  # between two counts, so that none ties with it


@lru_cache(maxsize=256)
def _practised(observer: MatchCounter, dots: Display) -> float:
    return practised_criterion(dots, lambda trials: observer.counts(trials).max(axis=(1, 2)).astype(float))


def _totals(matches: Matches, coherences: Floats) -> StateCounts:
    """The distributions of the count summed over steps, without a signal and with one."""
    null = matches.step(0).repeated(matches.dots.n_steps)
    signal = mixture(
        (_total_with_signal(matches, each), 1) for each in signal_dots(matches.n_dots, coherences)
    )
    return StateCounts(null, signal)


def _total_with_signal(matches: Matches, numbers_of_signal_dots: Counts) -> Counts:
    """The distribution of the summed count at one coherence."""
    dots = matches.dots

    def with_one_draw(n_steps: int) -> Counts:
        """Over steps that all have the same number of signal dots."""
        return mixture(
            (matches.step(n_signal).repeated(n_steps), chance)
            for n_signal, chance in numbers_of_signal_dots.items()
        )

    if dots.signal == "different":  # each step draws its own number
        return with_one_draw(1).repeated(dots.n_steps)
    n_sets = min(dots.interleave, dots.n_steps)
    steps_per_set = [len(range(start, dots.n_steps, dots.interleave)) for start in range(n_sets)]
    return reduce(add, map(with_one_draw, steps_per_set))
