"""The information in each feature about the state and about the response."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.axes import check_axes, measure_axes
from idealobserver.behaviour.credit.posterior import Posterior, PosteriorModel
from idealobserver.behaviour.credit.summary import information_summary
from idealobserver.behaviour.evidence import centred_evidence, neutral_values
from idealobserver.behaviour.group_summary import Quantity, add_group_summary
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning, InputError, NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.io.trials import read_trials
from idealobserver.stats.design import FEWEST_TRIALS
from idealobserver.stats.information import class_codes, information_test
from idealobserver.stats.resampling import check_permutations

_TOO_FEW = f"too few trials: at least {FEWEST_TRIALS} must show the feature"
# Leaving each feature out costs about n_trials × n_features × n_parameters² operations.
_MOST_WORK = 2e11
_MOST_PARAMETERS = 2000


class StateInformation(NamedTuple):
    """The posterior of the state given all features, and the most nats a trial that one carries alone."""

    posterior: Posterior
    best_alone: float


def information(
    trials: Trials | Source,
    *,
    by: str | Sequence[str] | None = None,
    axes: int = 0,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Measure each feature's information about the state and the response, for any number of classes.

    This is the part of `credit` that needs no model of the observer (Schrater's equations 3 and 5).

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        With a state, a response or both.
    by : str or sequence of str, optional
        Conditions that split the trials into groups, each analysed alone.
    axes : int
        The number of `InformativeAxes` to find for each.
    n_permutations : int
        For p-values corrected over features. Zero leaves them out.
    seed, jobs : int
    **reading
        With a table, the keywords of `read_trials`, such as ``features``, ``response`` and ``state``.

    Returns
    -------
    Result
        With the tables ``information`` and ``dropped``, ``group`` if there are groups, and
        with ``axes`` the tables ``axes``, ``axis_information`` and ``axis_classes``.

    Examples
    --------
    >>> state = np.arange(300) % 3
    >>> trials = Trials(np.column_stack([state, np.arange(300) // 3]), state=state)
    >>> information(trials).tables["information"]["information_nats"].round(1).tolist()
    [1.1, 0.0]
    """
    trials = as_trials(trials, reading, reader=read_trials, analysis=information)
    trials = usable(trials)
    if trials.state is None and trials.response is None:
        raise InputError("These trials have neither states nor responses. Give one or both.")
    check_information(trials, n_permutations)
    check_axes(trials, axes)

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        alone = measure_information(part, n_permutations, seed=seed, jobs=jobs)[0]
        return Findings.joined(alone, measure_axes(part, axes, seed=seed, jobs=jobs))

    found = analyse_groups(trials, by, analyse, jobs)
    found = add_group_summary(found, credit_quantities(found.tables))
    settings = {
        **trials.source,
        "notes": trials.notes,
        "by": found.by,
        "axes": axes,
        "n_permutations": n_permutations,
    }
    summary = information_summary(found.tables, settings)
    return Result("information", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def check_information(trials: Trials, n_permutations: int) -> None:
    """Refuse a bad number of permutations, and labels that are really measurements."""
    check_permutations(n_permutations)
    _targets(trials)


def measure_information(
    trials: Trials, n_permutations: int, *, seed: int, jobs: Jobs
) -> tuple[Findings, StateInformation | None]:
    """One group's ``information`` table, and what the features say of the state, if there is one."""
    evidence, n_features = centred_evidence(trials, neutral_values(trials)), len(trials.names)
    n_shown = np.full(n_features, len(trials)) if trials.shown is None else trials.shown.sum(axis=0)
    tables, offered = [], None
    warnings: list[IdealObserverWarning] = []
    for target, (classes, given) in _targets(trials).items():
        status = np.where(n_shown < FEWEST_TRIALS, _TOO_FEW, OK).astype(object)
        if len(trials) >= FEWEST_TRIALS and classes.min() == classes.max():
            status[:] = f"one {target.split('_')[0]} only: it is the same on every trial"
        nats, p, added = np.full((3, n_features), np.nan)
        if (measurable := status == OK).any():
            nats, p = information_test(
                evidence,
                classes,
                shown=trials.shown,
                given=given,
                groups=trials.group_codes,
                n_permutations=n_permutations,
                seed=seed,
                jobs=jobs,
            )
        if measurable.any() and given is None:
            posterior, added = _together(evidence, classes, jobs)
            added *= len(trials) / np.maximum(n_shown, 1)
            if target == "state" and posterior is not None:
                offered = StateInformation(
                    posterior, float(np.max(nats * measurable * n_shown) / len(trials))
                )
            if np.isnan(added).all():
                text = f"What each feature adds about the {target} is left out: too many features or classes."
                warnings.append(NotMeasurableWarning(text))
        numbers = {"information_nats": nats, "p_corrected": p, "added_nats": added}
        table = {name: np.where(measurable, values, np.nan) for name, values in numbers.items()}
        rows = {"target": target, "feature": list(trials.names), **table, "n_trials": n_shown}
        tables.append(pd.DataFrame({**rows, "status": status.tolist()}))
    return Findings({"information": pd.concat(tables, ignore_index=True)}, warnings), offered


def credit_quantities(tables: dict[str, pd.DataFrame]) -> Iterator[Quantity]:
    """What `credit` and `information` average over groups."""
    for column, bound in {"weight": np.inf, "relative": 1, "ideal_relative": 1}.items():
        if "weights" in tables and column in tables["weights"]:
            yield Quantity(column, tables["weights"], column, -bound, bound)
    for target, table in tables["information"].groupby("target", sort=False):
        yield Quantity(f"information_{target}", table, "information_nats", 0)
    if "efficiency" in tables:
        for measure, table in tables["efficiency"].groupby("measure", sort=False):
            highest = 1 if measure == "weights" else np.inf
            yield Quantity(f"efficiency_{measure}", table.assign(feature=""), "efficiency", 0, highest)


def _together(evidence: Floats, classes: Ints, jobs: Jobs) -> tuple[Posterior | None, Floats]:
    """The posterior given all features, and what each adds to it, as far as their cost allows."""
    n_parameters = int(classes.max()) * (evidence.shape[1] + 1)
    nothing = np.full(evidence.shape[1], np.nan)
    if n_parameters > _MOST_PARAMETERS:
        return None, nothing
    with stage("Held-out posteriors"):
        model = PosteriorModel(evidence, classes)
    return model.posterior, model.added(jobs) if evidence.size * n_parameters**2 <= _MOST_WORK else nothing


def _targets(trials: Trials) -> dict[str, tuple[Ints, Ints | None]]:
    """Each target's classes, and the classes within which it is measured."""
    codes = {
        role: class_codes(values, f"The {role}")
        for role in ("state", "response")
        if (values := getattr(trials, role)) is not None
    }
    targets: dict[str, tuple[Ints, Ints | None]] = {role: (classes, None) for role, classes in codes.items()}
    if len(codes) == 2:
        targets["response_within_state"] = (codes["response"], codes["state"])
    return targets
