"""Whether an observer fused cues optimally."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from idealobserver.behaviour.constraints import fit_sets
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.population.summary import with_population
from idealobserver.behaviour.responses.choosing import TypeName
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.cues.fusing.constraints import checked_constraints, fit_together
from idealobserver.cues.fusing.cue_sets import combinations_in
from idealobserver.cues.fusing.design import time_order, with_design
from idealobserver.cues.fusing.group_fit import GroupFit
from idealobserver.cues.fusing.over_time import time_findings
from idealobserver.cues.fusing.population import cell_model
from idealobserver.cues.fusing.quantities import own_estimates
from idealobserver.cues.fusing.reading import read_cues, share_single_cues, with_absent_cues
from idealobserver.cues.fusing.responses import ResponseModel, as_numeric, fused_type, with_unwrapped_cues
from idealobserver.cues.fusing.summary import fusion_summary
from idealobserver.cues.fusing.tables import fusion_findings
from idealobserver.cues.inferring.analysis import infer_causes
from idealobserver.cues.inferring.reading import for_model
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.model.lapses import LAPSE, checked_rate
from idealobserver.model.terms import Bias

# Every set of cues that is shown has parameters of its own, and six cues can already form 63 sets.
MOST_CUES = 6


def fuse(
    trials: Trials | Source,
    *,
    model: Literal["linear", "causal"] = "linear",
    judged: str | None = None,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    max_conflict: float | None = None,
    response_type: TypeName | None = None,
    period: float | None = None,
    lapse: Literal["fit"] | float | None = "fit",
    continuous: bool = False,
    unit_gain: bool = False,
    block: str | None = None,
    history: int = 0,
    control: str | Sequence[str] | None = None,
    fix: Mapping[str, float] | None = None,
    common: str | Sequence[str] | None = None,
    drift: bool = False,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Test whether an observer combined cues optimally, from single-cue and combined trials.

    Trials with one cue measure that cue's noise σ. An optimal observer weighs each cue by its reliability
    1/σ², so those trials predict the weights and the σ of trials with several cues. This compares the
    predictions with what the observer did. The weights can be measured only where the cues conflict.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        From `read_cues`, or a table with one column per cue, which is NaN where the cue was absent. All cues
        are in the same unit, such as degrees.
    model : {"linear", "causal"}
        ``"causal"`` fits causal inference to two cues, and compares it with forced fusion and segregation.
    judged : str, optional
        For the causal model, what the responses are about: the name of a cue, ``"same"`` for judgements of
        whether the cues had one cause, or a column that names the judged cue on each trial.
    by : str or sequence of str, optional
        The columns of the experiment's factors, within or between participants. Each condition is fitted
        separately. A single-cue trial whose cell in a factor is empty is used at every level of it. Without
        participants, group means are taken over the levels of the first factor.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    max_conflict : float, optional
        In the cues' unit. Trials whose cues differ by more are left out of the main fit, and used only to
        show how the weights change with conflict.
    response_type : {"binary", "ordinal", "continuous", "circular"}, optional
        By default two values are binary, and more than ten numbers are continuous unless they look like
        angles. Ordinal responses are ratings of the quantity that the cues signal.
    period : float, optional
        The angle after which cues and responses repeat, such as 360. It makes them circular.
    lapse : "fit" or float
        The share of responses that are guesses or outliers, the same for all of a group's sets of cues.
    continuous : bool
        The same as ``response_type="continuous"``.
    unit_gain : bool
        Take continuous responses to move one for one with the cues, so that σ is the plain residual spread.
        By default that spread is divided by the fitted gain, which a prior lowers.
    block : str, optional
        The column that says which block, run or session each trial was in.
    history : int
        Also fit the influence of the responses on this many earlier trials. The rows must be in the order in
        which the trials were run.
    control : str or sequence of str, optional
        Columns whose influence on the response is fitted and so held constant. Their weights, like the
        history's, are the same whichever cues were shown.
    fix : mapping of name to value, optional
        Hold ``lapse``, or the ``bias`` of every set of cues, at a value, and test that value, as in
        ``{"lapse": 0}``.
    common : str or sequence of str, optional
        ``"lapse"`` or ``"bias"``: give it one value in all of a participant's conditions, and test that.
    drift : bool
        Also follow the bias, and the cues' weights on combined trials, over time.
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.
    **reading
        With a table, the keywords of `read_cues`, such as ``cues`` and ``response``.

    Returns
    -------
    Result
        With the tables ``fusion``, ``models``, ``conditions``, ``conflict`` and ``dropped``; ``group``
        if there are groups, and with participants ``population``, ``participants`` and ``contrasts``; and
        ``history``, ``controls``, ``comparisons`` and ``drift`` with their options. The causal model
        has ``causal`` and ``bias`` in place of ``fusion``, ``conditions`` and ``conflict``.

    See Also
    --------
    read_cues : Read the table first.
    weak_fusion : The rule that is tested.
    CueConflict, FusionObserver : Simulate such an experiment.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 1.
    - Körding and others (2007), for causal inference.

    Examples
    --------
    A simulated observer whose first cue has half the noise of the second should give it 4/5 of the weight:

    >>> import idealobserver as ido
    >>> task = ido.cues.CueConflict(range(-6, 7), conflicts=[-2, 0, 2])
    >>> result = fuse(ido.simulate(task, ido.cues.FusionObserver([2, 4]), n_trials=20_000))
    >>> result.tables["fusion"][["cue", "predicted_weight", "observed_weight"]].round(1)
      cue  predicted_weight  observed_weight
    0   a               0.8              0.8
    1   b               0.2              0.2
    """
    trials = as_trials(
        trials,
        reading,
        reader=read_cues,
        analysis=fuse,
        by=by,
        participant=participant,
        covariate=covariate,
        block=block,
        control=control,
    )
    _check(trials, max_conflict, seed)
    trials = usable(with_absent_cues(trials))
    linear_only = {
        "max_conflict": max_conflict,
        "unit_gain": unit_gain,
        "drift": drift,
        "history": history or None,
        "control": control,
        "fix": fix,
        "common": common,
    }
    trials = for_model(trials, model, judged, linear_only)
    kind = fused_type(trials, response_type, period, continuous)
    lapse = checked_rate("lapse", "fit" if lapse is None else lapse, ["fit"], kind.family.most_lapse)
    responses = ResponseModel(kind, unit_gain=unit_gain or period is not None, lapse=lapse)
    _check_applicable(responses, model)
    constraints = checked_constraints(fix, common, responses)
    responses = replace(responses, from_zero=Bias.name in constraints.names)
    lapse = constraints.fixed.get(LAPSE, responses.lapse)
    if period is not None:
        trials = with_unwrapped_cues(trials, period)
    trials, study = with_participants(trials, by, participant, covariate)
    by = study.by
    trials, design = with_design(trials, responses, by=by, block=block, history=history, control=control)
    trials = as_numeric(usable(trials), responses)
    shared = share_single_cues(trials, by) if by else trials
    if model == "causal":
        return infer_causes(
            shared, study, kind.labels, design, lapse=lapse, order_of=time_order, seed=seed, jobs=jobs
        )
    combinations = combinations_in(trials)
    limit = np.inf if max_conflict is None else max_conflict
    fit_group = partial(GroupFit, combinations=combinations, model=responses, max_conflict=limit)
    fit_set = partial(fit_together, fit_group=fit_group, constraints=constraints)
    fits = fit_sets(shared, by, constraints, fit_set, jobs)

    def analyse(part: Trials, _: Jobs) -> Findings:
        group = fits.of(part) or fit_group(part)
        return Findings.joined(fusion_findings(group, seed), time_findings(group, drift=drift))

    found = fits.with_tests(analyse_groups(shared, by, analyse, jobs, suits_processes=not constraints))
    of_population = replace(responses, lapse=lapse)
    if responses.continuous and set(found.tables["conditions"]["gain"].dropna()) == {1}:
        of_population = replace(of_population, unit_gain=True)  # as every own fit had to assume
    of_cells = partial(
        cell_model,
        combinations=combinations,
        model=of_population,
        max_conflict=limit,
        constraints=constraints,
        factors=by[1:],
    )
    found = add_population(found, shared, study, own_estimates(found.tables["fusion"]), of_cells)
    n_dropped = int(found.tables["dropped"]["n_trials"].sum())
    settings = {
        **trials.source,
        "notes": trials.notes,
        "cues": trials.names,
        "by": found.by,
        **study.settings(shared),
        **kind.settings(),
        "continuous": responses.continuous,
        "unit_gain": unit_gain,
        "lapse": lapse,
        "population_lapse": of_population.lapse if by else None,
        **design,
        "fix": constraints.fixed,
        "common": constraints.common,
        "drift": drift,
        "max_conflict": max_conflict,
        "n_trials": len(trials) + len(trials.dropped) - n_dropped,
    }
    summary = with_population(fusion_summary(found.tables, settings), found.tables, settings)
    return Result("fuse", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def _check(trials: Trials, max_conflict: float | None, seed: int) -> None:
    if not isinstance(trials, Trials) or (trials.source.get("features") and len(trials.dropped)):
        raise InputError(
            "Read the table with `ido.cues.read_cues`, which keeps the trials where a cue is empty, or wrap "
            "arrays in `ido.Trials`."
        )
    if not 2 <= len(trials.names) <= MOST_CUES:
        raise InputError(
            f"The cues are {listing(trials.names)}. Name from 2 to {MOST_CUES} with {option('cues')}."
        )
    if max_conflict is not None and not max_conflict >= 0:
        raise InputError(
            f"{option('max_conflict')} is {max_conflict}. Give a size of 0 or more, in the cues' units."
        )
    check_count("seed", seed)


def _check_applicable(responses: ResponseModel, model: str) -> None:
    name = responses.kind.name
    if responses.unit_gain and not responses.continuous:
        raise InputError(f"{option('unit_gain')} does not apply to {name} responses. Leave it out.")
    if model == "causal" and (responses.rated or responses.period):
        raise InputError(
            f"{option('model', 'causal')} takes two responses or measurements on a line, and these are "
            f"{name}. Derive one of those, or leave it out."
        )
