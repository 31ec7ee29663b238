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
from idealobserver.dots.ideal import accuracy
from idealobserver.dots.ideal.distributions import Counts, mixture
from idealobserver.dots.ideal.matches import Knowledge, Matches, stimulus_of
from idealobserver.dots.ideal.pairings import MOST_PAIRED, pairing_log_ratios
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.trials import dot_trials
from idealobserver.stats.decisions import action_probabilities, decide

# Where no hypothesis explains the dots, all tie at this log ratio.
_IMPOSSIBLE = -1e12


@dataclass(frozen=True, kw_only=True)
class BayesObserver(Knowledge):
    """The observer who decides by the likelihood ratio Λ of coherent motion against none.

    It knows the stimulus's rules, and averages Λ over the coherences and displacements that a trial can
    have. It is ideal for noise dots that are placed anew, and refuses a stimulus for which it is not.

    Parameters
    ----------
    coherences, displacements, directions_deg : float or sequence, optional
        What it takes to be equally likely, in place of the stimulus's own values.
    tolerance : float
        Dots match within this radius, in degrees. The observer is then limited, and not ideal.
    approximate : bool
        Respond also to stimuli for which it is not ideal.
    prior, loss : array, optional
        As in `decide`.

    Examples
    --------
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
        priors = (
            (self.coherences, dots.coherence),
            (self.displacements, dots.displacement),
            (self.directions_deg, dots.direction_deg),
        )
        mistaken = any(own is not None and set(np.ravel(own)) != set(np.ravel(true)) for own, true in priors)
        return self._unmodelled(dots) or ("its priors are not the stimulus's own" if mistaken else None)

    def _unmodelled(self, dots: Display) -> str | None:
        tracks_leave = dots.n_steps > dots.interleave and dots.signal == "same" and not dots.field.wraps
        paired = (
            dots.n_dots <= MOST_PAIRED and dots.n_frames == 2 and dots.field.wraps and not dots.field.round
        )
        unpaired = dots.jitter > 0 and not paired
        faults = {
            "it reports no continuous direction": dots.task == "report",
            "its position tolerance is limited": self.tolerance > 0,
            f"it does not model `{dots.noise}` noise": dots.noise != "position",
            "it does not model lifetimes": dots.lifetime is not None,
            "it does not follow the same dots once they leave": tracks_leave,
            f"it pairs at most {MOST_PAIRED} jittered dots, over two frames of a wrapped square": unpaired,
        }
        return next((fault for fault, holds in faults.items() if holds), None)

    def log_ratios(self, trials: Trials) -> Floats:
        """The log of Λ for each direction: shape (n_trials, n_intervals, n_directions)."""
        matches = self._matches(stimulus_of(trials))
        dots, positions = matches.dots, dot_trials(trials).positions
        if self._unmodelled(dots) is None and dots.jitter:
            first, second = positions.reshape(-1, 2, dots.n_dots, 2).transpose(1, 0, 2, 3)
            each = np.stack(
                [pairing_log_ratios(first, second, step, dots) for step in matches.vectors.reshape(-1, 2)],
                axis=1,
            )
            each = each.reshape(*positions.shape[:2], *matches.vectors.shape[:2], 1, -1)
            logs = _averaged(matches, lambda n_signal: each[..., n_signal])
        elif _follows_tracks(matches):
            tracks = matches.count(trials, tracks=True)[0]
            lasts = np.arange(tracks.shape[-1])[-dots.interleave :]
            ends, places = tracks[..., lasts], lasts // dots.interleave + 1
            logs = _averaged(matches, lambda n_signal: matches.track_log_ratio(n_signal, ends, places))
        else:
            counts, inside = matches.count(trials)
            pairs, codes = np.unique(counts * (dots.n_dots + 1) + inside, return_inverse=True)
            distinct = np.divmod(pairs, dots.n_dots + 1)
            logs = _averaged(
                matches, lambda n_signal: matches.log_ratio(n_signal, *distinct), codes.reshape(counts.shape)
            )
        return _log_mean(logs)

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Give one response a trial, in the coding of the task's states."""
        logs, dots = self.log_ratios(trials), stimulus_of(trials)
        logs = logs[:, 0] if dots.task == "direction" else _log_mean(logs)
        if dots.task == "yes-no" and dots.noise != "position":  # then Λ = 1 does not divide the states
            logs = np.maximum(logs, -1e6) - _practised(replace(self, prior=None, loss=None), dots)
        return decide(_hypotheses(logs), prior=self.prior, loss=self.loss, seed=seed)

    def accuracy(self, dots: object) -> float | None:
        """The exact accuracy, where Λ depends on one count, or on those of two opposite directions."""
        if not isinstance(dots, Display) or not accuracy.is_plain(matches := self._matches(dots)):
            return None
        if dots.n_steps > 1 and (dots.interleave > 1 or dots.signal != "same"):
            return None
        if dots.task != "yes-no" and (self.prior is not None or self.loss is not None):
            return None
        if dots.task == "direction":
            return accuracy.opposite_directions(matches) if self.coherences is None else None
        n_steps, signal_dots = dots.n_steps, accuracy.true_signal_dots(dots)
        null = matches.tracks(0, n_steps)
        signal = mixture(
            (matches.tracks(n_signal, n_steps), chance) for n_signal, chance in signal_dots.items() if chance
        )
        counts = accuracy.both_supports(null, signal)
        logs = _averaged(
            matches, lambda n_signal: matches.track_log_ratio(n_signal, counts[:, None], n_steps)
        )
        if dots.task == "2afc":
            return accuracy.two_intervals(null.at(counts), signal.at(counts), logs)
        says = action_probabilities(_hypotheses(logs[:, None]), prior=self.prior, loss=self.loss)
        return accuracy.yes_no(null.at(counts), signal.at(counts), says[:, 1]) if says.shape[1] == 2 else None

    def _matches(self, dots: Display) -> Matches:
        matches = Matches(dots, self)
        if (fault := self._unmodelled(dots)) and not (self.approximate or self.tolerance):
            raise InputError(
                f"`BayesObserver` is not ideal for this stimulus: {fault}. To use it all the same, give it "
                "`approximate=True` or a `tolerance`."
            )
        return matches


@lru_cache(maxsize=256)
def _practised(observer: BayesObserver, dots: Display) -> float:
    return practised_criterion(
        dots, lambda trials: np.maximum(_log_mean(observer.log_ratios(trials))[:, 0], -1e6)
    )


def _follows_tracks(matches: Matches) -> bool:
    dots = matches.dots
    whole = dots.field.wraps and matches.survival == 1 and not matches.windowed
    return whole and dots.signal == "same" and dots.n_steps > dots.interleave


def _averaged(matches: Matches, log_ratio: Callable[[int], Floats], codes: Ints | None = None) -> Floats:
    """Average Λ over s at each coherence, multiply it over the last axis, and average over coherences.

    That axis is of steps, or of interleaved sets, which each draw their own s. ``codes`` spreads the
    distinct values that ``log_ratio`` gives.
    """

    def at(signal_dots: Counts) -> Floats:
        logs: Floats = reduce(
            np.logaddexp, (np.log(chance) + log_ratio(n) for n, chance in signal_dots.items())
        )
        product: Floats = (logs if codes is None else logs[codes]).sum(axis=-1)
        return product

    total: Floats = reduce(np.logaddexp, map(at, accuracy.signal_dots(matches.dots, matches.coherences)))
    total -= np.log(len(matches.coherences))
    return total


def _log_mean(logs: Floats) -> Floats:
    mean: Floats = logs[..., 0] if logs.shape[-1] == 1 else logsumexp(logs, axis=-1) - np.log(logs.shape[-1])
    return mean


def _hypotheses(logs: Floats) -> Floats:
    """Each state's log-likelihood. A single column is a yes/no task's, whose other state has no motion."""
    return np.maximum(
        np.column_stack([np.zeros(len(logs)), logs]) if logs.shape[1] == 1 else logs, _IMPOSSIBLE
    )
