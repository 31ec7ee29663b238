"""What `credit` does with ratings of two states that come without features."""

from collections.abc import Sequence

import numpy as np

from idealobserver.behaviour.credit.detection.reading import Rated
from idealobserver.behaviour.credit.detection.summary import detection_summary
from idealobserver.behaviour.credit.detection.tables import measure_detection, take_own_estimates
from idealobserver.behaviour.design import prepared
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.population.summary import with_population
from idealobserver.behaviour.responses.choosing import response_type_of
from idealobserver.behaviour.responses.types import numbers_of
from idealobserver.core.errors import InputError
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing


def detection(
    trials: Trials,
    *,
    by: str | Sequence[str] | None,
    participant: str | None,
    covariate: str | Sequence[str] | None,
    block: str | None,
    seed: int,
    jobs: Jobs,
) -> Result:
    """The ROC of trials from `read_ratings`. The options are those of `credit`."""
    trials, study = with_participants(usable(trials), by, participant, covariate)
    responses = response_type_of(trials, "ordinal")
    # A level is found by what it does to the features, and here the ratings stand in for those.
    trials.features = numbers_of(trials, "response")[:, None]
    trials, design = prepared(trials, responses.past, by=study.by, block=block, history=0, control=None)
    trials.features = np.arange(len(trials), dtype=float)[:, None]  # no stimulus is known to recur
    rated = Rated.of(trials, study)
    if rated is None:
        raise InputError(
            "An ROC needs two states, and the trials that are left have "
            f"{listing(trials.coded('state').labels, most=5)}. Keep two with {option('where')}, join some "
            f"with {option('state_map')}, or name {option('features')} for weights alone."
        )

    found = analyse_groups(trials, study.by, lambda part, _: measure_detection(part, rated), jobs)
    found = add_population(found, trials, study, take_own_estimates(found.tables))
    settings = {
        **trials.source,
        "notes": trials.notes,
        "by": found.by,
        "n_trials": len(trials),
        **study.settings(trials),
        **responses.settings(),
        **design,
        **rated.settings(),
    }
    summary = with_population(detection_summary(found.tables, settings), found.tables, settings)
    warnings = found.warn(stacklevel=4)
    return Result("detection", summary, found.tables, warnings=warnings, settings=settings, seed=seed)
