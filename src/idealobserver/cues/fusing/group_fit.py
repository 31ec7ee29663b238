"""The fits of one group's single-cue and combined trials."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.conditions import (
    NEGLIGIBLE,
    NO_SENSITIVITY,
    OTHER_GAIN,
    ROUNDING,
    Condition,
    UnknownGainError,
)
from idealobserver.cues.fusing.cue_sets import Cues, rows_of_sets, set_codes, with_singles
from idealobserver.cues.fusing.estimates import Measured, profiled
from idealobserver.cues.fusing.joint_fit import JointFit
from idealobserver.cues.fusing.responses import ResponseModel, levels_of, winsorised


def conflict_sizes(trials: Trials) -> Floats:
    """The greatest difference between the cues of each trial, without the error of subtracting them."""
    assert trials.shown is not None
    values = trials.features
    highest = values.max(axis=1, where=trials.shown, initial=-np.inf)
    lowest = values.min(axis=1, where=trials.shown, initial=np.inf)
    sizes = highest - lowest
    if len(trials):
        sizes[sizes < NEGLIGIBLE * levels_of(trials).std()] = 0
    magnitude = int(np.log10(np.abs(values).max(initial=0) or 1))
    ten_digits: Floats = sizes.round(9 - magnitude)
    return ten_digits


def responses_fall(trials: Trials) -> bool:
    """Whether the positive response goes with lower values, as for half of counterbalanced keys."""
    assert trials.shown is not None
    if not len(trials):
        return False
    levels = levels_of(trials)
    sets = set_codes(trials.shown)
    responses = winsorised(np.asarray(trials.response))
    covariance = 0.0
    for code in np.unique(sets):
        own = levels[sets == code]
        if np.ptp(own) > ROUNDING * np.abs(trials.features).max():
            covariance += (own - own.mean()) @ responses[sets == code]
    return bool(covariance < 0)


class GroupFit:
    """Each set of cues fitted alone, and then all of them together.

    The ``trials`` have the responses of `as_numeric`, and mark the cues that were ``shown``.

    Attributes
    ----------
    sizes, near : array, shape (n_trials,)
        Each trial's conflict, and whether that is within ``max_conflict``.
    rows : dict
        For each set of cues, the trials that show it.
    conditions, faults : dict
        For each set of cues, its fit or why it has none.
    joint : JointFit or None
    slopes, lapse, details
        After `measure`: each set's 1/σ, the lapse rate, and each set's further numbers.
    """

    def __init__(
        self, trials: Trials, combinations: Sequence[Cues], model: ResponseModel, max_conflict: float
    ) -> None:
        assert trials.shown is not None and trials.response is not None
        self.trials = trials
        self.combinations = combinations
        self.model = model
        self.sizes = conflict_sizes(trials)
        self.near = self.sizes <= max_conflict
        self.rows = rows_of_sets(trials.shown, combinations)
        self.reversed = not model.unit_gain and responses_fall(trials)
        if self.reversed:
            self.trials = _reversed(trials)

        self.conditions, errors = self._fit_each(model)
        gain_unknown = any(isinstance(error, UnknownGainError) for error in errors.values())
        some_gain_differs = any(abs(each.gain_z) > OTHER_GAIN for each in self.conditions.values())
        self.assumed_gain = gain_unknown and not (self.reversed or some_gain_differs)
        if self.assumed_gain:  # for every set of cues, or their σ could not be compared
            self.model = replace(model, unit_gain=True)
            self.conditions, errors = self._fit_each(self.model)
        self.faults = {cues: self._named(error.reason, cues) for cues, error in errors.items()}

        self.slopes: dict[Cues, Measured] = {}
        self.lapse = Measured()
        self.details: dict[Cues, dict[str, float]] = {}
        self.joint: JointFit | None = None
        if self.conditions:
            try:
                self.joint = JointFit(self.trials, self.conditions, self.model)
            except NotMeasurableError as error:
                self.give_up(error.reason)

    def give_up(self, reason: Reason) -> None:
        """Record that the conditions have no joint fit."""
        self.faults |= dict.fromkeys(self.conditions, reason)
        self.conditions = {}
        self.joint = None

    def measure(self) -> None:
        """Take the estimates from the joint fit, once any constraints are in it."""
        joint = self.joint
        if joint is None:
            return
        for cues in self.conditions:
            if joint.peak[joint.slope(cues)] <= 0:  # a control has taken all of the slope
                self.faults[cues] = self._named(NO_SENSITIVITY, cues)
        self.conditions = {cues: each for cues, each in self.conditions.items() if cues not in self.faults}
        if self.conditions:
            self.slopes, self.lapse = profiled(joint, list(self.conditions))
            self.details = {cues: joint.details(cues) for cues in self.conditions}

    def condition(self, cues: Cues, rows: Bools, model: ResponseModel) -> Condition:
        """The fit of these trials, which show these cues."""
        if rows.any():
            responses = np.asarray(self.trials.response)[rows]
            return Condition(self.trials.features[rows][:, cues], responses, np.flatnonzero(rows), model)
        if len(cues) > 1:
            why = f"all are beyond {option('max_conflict')}" if self.rows[cues].any() else ""
            raise NotMeasurableError("no combined trials", why)
        raise NotMeasurableError(
            "no single-cue trials",
            f"they need the other cues' cells empty. With {option('by')} or {option('where')}, empty their "
            "cell in a column that does not apply to them",
        )

    def faults_of(self, cues: Cues) -> list[Reason]:
        """What keeps a combination from being compared with its cues alone."""
        return [self.faults[part] for part in with_singles(cues) if part in self.faults]

    def name(self, cues: Cues, quote: str = "") -> str:
        """A set of cues in words."""
        return " + ".join(f"{quote}{self.trials.names[cue]}{quote}" for cue in cues)

    def _named(self, reason: Reason, cues: Cues) -> Reason:
        return replace(reason, detail=f"{reason.detail or 'none were shown'} ({self.name(cues, '`')})")

    def _fit_each(self, model: ResponseModel) -> tuple[dict[Cues, Condition], dict[Cues, NotMeasurableError]]:
        conditions = {}
        errors = {}
        for cues, rows in self.rows.items():
            try:
                conditions[cues] = self.condition(cues, rows & self.near, model)
            except NotMeasurableError as error:
                errors[cues] = error
        return conditions, errors


def _reversed(trials: Trials) -> Trials:
    """The trials with every response, earlier ones too, read the other way round."""
    assert trials.response is not None and trials.context is not None
    other = copy(trials)
    other.response = -trials.response
    if trials.context.history is not None:
        other.context = replace(trials.context, history=-trials.context.history)
    return other
