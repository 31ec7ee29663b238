"""The linear observer: weights, a bias, internal noise and lapses."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.special import ndtr

from idealobserver.behaviour.coding import in_order
from idealobserver.behaviour.evidence import centred_evidence
from idealobserver.behaviour.levels import with_level
from idealobserver.behaviour.observer_settings import observer_settings
from idealobserver.behaviour.responses import drawing
from idealobserver.behaviour.responses.angles import unit_vectors
from idealobserver.behaviour.responses.choosing import TypeName
from idealobserver.behaviour.terms import centred_states, level_shares
from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.labels import decode, encode, matches
from idealobserver.core.options import option
from idealobserver.core.result import Result
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.lapses import lapsing
from idealobserver.model.variances import TIED, CountVariance, Variance

# A trial whose linear variance would be negative has no noise. This gain makes its response all but certain.
_NOISELESS_GAIN = 1e6


@dataclass(frozen=True, eq=False)
class LinearObserver:
    """An observer who answers by a weighted sum plus noise.

    The observer multiplies each feature x by a weight w, adds a bias b and Gaussian noise, and gives the
    positive response if the total is above zero. On a share λ of trials the observer guesses instead. Below,
    Φ is the normal distribution function, and s scales the noise on each trial.

    With two responses, P(positive) = λ/2 + (1 − λ) Φ((b + w·x) / (noise · s)): Schrater's equations 15 to 17.

    Parameters
    ----------
    weights : array, shape (n_features,)
        w, per unit of each feature. With two intervals, x is their difference. For a choice among several,
        the shape is (n_features, n_classes), and the weights are in log odds.
    response_type : {"binary", "ordinal", "nominal", "continuous", "circular"}
        The kind of response: one of two, a rating, a choice among several, a measurement or an angle.
    criteria : sequence of float, optional
        For ratings: the rising values of b + w·x plus noise at which the next category begins.
    period : float, optional
        For angles: the response is b plus the direction of Σ wⱼ·exp(i·xⱼ), and ``noise`` its circular SD.
    bias : float
        b. For a choice among several, there may be one for each class.
    variance : {"constant", "count", "tied", "linear"}
        s² is 1; or n^δ for a trial of n samples; or exp(δ w·Z), where Z is the sum of both intervals'
        features less ``mean_total``; or 1 + δ w·Z, as in the paper.
    count_bias : float
        What each sample after the first adds to b.
    state_gain : float, or mapping of level to float
        What the state, as ±1, adds to b where the trials have one. Between levels it follows a straight line,
        and on trials without a level it is the mean.
    delta : float
        δ, which says how fast the noise grows under ``variance``.
    lapse : float
        λ, the share of trials on which the observer guesses.
    noise : float
        The internal noise's standard deviation where s = 1. Zero makes the observer deterministic.
    labels : tuple, optional
        The negative and the positive response, or each category or class. By default the trials' responses or
        states if they are as many, and failing those 0, 1 and so on; ratings are numbered from 1.
    mean_total : array, shape (n_features,), optional
        What is subtracted from the sum of both intervals' features to give Z (see ``variance``). By default
        it is that sum's mean over the trials that are answered.
    neutral : array, shape (n_features,), optional
        The value of each sample that counts as no evidence, as an absent one does. By default zero.
    names : tuple of str, optional
        The features that the weights belong to. Trials that hold them in another order are reordered.

    See Also
    --------
    simulate : Let the observer respond to a task.
    fit_weights : Find such an observer from recorded responses.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations
      15 to 17.

    Examples
    --------
    >>> observer = LinearObserver([1.0, -2.0], noise=0, labels=("left", "right"))
    >>> observer.respond(Trials([[1.0, 0.0], [1.0, 1.0]])).tolist()
    ['right', 'left']
    """

    weights: Floats
    _: KW_ONLY
    response_type: TypeName = "binary"
    criteria: Sequence[float] | None = None
    period: float | None = None
    bias: Any = 0.0
    count_bias: float = 0.0
    state_gain: float | Mapping[Any, float] = 0.0
    variance: Variance = "constant"
    delta: float = 0.0
    lapse: float = 0.0
    noise: float = 1.0
    labels: tuple[Any, ...] | None = None
    mean_total: Floats | None = None
    neutral: Floats | None = None
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check_choice("response_type", self.response_type, get_args(TypeName))
        weights = np.array(self.weights, dtype=float)
        object.__setattr__(self, "weights", weights if self.response_type == "nominal" else weights.ravel())
        if needs := self._unmet_need():
            raise InputError(f"A {self.response_type} observer needs {needs}. Check `response_type`.")
        check_choice("variance", self.variance, get_args(Variance))
        if self.lapse < 0 or self.lapse > 1 or self.noise < 0:
            raise InputError("`lapse` must be from 0 to 1, and `noise` must not be negative.")
        if self.variance == "constant" and abs(self.delta) > 0:
            raise InputError("`delta` has no effect with constant variance. Choose `count` or `tied`.")

    @staticmethod
    def from_result(result: Result, **group: object) -> "LinearObserver":
        """The observer that `credit` or `template` fitted. Name one group, as in ``subject="S1"``."""
        if result.kind == "template":
            return _fitted_template(result, group)
        fit = group_rows(result, "fit", group)
        weights = group_rows(result, "weights", group)
        if (status := fit.loc[fit["chosen"], "status"].item()) != OK:
            raise InputError(f"No observer was fitted: {status}.")
        return LinearObserver(**observer_settings(weights, fit, result.settings))

    def weights_for(self, trials: Trials) -> Floats:
        """The weights, in the order of these trials' features."""
        if len(self.weights) != len(trials.names):
            raise InputError(
                f"The observer has weights of shape {self.weights.shape}, and the trials have "
                f"{len(trials.names)} features. Give one weight per feature."
            )
        if np.isnan(self.weights).any():
            raise InputError("This observer's weights were not measured, so it cannot respond. See `status`.")
        return self.weights[self._order(trials)]

    def weights_towards(self, trials: Trials, positive: object) -> Floats:
        """The weights for these trials, with the sign that favours this response."""
        favoured = self.response_labels(trials)[-1]
        return self.weights_for(trials) * (1 if matches(positive, [favoured]) else -1)

    def probability(self, trials: Trials) -> Floats:
        """The probability of the positive response on each trial."""
        if self.response_type != "binary":
            raise InputError(f"A {self.response_type} observer has no positive response. Use `respond`.")
        signal = self._signal(trials)
        if self.noise == 0:
            return lapsing((np.sign(signal) + 1) / 2, self.lapse)
        return lapsing(ndtr(signal * self._gain(trials) / self.noise), self.lapse)

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Draw one response per trial."""
        rng = generator(seed, "responses")
        if self.response_type == "binary":
            return decode(self.response_labels(trials), rng.random(len(trials)) < self.probability(trials))
        signal = self._signal(trials)
        if self.period is not None:
            return drawing.angles(signal, self.period, self.noise, self.lapse, rng)
        if self.response_type == "continuous":
            return drawing.measurements(signal, self.noise, self.lapse, rng)
        if self.criteria is None:
            codes = drawing.choices(signal, self.noise, self.lapse, rng)
        else:
            codes = drawing.ratings(
                signal * self._gain(trials), np.array(self.criteria), self.noise, self.lapse, rng
            )
        return decode(self.response_labels(trials), codes)

    def response_labels(self, trials: Trials) -> tuple[Any, ...]:
        """The responses that the observer gives on these trials. The last is the positive one."""
        if self.labels is not None:
            return self.labels
        if self.criteria is not None:
            return tuple(range(1, len(self.criteria) + 2))
        n_labels = self.weights.shape[1] if self.weights.ndim == 2 else 2
        for role in ("response", "state"):
            if getattr(trials, role) is not None and len(labels := trials.coded(role).labels) == n_labels:
                return in_order(labels, trials.positive) if n_labels == 2 else tuple(labels)
        return tuple(range(n_labels))

    def _unmet_need(self) -> str:
        """What the type of response needs of the other settings and did not get, if anything."""
        name = self.response_type
        if name == "binary" and (self.criteria is not None or self.period):
            return "no `criteria` or `period`"
        if name == "ordinal" and (self.criteria is None or (np.diff(self.criteria) < 0).any()):
            return "`criteria` that rise"
        if name == "circular" and self.period is None:
            return "a `period`"
        if name == "nominal" and self.weights.ndim != 2:
            return "weights of shape (n_features, n_classes)"
        return ""

    def _signal(self, trials: Trials) -> Floats:
        """What the observer adds noise to: one value per trial, or one for each class."""
        weights = self.weights_for(trials)
        neutral = None if self.neutral is None else self.neutral[self._order(trials)]
        evidence = centred_evidence(trials, neutral)
        if self.period is None:
            signal: Floats = evidence @ weights + self._state_signal(trials)
        else:
            vectors = unit_vectors(trials, evidence, self.period)
            signal = np.angle(vectors @ weights) * self.period / (2 * np.pi)
        if self.count_bias and trials.count is not None:
            signal += self.count_bias * (trials.count - 1)
        if np.isnan(signal).any():
            raise InputError("Some trials have empty features. Drop them first, with `trials.complete()`.")
        signal += self.bias
        return signal

    def _state_signal(self, trials: Trials) -> Floats | float:
        if trials.state is None or not self.state_gain:
            return 0.0
        gain: Any = self.state_gain
        states = trials.coded("state")
        labels = self.response_labels(trials)
        if self.response_type == "nominal":
            return np.where(np.transpose([states.means(label) for label in labels]), gain, 0.0)
        if isinstance(gain, Mapping):
            gains = np.array(list(gain.values()))
            level = with_level(trials).level
            gain = gains.mean() if level is None else level_shares(level, list(gain)) @ gains
        positive = labels[1] if self.response_type == "binary" else states.labels[-1]
        signal: Floats = gain * centred_states(trials, positive)[:, 0]
        return signal

    def _gain(self, trials: Trials) -> Floats | float:
        """1/s on each trial."""
        check_variance(self.variance, trials)
        if self.variance == "count" and trials.count is not None:
            return CountVariance.gain(self.delta * np.log(trials.count))
        if self.variance in TIED and trials.versus is not None:
            total = trials.features + trials.versus
            centre = total.mean(axis=0) if self.mean_total is None else self.mean_total[self._order(trials)]
            gain = TIED[self.variance].gain(self.delta * ((total - centre) @ self.weights_for(trials)))
            return np.nan_to_num(gain, nan=_NOISELESS_GAIN)
        return 1.0

    def _order(self, trials: Trials) -> list[int]:
        if self.names is None or not set(self.names) & set(trials.names):
            return list(range(len(trials.names)))
        if set(self.names) != set(trials.names):
            raise InputError(
                f"The observer weighs {listing(self.names)}, but the trials hold {listing(trials.names)}. "
                "Give trials with the same features."
            )
        return [self.names.index(name) for name in trials.names]


def _fitted_template(result: Result, group: dict[str, object]) -> LinearObserver:
    settings = result.settings
    fit = group_rows(result, "fit", group)
    if (name := settings.get("response_type", "binary")) != "binary":
        raise InputError(
            f"A template of {name} responses is no whole observer. To simulate with it, give the array "
            "`template` to `TemplateObserver`."
        )
    if settings["method"] != "smooth" or fit["status"].item() != OK:
        raise InputError("No observer was fitted. That needs the method `smooth`, and a `status` of ok.")
    weights = result.arrays["each_template"][fit.index[0]] if group else result.arrays["template"]
    return LinearObserver(
        weights,
        bias=fit["bias"].item(),
        lapse=fit["lapse"].item() if "lapse" in fit else 0.0,
        labels=(settings["negative"], settings["positive"]),
        names=tuple(settings["names"]) or None,
    )


def group_rows(result: Result, name: str, group: dict[str, object]) -> pd.DataFrame:
    """The rows of a result's table that belong to the one group with these labels."""
    by = result.settings["by"]
    table = result.tables[name]
    if set(group) != set(by):
        raise InputError(f"Name one group by {listing(by)}." if by else "This result has no groups.")
    for column, label in group.items():
        table = table[encode(table[column].to_numpy()).means(label)]
    if table.empty:
        raise InputError(f"This result has no group {group}. Its `{name}` table lists those that it has.")
    return table


def check_variance(variance: str, trials: Trials) -> None:
    """Refuse a variance model for which the trials lack the material."""
    if variance == "count" and trials.count is None:
        raise InputError(
            f"`count` variance needs each trial's number of samples. Give {option('samples')} and "
            f"{option('position')}, or name a column with {option('count')}."
        )
    if variance in TIED and trials.versus is None:
        raise InputError(
            f"`{variance}` variance needs two intervals. Name the other's features with {option('versus')}."
        )
