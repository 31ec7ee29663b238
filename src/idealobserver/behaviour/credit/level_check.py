"""Whether the signal moves the responses beyond what the features account for."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.behaviour.coding import is_label
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.labels import encode
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import p_text
from idealobserver.model.probit_fit import ProbitFit, with_features

NO_WEIGHTS = "no weights: the observer's could not be measured"
_MOST_LEVELS = 20


def applies(trials: Trials) -> bool:
    """The check is made for two intervals, and wherever the signal's level is named."""
    return trials.state is not None and (trials.versus is not None or trials.level is not None)


def level_check(trials: Trials, positive: object, fit: ProbitFit | None) -> tuple[Findings, Floats | None]:
    """Give each signal level an intercept that favours the right answer, and test them by likelihood ratio.

    An observer who is tuned within a feature, or uses one that is missing, is right more often than the
    features explain. The weights of the features that carry the signal then take the credit. Also gives the
    weights' direction with those intercepts.
    """
    row: dict[str, Any] = dict.fromkeys(("chi2", "n_levels", "p", "turn_deg"), np.nan)
    warnings: list[IdealObserverWarning] = []
    direction, status = None, OK
    try:
        if fit is None:
            raise NotMeasurableError(NO_WEIGHTS)
        extra = _intercepts(trials, positive)
        wider = with_features(fit, extra, (extra.T * fit.likelihood.data.signs).min(axis=1) >= 0)
        if wider.status != OK:
            text = "no finite fit: the state and the features together settle the response"
            warnings.append(NotMeasurableWarning(f"The level check could not be made: {text}."))
            raise NotMeasurableError(text)
        before = fit.direction[0]
        direction = wider.direction[0][: len(before)]
        chi2 = max(2 * (wider.log_likelihood - fit.log_likelihood), 0)
        cosine = before @ direction / np.linalg.norm(before) / np.linalg.norm(direction)
        row |= {
            "chi2": chi2,
            "n_levels": extra.shape[1],
            "p": chdtrc(extra.shape[1], chi2),
            "turn_deg": np.degrees(np.arccos(np.clip(cosine, -1, 1))),
        }
    except NotMeasurableError as error:
        status = str(error)
    if row["p"] < 0.001:
        warnings.append(
            PoorFitWarning(
                "The signal moved the responses beyond what the features account for "
                f"({p_text(row['p'], named=True)}). The observer may be tuned within a feature, or use "
                "another, or the intervals may be named wrongly. The weights are then biased: "
                f"`relative_given_level` allows for it, and lies {row['turn_deg']:.0f}° from them."
            )
        )
    table = pd.DataFrame([{**row, "status": status}]).astype({"n_levels": float})
    return Findings({"level_check": table}, warnings), direction


def _intercepts(trials: Trials, positive: object) -> Floats:
    """±1 for the state, in one column a level. Very many levels are put in bins of equally many."""
    state = np.asarray(trials.state)
    if len(encode(state)[1]) != 2:
        raise NotMeasurableError("not two states: the check needs a right answer on every trial")
    levels = np.zeros(len(trials), dtype=int) if trials.level is None else encode(trials.level)[0]
    if (n_levels := int(levels.max()) + 1) > _MOST_LEVELS:
        levels, n_levels = levels * 5 // n_levels, 5
    extra: Floats = np.eye(n_levels)[levels] * np.where(is_label(state, positive), 1, -1)[:, None]
    return extra
