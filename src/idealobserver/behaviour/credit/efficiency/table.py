"""One group's table ``efficiency``, and the ideal's columns of its table ``weights``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.efficiency.choices import ChoiceEfficiencies
from idealobserver.behaviour.credit.efficiency.measurements import AngleEfficiencies, MeasurementEfficiencies
from idealobserver.behaviour.credit.efficiency.ratings import RatingEfficiencies
from idealobserver.behaviour.credit.efficiency.two_states import UNDEFINED, Efficiencies, Measure
from idealobserver.behaviour.credit.information import StateInformation
from idealobserver.behaviour.credit.weight_tests import UsedWeights
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.stats.intervals import UNKNOWN

_IDEAL_COLUMNS = ["ideal_relative", "ideal_relative_low", "ideal_relative_high"]
_OF_TYPE: dict[str, type[Efficiencies]] = {
    "binary": Efficiencies,
    "ordinal": RatingEfficiencies,
    "nominal": ChoiceEfficiencies,
    "continuous": MeasurementEfficiencies,
    "circular": AngleEfficiencies,
}


def measure_efficiency(
    trials: Trials,
    responses: ResponseType,
    labels: tuple[Any, ...],
    used: UsedWeights | Reason,
    offered: StateInformation | None,
    seed: int,
) -> tuple[Findings, dict[str, Any]]:
    """The table ``efficiency``, and the ideal's columns for the table ``weights``.

    Of two states, positive weights favour the last of the ``labels``. In place of the used weights, ``used``
    may say why they have no direction.
    """
    task = _OF_TYPE[responses.name](trials, responses, labels, used, offered, seed)
    measures = {"d_prime": task.d_prime, "weights": task.weights, "information": task.information}
    rows = [{"measure": name, **_row(measure)} for name, measure in measures.items()]
    warnings = []
    for status in dict.fromkeys(row["status"] for row in rows if row["status"] != UNDEFINED):
        names = listing(row["measure"] for row in rows if row["status"] == status)
        warnings += unmeasured(f"Efficiency ({names})", status)

    try:
        relative = task.ideal.relative()
        source = task.ideal.source
    except NotMeasurableError as error:
        relative = np.full((3, len(responses.rows(trials)["feature"])), np.nan)
        source = f"none ({error})"
    ideal = {**dict(zip(_IDEAL_COLUMNS, relative, strict=True)), "ideal_source": source}
    return Findings({"efficiency": pd.DataFrame(rows)}, warnings), ideal


def _row(measure: Callable[[], Measure]) -> dict[str, Any]:
    status: Status = OK
    try:
        found = measure()
    except NotMeasurableError as error:
        found = Measure(UNKNOWN, np.nan, "")
        status = error.reason
    parts = found._asdict()
    return {**parts.pop("efficiency").row("efficiency"), **parts, "status": status}
