"""Whether the signal moves the responses beyond what the features account for."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.behaviour.credit.weight_model import FittedObserver
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import p_text
from idealobserver.model.terms import Columns, Features

NO_WEIGHTS = Reason("no weights", "the observer's could not be measured")
_NO_FIT = Reason("no finite fit", "the state and the features together settle the response")
_MOST_LEVELS = 20
_N_BINS = 5
# An intercept so large that Φ is exactly 1. It stands for the infinite one of a level without errors.
_CERTAIN = 1e3


def applies(trials: Trials) -> bool:
    """The check is made for two intervals, and wherever the signal's level is named."""
    return trials.state is not None and (trials.versus is not None or trials.level is not None)


def level_check(
    trials: Trials, positive: object, observer: FittedObserver | None
) -> tuple[Findings, Floats | float]:
    """Give each signal level an intercept that favours the right answer, and test them by likelihood ratio.

    An observer who is tuned within a feature, or uses one that is missing, is right more often than the
    features explain. The weights of the features that carry the signal then take the credit. Also gives the
    weights at unit length, with those intercepts.
    """
    row = dict.fromkeys(("chi2", "n_levels", "p", "turn_deg"), np.nan)
    relative: Floats | float = np.nan
    status: Status = NO_WEIGHTS
    if observer is not None:
        try:
            row, relative = _test(observer, _intercepts(trials, positive))
            status = OK
        except NotMeasurableError as error:
            status = error.reason

    warnings: list[IdealObserverWarning] = []
    if status == _NO_FIT:
        warnings.append(NotMeasurableWarning(f"The level check could not be made: {status}."))
    if row["p"] < 0.001:
        warnings.append(
            PoorFitWarning(
                "The signal moved the responses beyond what the features account for "
                f"({p_text(row['p'], named=True)}). The observer may be tuned within a feature, or use "
                "another, or the intervals may be named wrongly. The weights are then biased: "
                f"`relative_given_level` allows for it, and lies {row['turn_deg']:.0f}° from them."
            )
        )
    return Findings({"level_check": pd.DataFrame([{**row, "status": status}])}, warnings), relative


def _test(observer: FittedObserver, intercepts: Floats) -> tuple[dict[str, float], Floats]:
    fit = observer.chosen.best
    signs = np.where(fit.model.family.responses, 1, -1)
    faultless: Bools = (intercepts.T * signs).min(axis=1) >= 0
    term = Columns(intercepts, name="levels")
    term.start = _CERTAIN * faultless
    term.fitted = ~faultless
    wider = fit.with_term(term)
    if wider.status != OK:
        raise NotMeasurableError(_NO_FIT.cause, _NO_FIT.detail)

    before, _ = fit.direction(Features.name)
    after, _ = wider.direction(Features.name)
    cosine = before @ after / np.linalg.norm(before) / np.linalg.norm(after)
    chi2 = max(2 * (wider.log_likelihood - fit.log_likelihood), 0)
    row = {
        "chi2": chi2,
        "n_levels": float(term.size),
        "p": chdtrc(term.size, chi2),
        "turn_deg": np.degrees(np.arccos(np.clip(cosine, -1, 1))),
    }
    return row, observer.by_feature(after / np.linalg.norm(observer.to_features @ after))


def _intercepts(trials: Trials, positive: object) -> Floats:
    """±1 for the state, in one column per level. Very many levels are put in bins of equally many."""
    states = trials.coded("state")
    if len(states.labels) != 2:
        raise NotMeasurableError("not two states", "the check needs a right answer on every trial")
    levels = np.zeros(len(trials), dtype=int) if trials.level is None else trials.coded("level").codes
    n_levels = int(levels.max()) + 1
    if n_levels > _MOST_LEVELS:
        levels = levels * _N_BINS // n_levels
        n_levels = _N_BINS
    intercepts: Floats = np.eye(n_levels)[levels] * np.where(states.means(positive), 1, -1)[:, None]
    return intercepts
