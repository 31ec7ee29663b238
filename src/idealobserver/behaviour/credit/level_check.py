"""Whether the signal moves the responses beyond what the features account for: the test of the state gain."""

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.fitting import NO_WEIGHTS, FittedObserver
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.terms import StateGain
from idealobserver.core.arrays import Floats
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.model.terms import Features

_NO_GAIN = Reason("no state gain", "the features or a control decide the state, or the trials are too few")


def suits(trials: Trials, responses: ResponseType) -> bool:
    """Whether the model of these responses has a state gain for each level."""
    if responses.name == "binary":
        return True
    has_two_states = trials.state is not None and len(trials.coded("state").labels) == 2
    return has_two_states and responses.has_free_weights


def applies(trials: Trials) -> bool:
    """The table is made for two intervals, and wherever the signal has a level."""
    return trials.state is not None and (trials.versus is not None or trials.level is not None)


def level_check(observer: FittedObserver | None) -> tuple[pd.DataFrame, Floats | float]:
    """The table ``level_check``, and the weights at unit length in the model that has the state gain."""
    row = dict.fromkeys(("chi2", "n_levels", "p", "turn_deg"), np.nan)
    relative: Floats | float = np.nan
    status: Status = NO_WEIGHTS if observer is None else _NO_GAIN
    if observer is not None and StateGain.name in (fit := observer.chosen.fullest.best).model.terms:
        without = fit.with_terms(without=[StateGain.name])
        before, _ = without.direction(Features.name)
        after, _ = fit.direction(Features.name)
        cosine = before @ after / np.linalg.norm(before) / np.linalg.norm(after)
        n_levels = fit.model.terms[StateGain.name].size
        inflation = fit.inflation(observer.order).of(fit.model.block(StateGain.name))
        chi2, p = inflation.ratio_test(2 * (fit.log_likelihood - without.log_likelihood), n_levels)
        row = {
            "chi2": chi2,
            "n_levels": float(n_levels),
            "p": p,
            "turn_deg": np.degrees(np.arccos(min(cosine, 1))),
        }
        relative = observer.by_feature(after / np.linalg.norm(observer.to_features @ after))
        status = OK
    return pd.DataFrame([{**row, "status": status}]), relative
