"""Barlow and Tripathy's match counter."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import InputError
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal import accuracy
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.ideal.distributions import Counts, mixture
from idealobserver.dots.ideal.matches import Knowledge, Matches, stimulus_of
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.stimulus.display import Display, finite_numbers
from idealobserver.stats.decisions import decide


@dataclass(frozen=True, kw_only=True)
class MatchCounter(Knowledge):
    """The observer who counts the dots that have a partner one displacement on, and decides by that count.

    Counts are summed over frames. Of several displacements it takes the largest count. It responds to any
    stimulus, and `why_not_ideal` says where that falls short.

    Parameters
    ----------
    coherences, displacements, directions_deg, tolerance
        As for `BayesObserver`. Coherences matter only for the criterion of a yes/no task.
    as_printed : bool
        Follow the slides, which take counts to be Gaussian with the binomial's null variance. `d_prime` and
        `accuracy` are then that approximation, and a yes/no criterion lies midway between its means.

    Examples
    --------
    >>> from idealobserver.dots import RandomDots
    >>> dots = RandomDots(100, 0.01, positions=10_000)
    >>> [round(MatchCounter(as_printed=printed).d_prime(dots), 4) for printed in (False, True)]
    [0.99, 0.995]
    """

    as_printed: bool = False

    def why_not_ideal(self, dots: Display) -> str | None:
        """What keeps this observer from being ideal for a stimulus, if anything does."""
        vectors = Matches(dots, self).vectors
        rivals = vectors[0] if dots.task == "direction" else vectors
        faults = {
            "its position tolerance is limited": self.tolerance > 0,
            "it takes counts to be Gaussian, as the slides do": self.as_printed,
            "it does not weigh jittered matches": dots.jitter > 0,
            "it ignores the dots that leave the aperture": not dots.field.wraps,
            "it sums counts over frames": dots.n_steps > 1,
            "it takes the largest count of several displacements": rivals.size > 2,
        }
        bayes = BayesObserver(
            coherences=self.coherences if dots.task == "yes-no" else None,
            displacements=self.displacements,
            directions_deg=self.directions_deg,
        )
        return next((fault for fault, holds in faults.items() if holds), bayes.why_not_ideal(dots))

    def counts(self, trials: Trials) -> Ints:
        """The matches in each direction: shape (n_trials, n_intervals, n_directions)."""
        counts: Ints = Matches(stimulus_of(trials), self).count(trials)[0].sum(axis=-1).max(axis=-1)
        return counts

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Give one response a trial, in the coding of the task's states."""
        counts, dots = self.counts(trials), stimulus_of(trials)
        counts = counts[:, 0] if dots.task == "direction" else counts.max(axis=-1)
        if dots.task == "yes-no":
            counts = np.column_stack([np.full(len(counts), self._criterion(Matches(dots, self))), counts])
        return decide(counts, seed=seed)

    def d_prime(self, dots: Display) -> float:
        """The rise in one step's count, in its standard deviations without a signal.

        That is C(Q − N)√(Q − 1)/(Q − CN), or as printed C√(Q − N). With a tolerance it is about C√(A/a − 1),
        for the areas of the aperture and the window.
        """
        matches, coherence = Matches(dots, self), float(finite_numbers(dots.coherence, "coherence").mean())
        lost = matches.survival < 1 and not matches.windowed
        if lost or not matches.modelled or not matches.on_target:
            raise InputError(
                "d′ has a formula only for wrapped `position` noise without lifetimes, and one known "
                "displacement. Measure it from `counts` instead."
            )
        total, n_dots = matches.n_positions, dots.n_dots
        if matches.windowed:
            return float(coherence * matches.survival * np.sqrt(total - 1))
        if self.as_printed:
            return float(coherence * np.sqrt(total - n_dots))
        return float(
            coherence * (total - n_dots) * np.sqrt(total - 1) / max(total - coherence * n_dots, 1e-9)
        )

    def accuracy(self, dots: object) -> float | None:
        """The exact accuracy where the counts' distribution is known, or else as printed."""
        if not isinstance(dots, Display):
            return None
        matches = Matches(dots, self)
        if self.as_printed:
            if not (
                accuracy.is_plain(matches)
                and dots.positions
                and dots.n_frames == 2
                and np.ndim(dots.coherence) == 0
            ):
                raise InputError(
                    "The printed formula covers two frames on a wrapped lattice, with one coherence and "
                    "displacement and no tolerance. Leave out `as_printed`."
                )
            return float(ndtr(self.d_prime(dots) / (2 if dots.task == "yes-no" else np.sqrt(2))))
        if not accuracy.is_plain(matches):
            return None
        if dots.task == "direction":
            return accuracy.opposite_directions(matches)
        null, signal = _totals(matches, dots.coherence)
        counts = accuracy.both_supports(null, signal)
        if dots.task == "2afc":
            return accuracy.two_intervals(null.at(counts), signal.at(counts), counts * 1.0)
        return accuracy.yes_no(null.at(counts), signal.at(counts), 1.0 * (counts > self._criterion(matches)))

    def _criterion(self, matches: Matches) -> float:
        """The count that best divides the states, with several displacements' counts taken as independent."""
        dots = matches.dots
        if self.as_printed:
            chance = dots.n_dots**2 / matches.n_positions
            middle = chance + matches.coherences.mean() * (dots.n_dots - chance) / 2
            return float(middle * dots.n_steps)
        if not matches.modelled:
            return _practised(self, dots)
        null, signal = _totals(matches, matches.coherences)
        counts = accuracy.both_supports(null, signal)
        below_null, below_signal = np.cumsum(null.at(counts)), np.cumsum(signal.at(counts))
        gain = below_null ** (matches.vectors.size // 2 - 1) * (below_null - below_signal)
        best = counts[gain >= gain.max() - 1e-12]
        return float((best[0] + best[-1]) // 2 + 0.5)


@lru_cache(maxsize=256)
def _practised(observer: MatchCounter, dots: Display) -> float:
    return practised_criterion(dots, lambda trials: observer.counts(trials).max(axis=(1, 2)) * 1.0)


def _totals(matches: Matches, coherences: ArrayLike) -> tuple[Counts, Counts]:
    """The distributions of the count summed over steps, without a signal and with one."""
    dots, n_steps = matches.dots, matches.dots.n_steps

    def repeated(step: Counts, times: int) -> Counts:
        return reduce(add, [step] * times)

    def total(each: Counts) -> Counts:
        if dots.signal == "different":
            return repeated(mixture((matches.step(n), chance) for n, chance in each.items()), n_steps)
        sets = [len(range(first, n_steps, dots.interleave)) for first in range(min(dots.interleave, n_steps))]
        return reduce(
            add,
            (
                mixture((repeated(matches.step(n), size), chance) for n, chance in each.items())
                for size in sets
            ),
        )

    signal = mixture((total(each), 1) for each in accuracy.signal_dots(dots, coherences))
    return repeated(matches.step(0), n_steps), signal
