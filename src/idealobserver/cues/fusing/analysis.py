"""Whether an observer fused cues optimally."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import response_labels
from idealobserver.behaviour.constraints import fit_sets
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.population.summary import with_population
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.cues.fusing.conditions import ResponseModel
from idealobserver.cues.fusing.constraints import checked_constraints, fit_together
from idealobserver.cues.fusing.design import time_order, with_design
from idealobserver.cues.fusing.group_fit import GroupFit
from idealobserver.cues.fusing.joint_model import Cues
from idealobserver.cues.fusing.over_time import time_findings
from idealobserver.cues.fusing.population import cell_model
from idealobserver.cues.fusing.quantities import own_estimates
from idealobserver.cues.fusing.reading import read_cues, share_single_cues, with_absent_cues
from idealobserver.cues.fusing.summary import fusion_summary
from idealobserver.cues.fusing.tables import fusion_findings
from idealobserver.cues.inferring.analysis import infer_causes
from idealobserver.cues.inferring.reading import for_model
from idealobserver.io.entry import as_trials
from idealobserver.io.labels import MOST_CODES
from idealobserver.io.tables.reading import Source
from idealobserver.model.lapses import LAPSE, checked_rate
from idealobserver.model.terms import Bias

MOST_CUES = 6
# Two responses that make up this share are still two responses, however many stray codes there are.
_MOSTLY_TWO = 0.8


def fuse(
    trials: Trials | Source,
    *,
    model: Literal["linear", "causal"] = "linear",
    judged: str | None = None,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    max_conflict: float | None = None,
    lapse: Literal["fit"] | float | None = None,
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
    """Predict each cue's weight and the combined σ from single-cue trials, and test them on combined ones.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        From `read_cues`, or with one feature a cue and NaN where it is absent. All cues are in one unit.
    model : {"linear", "causal"}
        ``"causal"`` fits causal inference to two cues, and compares it with forced fusion and segregation.
    judged : str, optional
        What the causal model's responses are about: a cue, ``"same"`` for judgements of one cause or two,
        or the column that names each trial's cue.
    by : str or sequence of str, optional
        Factors, within or between participants. A single-cue trial whose cell in one of them is empty
        serves every level of it. Without participants, means are taken over the first.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    max_conflict : float, optional
        Trials whose cues differ by more than this count only for weight against conflict.
    lapse : float or "fit", optional
        The share of binary responses that are guesses, the same in all of a group's conditions. By default
        the estimates assume none, and the tests of the models allow for them where they are evident.
    continuous : bool
        Take responses as measurements even if they have ten values or fewer.
    unit_gain : bool
        Take continuous responses to move one for one with the cues, so that σ is the plain residual spread.
        By default that spread is divided by the fitted gain, which a prior lowers.
    block : str, optional
        The condition that says which block, run or session each trial was in.
    history : int
        Also weigh the responses of this many earlier trials. A row's order is its time.
    control : str or sequence of str, optional
        Conditions to hold constant. Their weights, like the history's, are the same for all sets of cues.
    fix : mapping of name to value, optional
        Hold ``lapse``, or the ``bias`` of every set of cues, and test it.
    common : str or sequence of str, optional
        Either of those, to be shared by each participant's conditions, and tested.
    drift : bool
        Also follow the bias, and the cues' weights on combined trials, over time.
    seed, jobs : int
    **reading
        With a table, the keywords of `read_cues`, such as ``cues`` and ``response``.

    Returns
    -------
    Result
        With the tables ``fusion``, ``models``, ``conditions``, ``conflict`` and ``dropped``; ``group``
        if there are groups, and with participants ``population``, ``participants`` and ``contrasts``; and
        ``history``, ``controls``, ``comparisons`` and ``drift`` with their options. The causal model
        has ``causal`` and ``bias`` in place of ``fusion``, ``conditions`` and ``conflict``.

    Examples
    --------
    >>> import idealobserver as ido
    >>> task = ido.cues.CueConflict(range(-6, 7), conflicts=[-2, 0, 2])
    >>> result = fuse(ido.simulate(task, ido.cues.FusionObserver([2, 4]), n_trials=20_000))
    >>> result.tables["fusion"][["cue", "predicted_weight", "observed_weight"]].round(1)
      cue  predicted_weight  observed_weight
    0   a               0.8              0.8
    1   b               0.2              0.2
    """
    trials = as_trials(trials, reading, reader=read_cues, analysis=fuse)
    _check(trials, max_conflict, lapse, seed)
    trials = usable(with_absent_cues(trials))
    linear_only = {"max_conflict": max_conflict, "unit_gain": unit_gain, "drift": drift}
    linear_only |= {"history": history or None, "control": control, "fix": fix, "common": common}
    trials = for_model(trials, model, judged, linear_only)
    labels = _labels(trials, continuous)
    responses = ResponseModel(not labels, unit_gain, lapse or 0.0)
    _check_applicable(responses, trials)
    constraints = checked_constraints(fix, common, has_lapse=bool(labels) and lapse in (None, "fit"))
    responses = replace(responses, from_zero=Bias.name in constraints.names)
    if LAPSE in constraints.names:
        lapse = constraints.fixed.get(LAPSE, "fit")
        responses = replace(responses, lapse=0.0)  # the rate is added together with its constraint
    trials, study = with_participants(trials, by, participant, covariate)
    by = study.by
    trials, design = with_design(trials, labels, by=by, block=block, history=history, control=control)
    trials = _numeric_responses(usable(trials), labels)
    shared = share_single_cues(trials, by) if by else trials
    if model == "causal":
        return infer_causes(
            shared, study, labels, design, lapse=lapse, order_of=time_order, seed=seed, jobs=jobs
        )
    combinations = _combinations(trials)
    limit = np.inf if max_conflict is None else max_conflict
    watch_lapses = lapse is None and not responses.continuous
    fit_group = partial(
        GroupFit, combinations=combinations, model=responses, max_conflict=limit, watch_lapses=watch_lapses
    )
    fit_set = partial(fit_together, fit_group=fit_group, constraints=constraints)
    fits = fit_sets(shared, by, constraints, fit_set, jobs)

    def analyse(part: Trials, _: Jobs) -> Findings:
        group = fits.of(part) or fit_group(part)
        return Findings.joined(fusion_findings(group, lapse or 0, seed), time_findings(group, drift=drift))

    found = fits.with_tests(analyse_groups(shared, by, analyse, jobs))
    if not responses.continuous:
        for_all = replace(responses, lapse="fit" if lapse is None else lapse)
    else:
        gains = set(found.tables["conditions"]["gain"].dropna())
        for_all = replace(responses, unit_gain=unit_gain or gains == {1})  # as every own fit had to assume
    of_cells = partial(
        cell_model,
        combinations=combinations,
        model=for_all,
        max_conflict=limit,
        constraints=constraints,
        factors=by[1:],
    )
    found = add_population(found, shared, study, own_estimates(found.tables["fusion"]), of_cells)
    settings = {
        **trials.source,
        "notes": trials.notes,
        "cues": trials.names,
        "by": found.by,
        **study.settings(shared),
        **dict(zip(("negative", "positive"), labels, strict=False)),
        "continuous": responses.continuous,
        "unit_gain": unit_gain,
        "lapse": lapse or 0.0,
        "population_lapse": for_all.lapse if by else None,
        **design,
        "fix": constraints.fixed,
        "common": constraints.common,
        "drift": drift,
        "max_conflict": max_conflict,
        "n_trials": len(trials) + len(trials.dropped) - int(found.tables["dropped"]["n_trials"].sum()),
    }
    summary = with_population(fusion_summary(found.tables, settings), found.tables, settings)
    return Result("fuse", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def _check(trials: Trials, max_conflict: float | None, lapse: object, seed: int) -> None:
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
    if lapse is not None:
        checked_rate("lapse", lapse, ["fit"])
    check_count("seed", seed)


def _check_applicable(model: ResponseModel, trials: Trials) -> None:
    if model.unit_gain and not model.continuous:
        raise InputError(f"{option('unit_gain')} does not apply to binary responses. Leave it out.")
    if model.continuous and (model.lapse or trials.positive is not None):
        name = "lapse" if model.lapse else "positive"
        raise InputError(f"{option(name)} does not apply to continuous responses. Leave it out.")


def _labels(trials: Trials, continuous: bool) -> tuple[Any, ...]:
    """The two responses, or none if they are measurements."""
    shares = pd.Series([] if trials.response is None else trials.response).value_counts(normalize=True)
    many = len(shares) > MOST_CODES and shares.iloc[:2].sum() < _MOSTLY_TWO
    if len(shares) and (continuous or many):
        return ()
    return response_labels(trials, otherwise=f"If they are measurements, add {option('continuous', True)}.")


def _numeric_responses(trials: Trials, labels: tuple[Any, ...]) -> Trials:
    """Responses as ±1 for these labels, or as measurements."""
    coded = copy(trials)
    if labels:
        coded.response = np.where(trials.coded("response").means(labels[1]), 1.0, -1.0)
        return coded
    responses = pd.Series(trials.response)
    if responses.dtype != float:  # a new array would be encoded anew
        coded.response = pd.to_numeric(responses, errors="coerce").to_numpy(float)
    if (wrong := ~np.isfinite(np.asarray(coded.response))).any():
        raise InputError(
            f"Continuous responses must be finite numbers, but one is `{responses[wrong].iloc[0]}`. "
            "Correct or empty such cells."
        )
    return coded


def _combinations(trials: Trials) -> list[Cues]:
    """The sets of cues that were shown together, largest first. If there are none, all the cues."""
    assert trials.shown is not None
    every = np.arange(len(trials.names))
    bits = 1 << every  # each set of cues is one whole number
    sets = [tuple(every[(code & bits) > 0].tolist()) for code in np.unique(trials.shown @ bits)]
    found = sorted((cues for cues in sets if len(cues) > 1), key=lambda cues: (-len(cues), cues))
    return found or [tuple(every.tolist())]
