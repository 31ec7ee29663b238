"""What each response is about, and which way round it is coded."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.labels import decode, encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import listing
from idealobserver.cues.conflict import cue_values
from idealobserver.cues.inferring.family import CAUSAL, Reports, Task
from idealobserver.model.responses.measurements import guess_density

SAME = "same"
# Responses whose meaning is plain even where they do not follow the conflict.
_ONE_CAUSE = (1.0, SAME, "yes", "one", "common")
# Chance gives a trend of this many standard errors to one observer in 700.
_CLEAR = 3
# A prior only shrinks reports. Beyond this gain they are in another unit, and not merely too wide.
_MOST_GAIN = 1.5
# Reports of so few values, as from a row of loudspeakers, are rounded estimates and have no density.
_MOST_ANSWERS = 30
_FAR = 1e4  # of the cues' spreads: beyond any estimate


def for_model(trials: Trials, model: str, judged: str | None, linear_only: Mapping[str, object]) -> Trials:
    """Check the options against the model, and record what was ``judged`` in the trials' source.

    ``linear_only`` are options that are None or False unless the user gave them.
    """
    check_choice("model", model, ("linear", CAUSAL))
    causal = option("model", CAUSAL)
    if model != CAUSAL:
        if judged is not None:
            raise InputError(f"{option('judged')} needs {causal}. Add that, or leave it out.")
        return trials
    given = [option(name) for name, value in linear_only.items() if value is not None and value is not False]
    if given:
        raise InputError(f"{listing(given, quote='')} cannot be used with {causal}. Leave that out.")
    if len(trials.names) != 2:
        raise InputError(
            f"{causal} takes two cues, not {listing(trials.names)}. Name two with {option('cues')}."
        )
    both = ~np.isnan(cue_values(trials).sum(axis=1))
    if not both.any():
        raise InputError(f"{causal} needs trials with both cues, and there are none. Check {option('cues')}.")

    columns = list(map(str, trials.table.columns))
    known = matches(judged, [*trials.names, SAME]) or matching(str(judged), columns)
    if judged is None or not known:
        found = "missing" if judged is None else f"`{judged}`"
        raise InputError(
            f"{option('judged')} is {found}. Give the cue that was "
            f"reported (`{trials.names[0]}` or `{trials.names[1]}`), `{SAME}` for judgements of one cause or "
            "two, or the column that names each trial's cue."
        )
    trials = copy(trials)
    trials.source = {**trials.source, "judged": known[0]}
    if known[0] in trials.names:
        return trials
    if known[0] == SAME:
        return _in_two_labels(trials, both)
    trials = trials.drop(both & trials.table[known[0]].isna().to_numpy(), empty_cell(known[0]))
    _judged_cues(trials)  # refuses other labels
    return trials


def _in_two_labels(trials: Trials, both: Bools) -> Trials:
    """Where single-cue trials have two responses of their own, such as left and right, use the others'."""
    if trials.response is None:
        return trials
    together = encode(trials.response[both])
    alone = encode(trials.response[~both])
    if len(together.labels) != 2 or len(alone.labels) != 2 or alone.labels == together.labels:
        return trials
    responses = trials.response.copy()
    responses[~both] = decode(together.labels, alone.codes)
    return trials.with_response(responses)


def _judged_cues(trials: Trials) -> Ints:
    """The cue that each trial reports. One that was shown alone reports itself."""
    judged = trials.source["judged"]
    absent = np.isnan(cue_values(trials))
    both = ~absent.any(axis=1)
    cues = np.where(both, judged == trials.names[1], absent[:, 0]).astype(int)
    if judged not in (*trials.names, SAME):
        codes, labels = encode(trials.table[judged].to_numpy()[both])
        if wrong := [label for label in labels if not matches(label, trials.names)]:
            raise InputError(
                f"Column `{judged}` holds {listing(wrong, most=4)}, but {option('judged')} needs the name of "
                f"the reported cue on each trial: `{trials.names[0]}` or `{trials.names[1]}`. Recode it."
            )
        cues[both] = np.array([trials.names.index(matches(each, trials.names)[0]) for each in labels])[codes]
    return cues


class Coding(NamedTuple):
    """How an experiment's trials become `Reports`.

    ``positive`` is a label, or None for pointing. Where that takes few values, they are the ``answers``.
    """

    task: Task
    centre: float
    spread: float
    positive: Any
    answers: Floats

    @staticmethod
    def of(trials: Trials, labels: tuple[Any, ...]) -> "Coding":
        """The coding of all the trials. ``labels`` are the two responses, or empty for measurements."""
        values = cue_values(trials)
        is_same = trials.source["judged"] == SAME and SAME not in trials.names
        if is_same and not labels:
            raise InputError(
                f"{option('judged', SAME)} needs two responses, and these are measurements. Name the "
                "cue that was reported."
            )
        if not np.nanmax(np.abs(np.diff(values))) > 0:
            raise InputError(
                f"The cues never differ, and {option('model', CAUSAL)} needs conflicts. Leave it out."
            )
        task: Task = "choice" if labels else "pointing"
        positive = labels[1] if labels else None
        centre = float(np.nanmean(values))
        spread = float(np.nanstd(values))
        answers = (np.unique(np.asarray(trials.response, dtype=float)) - centre) / spread
        if labels or len(answers) > _MOST_ANSWERS:
            answers = np.zeros(0)
        return Coding("same" if is_same else task, centre, spread, positive, answers)

    @property
    def edges(self) -> Floats:
        """The bounds of the estimates that round to each of the ``answers``."""
        return np.concatenate([[-_FAR], (self.answers[1:] + self.answers[:-1]) / 2, [_FAR]])

    def reports(self, trials: Trials) -> tuple[Reports, bool, float]:
        """One group's reports, whether any were turned round, and the z of their trend with the cues."""
        cues = (cue_values(trials).T - self.centre) / self.spread
        level = np.nanmean(cues, axis=0)
        responses = np.array(trials.response, dtype=float)
        n_alternatives = len(self.answers) or 2  # continuous reports get a density below
        guessing = np.full(len(trials), 1 / n_alternatives)
        reports = Reports(cues, _judged_cues(trials), responses, guessing, np.zeros((0, len(trials))))
        if self.task == "pointing":
            responses = (responses - self.centre) / self.spread
            if len(self.answers):
                answer = np.searchsorted(self.answers, responses)
                reports = reports._replace(edges=self.edges[np.array([answer, answer + 1])])
            elif np.ptp(responses):
                reports = reports._replace(guessing=guess_density(responses))
            return reports._replace(responses=responses), False, _pointing_trend(level, responses)

        conflict = np.abs(cues[1] - cues[0])
        # These trials ask which side the cue was on. The others ask whether the cues had one cause.
        of_side = np.isnan(conflict) | (self.task == "choice")
        trend = _trend(level[of_side], responses[of_side]) if of_side.any() else np.inf
        turned = of_side & (trend < 0)
        if not of_side.all():
            agreement = _trend(-conflict[~of_side], responses[~of_side])
            turned |= ~of_side & (agreement < -_CLEAR)
            meaning_is_known = trials.positive is not None or label_key(self.positive) in _ONE_CAUSE
            if abs(agreement) < _CLEAR and not meaning_is_known:
                raise InputError(
                    "The responses of some trials hardly change with the conflict, so they do not tell which "
                    f"one means one cause. Name it with {option('positive')}."
                )
        reports = reports._replace(responses=np.where(turned, -responses, responses))
        return reports, bool(turned.any()), abs(trend)


def _trend(values: Floats, responses: Floats) -> float:
    """Their correlation, in its standard errors under chance."""
    if not (np.ptp(values.round(9)) and np.ptp(responses)):  # the rounding joins equal conflicts
        return 0.0
    return float(np.corrcoef(values, responses)[0, 1] * np.sqrt(len(values)))


def _pointing_trend(level: Floats, responses: Floats) -> float:
    """The `_trend` of reports without their outliers. Reports in another unit than the cues are refused."""
    responses = responses.clip(*np.quantile(responses, [0.05, 0.95]))
    trend = _trend(level, responses)
    if abs(trend) > _CLEAR:
        gain = np.polyfit(level, responses, 1)[0]
        if gain < 0 or gain * (1 - _CLEAR / trend) > _MOST_GAIN:
            raise InputError(
                f"Some reports change by {gain:.2g} per unit of the cues, and {option('model', CAUSAL)} "
                "needs them in the cues' own unit and direction. Convert them."
            )
    return trend
