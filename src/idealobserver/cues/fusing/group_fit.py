"""The fits of one group's single-cue and combined trials."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.comparison import Cues
from idealobserver.cues.fusing.conditions import (
    NEGLIGIBLE,
    Condition,
    JointFit,
    ResponseModel,
    UnknownGainError,
)
from idealobserver.model.profile import profile_limits
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate

# A gain this many standard errors from 1 is not 1.
OTHER_GAIN = 2.58


def with_singles(cues: Cues) -> list[Cues]:
    """Each cue alone, then their combination."""
    return [*((cue,) for cue in cues), cues]


def conflict_sizes(trials: Trials) -> Floats:
    """The greatest difference between the cues of each trial, without the error of subtracting them."""
    assert trials.shown is not None
    values = trials.features
    highest = values.max(axis=1, where=trials.shown, initial=-np.inf)
    sizes = highest - values.min(axis=1, where=trials.shown, initial=np.inf)
    levels = values.sum(axis=1) / trials.shown.sum(axis=1)
    sizes[sizes < NEGLIGIBLE * (levels.std() if len(levels) else 0)] = 0
    rounded: Floats = sizes.round(9 - int(np.log10(np.abs(values).max(initial=0) or 1)))
    return rounded


class GroupFit:
    """``trials`` have numeric responses, ±1 if binary, and mark the cues that were ``shown``.

    Attributes
    ----------
    conditions, faults : dict
        For each set of cues, its fit or why it has none.
    slopes, centres : dict
        Its 1/σ with an interval, and that interval's centre.
    lapsing : JointFit or None
        With ``watch_lapses``, the fit with a lapse rate, if the responses clearly have one.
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
        self.trials, self.combinations, self.model = trials, combinations, model
        self.sizes, places = conflict_sizes(trials), np.arange(len(trials.names))
        self.near = self.sizes <= max_conflict
        self.rows: dict[Cues, Bools] = {
            cues: (trials.shown == np.isin(places, cues)).all(axis=1)
            for cues in [*((int(cue),) for cue in places), *combinations]
        }
        self.responses = trials.response * self._direction()
        self.conditions, errors = self._fit_each(model)
        self.assumed_gain = any(isinstance(error, UnknownGainError) for error in errors.values()) and not (
            self.reversed or any(abs(each.gain_z) > OTHER_GAIN for each in self.conditions.values())
        )
        if self.assumed_gain:  # for every set of cues, or their σ could not be compared
            self.model = replace(model, unit_gain=True)
            self.conditions, errors = self._fit_each(self.model)
        self.faults = {cues: f"{error} ({self._name(cues, '`')})" for cues, error in errors.items()}
        self.centres: dict[Cues, float] = {}
        self.fit, self.slopes, self.lapse = self._fit_jointly()
        self.lapsing = self._with_lapses() if watch_lapses else None
        # The model of each condition alone, once a fitted lapse rate is known.
        self.settled = replace(self.model, lapse=float(np.nan_to_num(self.lapse.value)))
        alone = self._fit_each(self.settled)[0] if model.lapse == "fit" else self.conditions
        self.details = {cues: each.details for cues, each in alone.items() if cues in self.conditions}

    def _fit_each(self, model: ResponseModel) -> tuple[dict[Cues, Condition], dict[Cues, NotMeasurableError]]:
        conditions, errors = {}, {}
        for cues, rows in self.rows.items():
            try:
                conditions[cues] = self._condition(cues, rows & self.near, model)
            except NotMeasurableError as error:
                errors[cues] = error
        return conditions, errors

    def _with_lapses(self) -> JointFit | None:
        """Ignored, a few lapses raise each σ by a different amount, and an optimal observer is rejected."""
        if self.fit is not None:
            with suppress(NotMeasurableError):
                lapsing = JointFit(
                    list(self.conditions.values()), replace(self.model, lapse="fit"), for_tests=True
                )
                if 2 * (lapsing.log_likelihood - self.fit.log_likelihood) > Z95**2:
                    return lapsing
        return None

    def _direction(self) -> int:
        """−1 if the positive response goes with lower values, as it does for half of counterbalanced keys."""
        level, total = self.trials.features.sum(axis=1), 0.0
        for cues, rows in self.rows.items():
            if rows.any() and np.ptp(level[rows]) > 1e-7 * np.abs(self.trials.features).max():
                total += (
                    (level[rows] - level[rows].mean()) @ np.asarray(self.trials.response)[rows] / len(cues)
                )
        self.reversed = total < 0 and not self.model.unit_gain
        return -1 if self.reversed else 1

    def _condition(self, cues: Cues, rows: Bools, model: ResponseModel) -> Condition:
        if rows.any():
            return Condition(self.trials.features[rows][:, cues], self.responses[rows], model)
        if len(cues) > 1:
            why = ": all are beyond `--max-conflict`" if self.rows[cues].any() else ""
            raise NotMeasurableError(f"no combined trials{why}")
        raise NotMeasurableError(
            "no single-cue trials: they need the other cues' cells empty, and must pass `--where`. With "
            "`--by`, empty their cell in a column that does not apply to them"
        )

    def _fit_jointly(self) -> tuple[JointFit | None, dict[Cues, Estimate], Estimate]:
        try:
            fit = JointFit(list(self.conditions.values()), self.model) if self.conditions else None
        except NotMeasurableError as error:
            self.faults |= dict.fromkeys(self.conditions, str(error))
            fit, self.conditions = None, {}
        if fit is None:
            return None, {}, UNKNOWN
        places = [place.start for place in fit.places]
        if fit.free[-1]:  # the lapse rate
            places.append(len(fit.free) - 1)
        limits = profile_limits(fit.objective, fit.parameters, fit.free, places)
        expansion = fit.expansion(fit.parameters)
        for index, (cues, place) in enumerate(zip(self.conditions, places, strict=False)):
            # Few trials make slopes too steep. Each limit moves in proportion, so none changes sign.
            slope = fit.parameters[place]
            factor = 1 + np.clip(expansion.median_bias(place) / slope, 0, 0.25) if expansion else 1
            limits[:, index] = limits[0, index] / factor, max(limits[1, index] / factor, slope)
            self.centres[cues] = slope / factor
        found = [Estimate(fit.parameters[place], *pair) for place, pair in zip(places, limits.T, strict=True)]
        lapse = found[-1] if fit.free[-1] else Estimate(fit.parameters[-1], np.nan, np.nan)
        return fit, dict(zip(self.conditions, found, strict=False)), lapse

    def _faults(self, cues: Cues) -> list[str]:
        return [self.faults[part] for part in with_singles(cues) if part in self.faults]

    def _name(self, cues: Cues, quote: str = "") -> str:
        return " + ".join(f"{quote}{self.trials.names[cue]}{quote}" for cue in cues)
