"""What the task offered, and what the observer used."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from idealobserver.behaviour.coding import check_states, response_counts, sizes_text
from idealobserver.behaviour.credit import level_check
from idealobserver.behaviour.credit.axes import check_axes, measure_axes
from idealobserver.behaviour.credit.constraints import constrained_fits
from idealobserver.behaviour.credit.detection.analysis import detection
from idealobserver.behaviour.credit.detection.reading import Rated, read_ratings
from idealobserver.behaviour.credit.detection.tables import measure_detection, take_own_estimates
from idealobserver.behaviour.credit.efficiency.table import measure_efficiency
from idealobserver.behaviour.credit.information import (
    check_information,
    information,
    measure_information,
)
from idealobserver.behaviour.credit.population import cell_model, one_variance, own_estimates
from idealobserver.behaviour.credit.summary import credit_summary
from idealobserver.behaviour.credit.weight_model import WeightModel, described_terms
from idealobserver.behaviour.credit.weight_tables import measure_weights
from idealobserver.behaviour.design import prepared
from idealobserver.behaviour.evidence import without_rare_samples
from idealobserver.behaviour.internal_noise import measure_internal_noise, only_if_repeated
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.population.summary import with_population
from idealobserver.behaviour.responses.choosing import TypeName, response_type_of
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.io.trials import read_trials
from idealobserver.model.lapses import LapseChoice
from idealobserver.model.variances import Variance
from idealobserver.stats.information import MOST_CLASSES
from idealobserver.stats.resampling import check_permutations

# The keywords that ratings can be read with alone. Any other needs features.
_WITHOUT_FEATURES = {"response", "state", "level", "derive", "where", "position", "state_map"}


def credit(
    trials: Trials | Source,
    *,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    response_type: TypeName | None = None,
    period: float | None = None,
    variance: Variance | Literal["auto"] = "auto",
    lapse: LapseChoice = "auto",
    delta: float | None = None,
    bias: bool = True,
    shared: bool = False,
    block: str | None = None,
    history: int = 0,
    drift: bool = False,
    control: str | Sequence[str] | None = None,
    fix: Mapping[str, float] | None = None,
    common: str | Sequence[str] | None = None,
    axes: int = 0,
    n_permutations: int = 1000,
    n_resamples: int | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Say which features were informative, which the observer used, and how efficiently.

    A feature is a number that describes a trial's stimulus, such as the contrast in one band. The state is
    what was true on that trial, and the response is what the observer said. The weights that best predict the
    responses are compared with those of an ideal observer, who predicts the state.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        Ideal weights and efficiencies need the state too. Ratings of two states need no features.
    by : str or sequence of str, optional
        The columns of the experiment's conditions, which may vary within or between participants. Each
        participant is analysed alone in each condition, and a failed fit does not stop the others. If there
        are no participants, group means are taken over the values of the first column named.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    response_type : {"binary", "ordinal", "nominal", "continuous", "circular"}, optional
        The kind of response: one of two, a rating, a choice among several, a measurement or an angle. By
        default two distinct values are binary and more than 30 distinct numbers continuous. Anything else
        must be named.
    period : float, optional
        The angle after which responses and features repeat, such as 360. It makes them circular.
    variance, lapse, delta, bias, shared
        The weight model, as in `fit_weights`.
    block : str, optional
        The column that says which block, run or session each trial was in.
    history : int
        Also weigh the responses and states of this many earlier trials. A row's order is its time.
    drift : bool
        Also follow the bias and each weight over the trials, as random walks, and test whether any changed.
    control : str or sequence of str, optional
        Columns whose effect on the response is to be allowed for. Each gets a weight, but is not counted
        among the features.
    fix : mapping of name to value, optional
        Hold a feature's weight, ``bias``, ``lapse``, ``delta``, ``state_gain`` or ``count_bias`` at a value,
        as in ``{"bias": 0}``, and test whether the responses agree with that value.
    common : str or sequence of str, optional
        Parameters, named as in ``fix``, that take one value across each participant's conditions. Whether
        they really do is tested.
    axes : int
        The number of `InformativeAxes` to find for the state and for the response. With any, more than two
        responses need no ``response_type``, and the result is then that of `information`.
    n_permutations : int
        The number of shuffles behind the information's p-values. Zero leaves the p-values out.
    n_resamples : int, optional
        The number of bootstrap resamples behind the weights' confidence intervals. By default 1,000, or none
        for a very large table.
    seed : int
        Sets the random draws. The same seed gives the same result.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.
    **reading
        With a table, the keywords of `read_trials`, such as ``features``, ``response`` and ``state``.

    Returns
    -------
    Result
        With the tables ``weights``, ``fit``, ``calibration``, ``information`` and ``dropped``;
        ``efficiency`` if there is a state, and ``level_check`` if also two intervals or a level;
        ``detection`` and ``roc`` for ratings of two states, which without features have no weights;
        ``history``, ``drift``, ``controls`` and ``comparisons`` with their options;
        ``internal_noise`` if stimuli were repeated; ``group`` if there are groups, and with participants
        ``population``, ``participants`` and ``contrasts``; and with ``axes``, the
        tables ``axes``, ``axis_information`` and ``axis_classes``.

    See Also
    --------
    fit_weights : The weights alone, as an observer who can be simulated.
    information : The information alone, with no model of the observer.
    template : Weights for the pixels of images.
    read_trials : How a table's columns are given their roles.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations 3
      to 5 and 10 to 19.

    Examples
    --------
    Two cues are equally informative. A simulated observer ignores one, and so has half the ideal efficiency:

    >>> import idealobserver as ido
    >>> task, observer = ido.cues.GaussianTask([1.0, 1.0]), ido.LinearObserver([1.0, 0.0])
    >>> result = ido.credit(ido.simulate(task, observer, n_trials=5000))
    >>> result.tables["efficiency"].set_index("measure").loc["weights", "efficiency"].round(1).item()
    0.5
    """
    model = WeightModel(variance, lapse, delta, bias, shared, n_resamples, drift)
    check_count("seed", seed)
    check_permutations(n_permutations)
    enter = partial(
        as_trials,
        analysis=credit,
        by=by,
        participant=participant,
        covariate=covariate,
        block=block,
        control=control,
        response_type=response_type,
    )
    named = {name for name, value in reading.items() if value is not None}
    if not isinstance(trials, Trials) and {"response", "state"} <= named <= _WITHOUT_FEATURES:
        is_plain = model == WeightModel(lapse=0 if lapse == 0 else "auto", n_resamples=n_resamples)
        if response_type != "ordinal" or not is_plain or any([period, history, control, fix, common, axes]):
            raise InputError(
                f"Name the features with {option('features')}. Only the ROC of ratings needs none: it takes "
                f"{option('response_type', 'ordinal')}, and no option of the weights' model."
            )
        trials = enter(trials, {name: reading[name] for name in named}, reader=read_ratings)
        return detection(
            trials, by=by, participant=participant, covariate=covariate, block=block, seed=seed, jobs=jobs
        )
    trials = usable(enter(trials, reading, reader=read_trials))
    check_axes(trials, axes)
    sizes = response_counts(trials)
    if axes and 2 < len(sizes) <= MOST_CLASSES and response_type is None and period is None:
        if model != WeightModel(n_resamples=None) or any([history, control, fix, common]):
            raise InputError(
                f"For weights on more than two responses, say what they are with {option('response_type')}."
            )
        trials = copy(trials)
        trials.notes += (
            f"The responses are {sizes_text(sizes)}. Weights and efficiencies need "
            f"{option('response_type')}.",
        )
        return information(
            trials,
            by=by,
            participant=participant,
            covariate=covariate,
            block=block,
            axes=axes,
            n_permutations=n_permutations,
            seed=seed,
            jobs=jobs,
        )
    trials, study = with_participants(trials, by, participant, covariate)
    by = study.by
    responses = response_type_of(trials, response_type, period)
    is_binary = responses.name == "binary"
    if is_binary:
        check_states(trials)
    check_information(responses.in_classes(trials), n_permutations)
    model = model.for_trials(trials, responses)
    trials, design = prepared(trials, responses.past, by=by, block=block, history=history, control=control)
    rated = Rated.of(trials, study) if responses.name == "ordinal" else None
    labels = _ideal_labels(responses, rated)
    check_levels = level_check.suits(trials, responses)
    constraints = model.constraints(trials, fix, common)
    fits = constrained_fits(trials, by, model, constraints, jobs)

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        weights, used = measure_weights(
            part, model, fitted=fits.of(part), seed=seed, jobs=jobs, check_levels=check_levels
        )
        in_classes = responses.in_classes(part)
        alone, offered = measure_information(
            in_classes, n_permutations, seed=seed, jobs=jobs, angles=period is not None
        )
        found = Findings.joined(weights, alone, measure_axes(in_classes, axes, seed=seed, jobs=jobs))
        if is_binary:
            found = Findings.joined(found, measure_internal_noise(part, responses.values(part)))
        if rated is not None:
            found = Findings.joined(found, measure_detection(part, rated))
        if part.state is None:
            return found
        efficiency, ideal_columns = measure_efficiency(part, responses, labels, used, offered, seed)
        table = found.tables["weights"]
        found.tables["weights"] = table.drop(columns="status").assign(**ideal_columns, status=table["status"])
        return Findings.joined(found, efficiency)

    found = analyse_groups(
        trials, by, analyse, jobs, prepare=without_rare_samples, suits_processes=not constraints
    )
    found = only_if_repeated(found)
    fit = found.tables["fit"]
    fit["status"] = fit.pop("status")  # after the terms that only some groups have
    found = fits.with_tests(found)
    for_all = replace(model, variance=one_variance(model, trials, fit))
    centred = _mostly_centred(found.tables["weights"])
    of_cells = partial(cell_model, model=for_all, constraints=constraints, centred=centred, jobs=jobs)
    own = [*own_estimates(found.tables), *take_own_estimates(found.tables)]
    found = add_population(found, trials, study, own, of_cells)
    settings = {
        **trials.source,
        "notes": trials.notes,
        "by": found.by,
        **study.settings(trials),
        "population_variance": for_all.variance if by else None,
        "versus_of": [] if trials.versus is None else trials.names,
        "absent_samples": trials.shown is not None and not trials.shown.all(),
        "grouped": trials.groups is not None,
        **model.settings(),
        "terms": described_terms(list(fit.columns)),
        **design,
        **({} if rated is None else rated.settings()),
        "fix": constraints.fixed,
        "common": constraints.common,
        "axes": axes,
        "n_permutations": n_permutations,
    }
    summary = with_population(credit_summary(found.tables, settings), found.tables, settings)
    return Result("credit", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def _ideal_labels(responses: ResponseType, rated: Rated | None) -> tuple[Any, ...]:
    """What the ideal observer chooses among. For ratings those are two states, the higher rated one last."""
    if responses.name != "ordinal":
        return responses.labels
    if rated is None:
        return ()
    return rated.states[::-1] if rated.falling else rated.states


def _mostly_centred(weights: pd.DataFrame) -> bool:
    """Whether the groups' own fits measured most samples from their midpoint, and not from zero."""
    return "neutral" in weights and bool((weights["neutral"] != 0).mean() > 0.5)
