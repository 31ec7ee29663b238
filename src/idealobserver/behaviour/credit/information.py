"""The information in each feature about the state and about the response."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.axes import check_axes, measure_axes
from idealobserver.behaviour.credit.ordering import exchanges, stimulus_order
from idealobserver.behaviour.credit.population import own_estimates
from idealobserver.behaviour.credit.posterior import Posterior, PosteriorModel
from idealobserver.behaviour.credit.summary import information_summary
from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.evidence import centred_evidence, neutral_values
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning, InputError, NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.labels import combined
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.result import Result
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.io.trials import read_trials
from idealobserver.stats.design import FEWEST_TRIALS
from idealobserver.stats.information import class_codes, information_test
from idealobserver.stats.resampling import check_permutations

_TOO_FEW = Reason("too few trials", f"at least {FEWEST_TRIALS} must show the feature")
# Leaving each feature out costs about n_trials × n_features × n_parameters² operations.
_MOST_WORK = 2e11
_MOST_PARAMETERS = 2000


class StateInformation(NamedTuple):
    """The posterior of the state given all features, and the most nats per trial that one carries alone."""

    posterior: Posterior
    best_alone: float


class _Target(NamedTuple):
    """What the features may say something about, and the classes within which that is measured."""

    role: str
    classes: Ints
    given: Ints | None = None

    @property
    def name(self) -> str:
        return self.role if self.given is None else f"{self.role}_within_state"


def information(
    trials: Trials | Source,
    *,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    block: str | None = None,
    axes: int = 0,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Measure each feature's information about the state and the response, for any number of classes.

    Mutual information says how much knowing a feature reduces uncertainty about a label. It is in nats: 0 for
    an unrelated feature, and ln 2 = 0.69 for one that always tells two equally common classes apart.

    This is the part of `credit` that needs no model of the observer (Schrater's equations 3 and 5). A row's
    order is its time, and the tests allow for drift and for repeated stimuli.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        With a state, a response or both.
    by : str or sequence of str, optional
        Conditions that split the trials into groups, each analysed alone.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    block : str, optional
        The column that says which block, run or session each trial was in. Permutations stay within it.
    axes : int
        The number of `InformativeAxes` to find for the state and for the response.
    n_permutations : int
        The number of shuffles behind the p-values, which are corrected for the number of features. Zero
        leaves the p-values out.
    seed : int
        Sets the random draws. The same seed gives the same result.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.
    **reading
        With a table, the keywords of `read_trials`, such as ``features``, ``response`` and ``state``.

    Returns
    -------
    Result
        With the tables ``information`` and ``dropped``, ``group`` if there are groups, and
        with ``axes`` the tables ``axes``, ``axis_information`` and ``axis_classes``.

    See Also
    --------
    feature_information : The same measure on plain arrays, without tests.
    credit : Adds weights and efficiencies.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations 3
      to 6.

    Examples
    --------
    The first feature gives away which of three states held (ln 3 = 1.1 nats). The second says nothing:

    >>> state = np.arange(300) % 3
    >>> trials = Trials(np.column_stack([state, np.arange(300) // 3]), state=state)
    >>> information(trials).tables["information"]["information_nats"].round(1).tolist()
    [1.1, 0.0]
    """
    trials = as_trials(
        trials,
        reading,
        reader=read_trials,
        analysis=information,
        by=by,
        participant=participant,
        covariate=covariate,
        block=block,
    )
    trials = usable(trials)
    if trials.state is None and trials.response is None:
        raise InputError("These trials have neither states nor responses. Give one or both.")
    check_information(trials, n_permutations)
    check_axes(trials, axes)
    trials, study = with_participants(trials, by, participant, covariate)
    trials, design = with_context(trials, past=lambda _: {}, block=block)

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        alone = measure_information(part, n_permutations, seed=seed, jobs=jobs)[0]
        return Findings.joined(alone, measure_axes(part, axes, seed=seed, jobs=jobs))

    found = analyse_groups(trials, study.by, analyse, jobs)
    found = add_population(found, trials, study, own_estimates(found.tables))
    settings = {
        **trials.source,
        "notes": trials.notes,
        "by": found.by,
        **study.settings(trials),
        "block": design["block"],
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
    trials: Trials, n_permutations: int, *, seed: int, jobs: Jobs, angles: bool = False
) -> tuple[Findings, StateInformation | None]:
    """One group's ``information`` table, and what the features say of the state, if there is one.

    A weighted sum of ``angles`` means nothing, so they are only taken one at a time.
    """
    evidence = centred_evidence(trials, neutral_values(trials))
    n_features = len(trials.names)
    n_shown = np.full(n_features, len(trials)) if trials.shown is None else trials.shown.sum(axis=0)
    order = stimulus_order(trials)
    exchange = exchanges(trials, order)
    copies = None
    if order.stimuli is not None:  # with its intervals swapped, a stimulus gives other evidence
        copies = combined(len(trials), order.stimuli, exchange["response"].signs)
    tables = []
    offered = None
    warnings: list[IdealObserverWarning] = []
    for target in _targets(trials):
        statuses = _statuses(target, n_shown)
        measurable = np.array([status == OK for status in statuses])
        nats, p, added = np.full((3, n_features), np.nan)
        if measurable.any():
            nats, p = information_test(
                evidence,
                target.classes,
                shown=trials.shown,
                given=target.given,
                exchange=exchange[target.name],
                copies=copies,
                n_permutations=n_permutations,
                seed=seed,
                jobs=jobs,
            )
        if measurable.any() and target.given is None and not angles:
            posterior, added = _together(evidence, target.classes, order.stimuli, jobs)
            added *= len(trials) / np.maximum(n_shown, 1)  # per trial that showed the feature
            if target.role == "state" and posterior is not None:
                best_alone = float(np.max(nats * measurable * n_shown) / len(trials))
                offered = StateInformation(posterior, best_alone)
            if np.isnan(added).all():
                what = f"What each feature adds about the {target.role}"
                warnings.append(NotMeasurableWarning(f"{what} is left out: too many features or classes."))
        numbers = {"information_nats": nats, "p_corrected": p, "added_nats": added}
        table = {
            "target": target.name,
            "feature": list(trials.names),
            **{name: np.where(measurable, values, np.nan) for name, values in numbers.items()},
            "n_trials": n_shown,
            "status": statuses,
        }
        tables.append(pd.DataFrame(table))
    return Findings({"information": pd.concat(tables, ignore_index=True)}, warnings), offered


def _together(
    evidence: Floats, classes: Ints, stimuli: Ints | None, jobs: Jobs
) -> tuple[Posterior | None, Floats]:
    """The posterior given all features, and what each adds to it, as far as their cost allows."""
    n_parameters = int(classes.max()) * (evidence.shape[1] + 1)
    nothing = np.full(evidence.shape[1], np.nan)
    if n_parameters > _MOST_PARAMETERS:
        return None, nothing
    with stage("Held-out posteriors"):
        model = PosteriorModel(evidence, classes, stimuli)
    if evidence.size * n_parameters**2 > _MOST_WORK:
        return model.posterior, nothing
    return model.posterior, model.added(jobs)


def _targets(trials: Trials) -> list[_Target]:
    codes = {
        role: class_codes(trials.coded(role), f"The {role}")
        for role in ("state", "response")
        if getattr(trials, role) is not None
    }
    targets = [_Target(role, classes) for role, classes in codes.items()]
    if len(codes) == 2:
        targets.append(_Target("response", codes["response"], given=codes["state"]))
    return targets


def _statuses(target: _Target, n_shown: Ints) -> list[Status]:
    if len(target.classes) >= FEWEST_TRIALS and target.classes.min() == target.classes.max():
        return [Reason(f"one {target.role} only", "it is the same on every trial")] * len(n_shown)
    return [_TOO_FEW if n < FEWEST_TRIALS else OK for n in n_shown]
