"""Lu and Yuille's Bayesian ideal observer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.accuracy import StateCounts, opposite_directions, signal_dots, true_signal_dots
from idealobserver.dots.ideal.distributions import Counts, mixture
from idealobserver.dots.ideal.knowledge import Knowledge, first_fault, stimulus_of
from idealobserver.dots.ideal.matches import Matches
from idealobserver.dots.ideal.pairings import MOST_PAIRED, pairing_log_ratios
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.trials import dot_trials
from idealobserver.stats.decisions import action_probabilities, decide

# Where no hypothesis explains the dots, all tie at this log ratio.
_IMPOSSIBLE = -1e12
# A practised criterion lies midway between two log ratios, so none of them may be −inf.
_LEAST_PRACTISED = -1e6


@dataclass(frozen=True, kw_only=True)
class BayesObserver(Knowledge):
    """The ideal observer of random dots, who decides by the likelihood ratio Λ of coherent motion to none.

    It knows the stimulus's rules, and averages Λ over the coherences and displacements that a trial can
    have. It is ideal for noise dots that are placed anew, and refuses a stimulus for which it is not.

    For one step it is Lu and Yuille's Λ = (Q)ₛ(ψ)ₛ/((N)ₛ)², with ψ matches among N dots, of which s carry
    the signal, on Q positions. (x)ₛ is the falling factorial.

    Parameters
    ----------
    coherences, displacements, directions_deg : float or sequence, optional
        The values that it assumes to be equally likely, if it is not to know the stimulus's own. Coherences
        are proportions, and the others are in degrees.
    tolerance : float
        Dots match within this radius, in degrees. The observer is then limited, and not ideal.
    approximate : bool
        Respond also to stimuli for which it is not ideal.
    prior, loss : array, optional
        As in `decide`.

    See Also
    --------
    MatchCounter : A simpler observer, who only counts matches.
    threshold : Its coherence threshold.

    References
    ----------
    - Lu and Yuille (2005).
    - Lu, *Motion perception under uncertainty*, the slides on the Bayesian ideal observer.

    Examples
    --------
    With one signal dot among three, on nine positions, it is right on 13 of 21 trials:

    >>> from idealobserver.dots import RandomDots
    >>> tiny = RandomDots(3, 1 / 3, positions=9, task="yes-no")
    >>> round(BayesObserver().accuracy(tiny) * 21, 9)
    13.0
    """

    approximate: bool = False
    prior: ArrayLike | None = None
    loss: ArrayLike | None = None

    def why_not_ideal(self, dots: Display) -> str | None:
        """What keeps this observer from being ideal for a stimulus, if anything does."""
        return self._unmodelled(dots) or self._wrong_priors(dots)

    def _unmodelled(self, dots: Display) -> str | None:
        field = dots.field
        tracks_leave = dots.carries_signal_on and not field.wraps
        can_pair = dots.n_dots <= MOST_PAIRED and dots.n_frames == 2 and field.wraps and not field.round
        unpaired = dots.jitter > 0 and not can_pair
        faults = {
            "it reports no continuous direction": dots.task == "report",
            f"it does not model {dots.varying_signal}": dots.varying_signal is not None,
            "its position tolerance is limited": self.tolerance > 0,
            f"it does not model `{dots.noise}` noise": dots.noise != "position",
            "it does not model lifetimes": dots.lifetime is not None,
            "it does not follow the same dots once they leave": tracks_leave,
            f"it pairs at most {MOST_PAIRED} jittered dots, over two frames of a wrapped square": unpaired,
        }
        return first_fault(faults)

    def _wrong_priors(self, dots: Display) -> str | None:
        for assumed, true in (
            (self.coherences, dots.coherence),
            (self.displacements, dots.displacement),
            (self.directions_deg, dots.direction_deg),
        ):
            if assumed is not None and set(np.ravel(assumed)) != set(np.ravel(true)):
                return "its priors are not the stimulus's own"
        if self.prior is not None or self.loss is not None:
            return "its prior or loss may favour one response"
        return None

    def log_ratios(self, trials: Trials) -> Floats:
        """The log of Λ for each direction: shape (n_trials, n_intervals, n_directions)."""
        dots = stimulus_of(trials)
        matches = self._matches(dots)
        # Each gives (trial, interval, direction, length).
        if dots.jitter and self._unmodelled(dots) is None:
            logs = _from_pairings(matches, trials)
        elif dots.carries_signal_on and dots.field.wraps and matches.survival == 1 and not matches.windowed:
            logs = _from_tracks(matches, trials)
        else:
            logs = _from_steps(matches, trials)
        return _log_mean(logs)

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Give one response per trial, in the coding of the task's states."""
        dots = stimulus_of(trials)
        by_direction = self.log_ratios(trials)
        logs = by_direction[:, 0] if dots.task == "direction" else _log_mean(by_direction)
        # Where a movie without signal is not as the observer models it, Λ = 1 does not divide the states.
        if dots.task == "yes-no" and (dots.noise != "position" or dots.varying_signal):
            unbiased = replace(self, prior=None, loss=None)
            logs = np.maximum(logs, _LEAST_PRACTISED) - _practised(unbiased, dots)
        return decide(_log_likelihoods(logs), prior=self.prior, loss=self.loss, seed=seed)

    def accuracy(self, dots: object) -> float | None:
        """The exact accuracy, where Λ depends on one count, or on those of two opposite directions."""
        if not isinstance(dots, Display):
            return None
        matches = self._matches(dots)
        has_one_count = dots.n_steps == 1 or (dots.interleave == 1 and dots.signal == "same")
        is_biased = self.prior is not None or self.loss is not None
        if not matches.exact or not has_one_count or (is_biased and dots.task != "yes-no"):
            return None
        if dots.task == "direction":
            return opposite_directions(dots) if self.coherences is None else None

        with_signal = mixture(
            (matches.tracks(n_signal, dots.n_steps), chance)
            for n_signal, chance in true_signal_dots(dots).items()
            if chance
        )
        tracks = StateCounts(matches.tracks(0, dots.n_steps), with_signal)
        counts = tracks.counts[:, None]
        logs = _averaged(matches, lambda n_signal: matches.track_log_ratio(n_signal, counts, dots.n_steps))
        if dots.task == "2afc":
            return tracks.two_interval_accuracy(logs)
        says = action_probabilities(_log_likelihoods(logs[:, None]), prior=self.prior, loss=self.loss)
        if says.shape[1] != 2:  # the loss has actions other than yes and no
            return None
        return tracks.yes_no_accuracy(says[:, 1])

    def _matches(self, dots: Display) -> Matches:
        matches = Matches(dots, self)
        fault = self._unmodelled(dots)
        if fault and not (self.approximate or self.tolerance):
            raise InputError(
                f"`BayesObserver` is not ideal for this stimulus: {fault}. To use it all the same, give it "
                "`approximate=True` or a `tolerance`."
            )
        return matches


@lru_cache(maxsize=256)
def _practised(observer: BayesObserver, dots: Display) -> float:
    def evidence_of(trials: Trials) -> Floats:
        return np.maximum(_log_mean(observer.log_ratios(trials))[:, 0], _LEAST_PRACTISED)

    return practised_criterion(dots, evidence_of)


def _from_pairings(matches: Matches, trials: Trials) -> Floats:
    """The log of Λ for jittered dots, which never match exactly."""
    dots = matches.dots
    positions = dot_trials(trials).positions
    first, second = positions.reshape(-1, 2, dots.n_dots, 2).swapaxes(0, 1)
    by_step = [pairing_log_ratios(first, second, step, dots) for step in matches.vectors.reshape(-1, 2)]
    # (trial, interval, direction, length, the one pair of frames, s)
    logs = np.stack(by_step, axis=1).reshape(*positions.shape[:2], *matches.vectors.shape[:2], 1, -1)
    return _averaged(matches, lambda n_signal: logs[..., n_signal])


def _from_tracks(matches: Matches, trials: Trials) -> Floats:
    """The log of Λ from the tracks that are unbroken at the last step of each interleaved set."""
    n_sets = matches.dots.interleave
    tracks, _ = matches.count(trials, tracks=True)
    last_steps = np.arange(matches.dots.n_steps)[-n_sets:]
    complete = tracks[..., last_steps]
    steps_taken = last_steps // n_sets + 1
    return _averaged(matches, lambda n_signal: matches.track_log_ratio(n_signal, complete, steps_taken))


def _from_steps(matches: Matches, trials: Trials) -> Floats:
    """The log of Λ with each step taken as independent evidence."""
    counts, inside = matches.count(trials)
    # Few combinations of the two numbers occur, so Λ is worked out once for each.
    base = matches.n_dots + 1
    combinations, codes = np.unique(counts * base + inside, return_inverse=True)
    distinct_counts, distinct_inside = np.divmod(combinations, base)
    return _averaged(
        matches,
        lambda n_signal: matches.log_ratio(n_signal, distinct_counts, distinct_inside),
        codes.reshape(counts.shape),
    )


def _averaged(matches: Matches, log_ratio: Callable[[int], Floats], codes: Ints | None = None) -> Floats:
    """Average Λ over s at each coherence, multiply it over the last axis, and average over coherences.

    That axis is of steps, or of interleaved sets, which each draw their own s. With ``codes``,
    ``log_ratio`` gives only the distinct values, which they index.
    """

    def at_one_coherence(numbers_of_signal_dots: Counts) -> Floats:
        terms = (np.log(chance) + log_ratio(n_signal) for n_signal, chance in numbers_of_signal_dots.items())
        logs: Floats = reduce(np.logaddexp, terms)
        if codes is not None:
            logs = logs[codes]
        product: Floats = logs.sum(axis=-1)
        return product

    by_coherence = map(at_one_coherence, signal_dots(matches.n_dots, matches.coherences))
    total: Floats = reduce(np.logaddexp, by_coherence)
    total -= np.log(len(matches.coherences))
    return total


def _log_mean(logs: Floats) -> Floats:
    """The log of the mean of Λ over the last axis."""
    if logs.shape[-1] == 1:
        return logs[..., 0]
    mean: Floats = logsumexp(logs, axis=-1) - np.log(logs.shape[-1])
    return mean


def _log_likelihoods(logs: Floats) -> Floats:
    """Each state's log-likelihood. A single column is a yes/no task's, whose other state has no motion."""
    if logs.shape[1] == 1:
        logs = np.column_stack([np.zeros(len(logs)), logs])
    return np.maximum(logs, _IMPOSSIBLE)
