"""The fits of one group's single-cue and combined trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.conditions import (
    NEGLIGIBLE,
    ROUNDING,
    Condition,
    ResponseModel,
    UnknownGainError,
)
from idealobserver.cues.fusing.joint_fit import Cues, JointFit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.profile import Profile
from idealobserver.stats.intervals import UNKNOWN, Estimate

# A gain this many standard errors from 1 is not 1 (p < 0.01).
OTHER_GAIN = 2.58
# A first-order correction to a slope is not trusted beyond this share of it.
_MOST_CORRECTION = 0.25


def with_singles(cues: Cues) -> list[Cues]:
    """Each cue alone, then their combination."""
    return [*((cue,) for cue in cues), cues]


def conflict_sizes(trials: Trials) -> Floats:
    """The greatest difference between the cues of each trial, without the error of subtracting them."""
    assert trials.shown is not None
    values = trials.features
    highest = values.max(axis=1, where=trials.shown, initial=-np.inf)
    lowest = values.min(axis=1, where=trials.shown, initial=np.inf)
    sizes = highest - lowest
    if len(trials):
        levels = values.sum(axis=1) / trials.shown.sum(axis=1)
        sizes[sizes < NEGLIGIBLE * levels.std()] = 0
    magnitude = int(np.log10(np.abs(values).max(initial=0) or 1))
    ten_digits: Floats = sizes.round(9 - magnitude)
    return ten_digits


class GroupFit:
    """``trials`` have numeric responses, ±1 if binary, and mark the cues that were ``shown``.

    Attributes
    ----------
    conditions, faults : dict
        For each set of cues, its fit or why it has none.
    joint : JointFit or None
    slopes, centres : dict
        Each set's 1/σ with a confidence interval, and that interval's centre.
    lapsing : JointFit or None
        With ``watch_lapses``, the fit with a lapse rate, if the responses clearly have one. Ignored, a few
        lapses raise each σ by a different amount, and an optimal observer is rejected.
    """

    def __init__(
        self,
        trials: Trials,
        combinations: Sequence[Cues],
        model: ResponseModel,
        max_conflict: float,
        *,
        watch_lapses: bool,
    ) -> None:
        assert trials.shown is not None and trials.response is not None
        self.trials = trials
        self.combinations = combinations
        self.model = model
        self.sizes = conflict_sizes(trials)
        self.near = self.sizes <= max_conflict
        every_cue = range(len(trials.names))
        self.rows: dict[Cues, Bools] = {
            cues: (trials.shown == np.isin(every_cue, cues)).all(axis=1)
            for cues in [*((cue,) for cue in every_cue), *combinations]
        }
        self.reversed = not model.unit_gain and self._responses_fall()
        self.responses = -trials.response if self.reversed else trials.response

        self.conditions, errors = self._fit_each(model)
        gain_unknown = any(isinstance(error, UnknownGainError) for error in errors.values())
        gain_is_other = self.reversed or any(
            abs(each.gain_z) > OTHER_GAIN for each in self.conditions.values()
        )
        self.assumed_gain = gain_unknown and not gain_is_other
        if self.assumed_gain:  # for every set of cues, or their σ could not be compared
            self.model = replace(model, unit_gain=True)
            self.conditions, errors = self._fit_each(self.model)
        self.faults = {cues: self._named(error.reason, cues) for cues, error in errors.items()}

        self.slopes: dict[Cues, Estimate] = {}
        self.centres: dict[Cues, float] = {}
        self.lapse = UNKNOWN
        self.joint = self._fit_jointly()
        self.lapsing = None
        if self.joint is not None:
            self._add_intervals(self.joint)
            self.lapsing = self.joint.if_lapsing() if watch_lapses else None

        # The model of each condition alone, once a fitted lapse rate is known.
        self.settled = replace(self.model, lapse=float(np.nan_to_num(self.lapse.value)))
        alone = self._fit_each(self.settled)[0] if model.lapse == "fit" else self.conditions
        self.details = {cues: each.details for cues, each in alone.items() if cues in self.conditions}

    def condition(self, cues: Cues, rows: Bools, model: ResponseModel) -> Condition:
        """The fit of these trials, which show these cues."""
        if rows.any():
            return Condition(self.trials.features[rows][:, cues], self.responses[rows], model)
        if len(cues) > 1:
            why = f"all are beyond {option('max_conflict')}" if self.rows[cues].any() else ""
            raise NotMeasurableError("no combined trials", why)
        raise NotMeasurableError(
            "no single-cue trials",
            f"they need the other cues' cells empty, and must pass {option('where')}. With {option('by')}, "
            "empty their cell in a column that does not apply to them",
        )

    def faults_of(self, cues: Cues) -> list[Reason]:
        """What keeps a combination from being compared with its cues alone."""
        return [self.faults[part] for part in with_singles(cues) if part in self.faults]

    def name(self, cues: Cues, quote: str = "") -> str:
        """A set of cues in words."""
        return " + ".join(f"{quote}{self.trials.names[cue]}{quote}" for cue in cues)

    def _named(self, reason: Reason, cues: Cues) -> Reason:
        return replace(reason, detail=f"{reason.detail or 'none were shown'} ({self.name(cues, '`')})")

    def _responses_fall(self) -> bool:
        """Whether the positive response goes with lower values, as for half of counterbalanced keys."""
        summed = self.trials.features.sum(axis=1)
        responses = np.asarray(self.trials.response)
        covariance = 0.0
        for cues, rows in self.rows.items():
            if rows.any() and np.ptp(summed[rows]) > ROUNDING * np.abs(self.trials.features).max():
                covariance += (summed[rows] - summed[rows].mean()) @ responses[rows] / len(cues)
        return bool(covariance < 0)

    def _fit_each(self, model: ResponseModel) -> tuple[dict[Cues, Condition], dict[Cues, NotMeasurableError]]:
        conditions = {}
        errors = {}
        for cues, rows in self.rows.items():
            try:
                conditions[cues] = self.condition(cues, rows & self.near, model)
            except NotMeasurableError as error:
                errors[cues] = error
        return conditions, errors

    def _fit_jointly(self) -> JointFit | None:
        if not self.conditions:
            return None
        try:
            return JointFit(self.conditions, self.model)
        except NotMeasurableError as error:
            self.faults |= dict.fromkeys(self.conditions, error.reason)
            self.conditions = {}
            return None

    def _add_intervals(self, joint: JointFit) -> None:
        """Profile each slope, and the lapse rate if it was fitted."""
        fit = joint.fit
        indices = [joint.slope(cues) for cues in self.conditions]
        if self.model.lapse == "fit":
            indices.append(fit.model.index(LAPSE))
        limits = Profile(fit.model, fit.parameters, fit.model.free).limits(indices).T
        lapse_limits = limits[-1] if self.model.lapse == "fit" else (np.nan, np.nan)
        self.lapse = Estimate(fit.estimate(LAPSE), *lapse_limits)

        expansion = joint.expansion(fit.parameters)
        for cues, index, (low, high) in zip(self.conditions, indices, limits, strict=False):
            # Few trials make slopes too steep. Each limit moves in proportion, so none changes sign.
            slope = fit.parameters[index]
            factor = 1.0
            if expansion:
                factor += np.clip(expansion.median_bias(index) / slope, 0, _MOST_CORRECTION)
            self.slopes[cues] = Estimate(slope, low / factor, max(high / factor, slope))
            self.centres[cues] = slope / factor
