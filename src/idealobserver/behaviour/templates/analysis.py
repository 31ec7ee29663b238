"""The template that an observer applied to the stimulus."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.coding import check_states, response_labels
from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.internal_noise import measure_internal_noise, only_if_repeated
from idealobserver.behaviour.levels import with_level
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.responses.choosing import TypeName, response_type_of
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.templates.design import outcomes, remembered, two_conditions, with_pulls
from idealobserver.behaviour.templates.estimates import measure_efficiency, measure_template
from idealobserver.behaviour.templates.experiment import Experiment, Plan
from idealobserver.behaviour.templates.maps import measure_maps
from idealobserver.behaviour.templates.pooling import is_factor, pooled, with_difference
from idealobserver.behaviour.templates.reading import read_for_template
from idealobserver.behaviour.templates.signal import with_signal
from idealobserver.behaviour.templates.summary import template_summary
from idealobserver.behaviour.templates.underlay import read_underlay
from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, labelled, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.media.stimuli import read_template
from idealobserver.io.tables.reading import Source
from idealobserver.model.lapses import LapseChoice, checked_rate
from idealobserver.stats.resampling import check_permutations

# In pixels. A wider blur can only be a mistake.
_WIDEST_BLUR = 1e6


def template(
    trials: Trials | Source,
    *,
    method: Literal["smooth", "average", "bubbles"] = "smooth",
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    response_type: TypeName | None = None,
    period: float | None = None,
    block: str | None = None,
    history: int = 0,
    control: str | Sequence[str] | None = None,
    lapse: LapseChoice = "auto",
    compare: str | None = None,
    ideal: ArrayLike | str | PathLike[str] | None = None,
    scales: Sequence[float] | None = None,
    underlay: ArrayLike | str | PathLike[str] | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Say which pixels of the stimulus drove the response.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        With responses, and features of one to three dimensions. They may be the noise alone, or the whole
        stimulus. A signal's state and level are looked for among the conditions unless they are named, and a
        signal that none accounts for is refused. For measurements and angles the state is the true value.
    method : {"smooth", "average", "bubbles"}
        The model's weights under a smoothness prior; the classification image, corrected for correlated
        noise; or the masks of correct trials less those of errors.
    by : str or sequence of str, optional
        Factors, within or between participants. Each participant gets a template in each condition.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    response_type : {"binary", "ordinal", "nominal", "continuous", "circular"}, optional
        By default two values are binary and more than 30 numbers continuous. Anything else must be named.
        A nominal response gives each class a template, on the first axis, in sort order.
    period : float, optional
        The angle after which responses repeat, such as 360. It makes them circular.
    block : str, optional
        A condition, such as the session, within which responses are centred and permuted.
    history : int
        Also weigh the responses and states of this many earlier trials. A row's order is its time.
    control : str or sequence of str, optional
        Conditions to hold constant. They get weights, and what they explain is kept out of the maps.
    lapse : "auto", "fit" or float
        The smooth fit's lapse rate: kept if the data determine it and need it, always fitted, or fixed.
        Measurements and angles have one with either method.
    compare : str, optional
        A condition with two labels, or ``"state"``. The later's template is tested against the earlier's.
        With participants, it is tested over them like a factor.
    ideal : array or path, optional
        A template to measure efficiency against. Simulated trials bring their own.
    scales : sequence of float, optional
        The Gaussian blurs, in pixels, over which z is searched. By default 0, 1, 2 and so on.
    underlay : array or path, optional
        A picture in the shape of one stimulus, or of one frame: an image file, or an array or its file. The
        main figure then shows the template's reliable parts over it. Trials of `Bubbles` bring their own.
    n_permutations : int
        Zero leaves the p-values out.
    seed : int
    jobs : int
        Workers. The result does not depend on their number.
    **reading
        With a table, either ``stimuli`` and the other keywords of `read_stimuli`; or, if the pixels are
        columns, ``features`` and the other keywords of `read_trials`, with the ``shape`` of one stimulus.
        `Trials` that lack a ``state`` or a ``level`` take those two as well. For either, ``"none"`` says
        that there is none to look for.

    Returns
    -------
    Result
        With the arrays ``template``, ``uncorrected``, ``z``, ``p_corrected`` and ``p_cluster``, shaped as one
        stimulus, and the tables ``fit``, ``tests``, ``clusters`` and ``dropped``. The manual lists the rest.

    See Also
    --------
    read_stimuli : Reads a table of trials with their stored stimuli.
    credit : The weights of a few named features.
    PixelNoise, Bubbles, TemplateObserver : Simulate such an experiment.

    References
    ----------
    - Ahumada, A. and Lovell, J. (1971). Stimulus features in signal detection. J. Acoust. Soc. Am. 49,
      1751–1756.
    - Abbey, C., Eckstein, M. and Bochud, F. (1999). Estimation of human-observer templates in
      two-alternative forced-choice experiments. Proceedings of SPIE, 284–295.
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis.

    Examples
    --------
    >>> import idealobserver as ido
    >>> bump = np.exp(-0.5 * ((np.arange(40) - 10) / 3) ** 2)
    >>> trials = ido.simulate(ido.PixelNoise(bump / 2), ido.TemplateObserver(bump), n_trials=2000)
    >>> int(ido.template(trials).arrays["template"].argmax())
    10
    """
    check_choice("method", method, ("smooth", "average", "bubbles"))
    check_permutations(n_permutations)
    check_count("seed", seed)
    scales = _checked_scales(scales)
    bubbles = method == "bubbles"
    _check_method(method, reading.get("bubble_sigma"), response_type, period)
    entered = usable(
        _entered(
            trials,
            reading,
            by=by,
            participant=participant,
            covariate=covariate,
            block=block,
            control=control,
            compare=compare,
            response_type=response_type,
        )
    )
    picture = read_underlay(underlay, entered)
    trials, study = with_participants(entered, by, participant, covariate)
    if compare is not None and study.by == [compare] and by is None:  # two people, as two conditions
        trials, study = with_participants(entered, by, "none", covariate)
    trials, blocks = labelled(trials, block, "block")
    factor = None  # the compared column, if no participant has both of its labels in one condition
    if compare not in (None, "state"):
        trials, (compare,) = labelled(trials, compare, "compare")
        if is_factor(trials, study, compare):
            two_conditions(trials, compare)  # refuses any other number
            factor = compare
            study = replace(study, by=list(dict.fromkeys([*study.by, factor])))
            compare = None
    trials, group_columns = labelled(trials, study.by)
    trials = usable(trials)
    kind = ResponseType()  # binary, as correctness is
    if not bubbles:
        kind = response_type_of(trials, response_type, period, features_too=False)
    is_binary = kind.name == "binary"
    lapse = checked_rate("lapse", lapse, ("auto", "fit"), kind.family.most_lapse)
    if method != "smooth" and lapse != "auto" and not kind.family.has_outliers:
        raise InputError(
            f"{option('lapse')} would have no effect with {option('method', method)}. Leave that out."
        )
    apart = [*group_columns, *blocks]
    if bubbles or trials.source.get("no_state"):
        trials = with_level(trials, used=apart)
    else:
        trials = with_signal(trials, apart=apart, control=control)
    if is_binary and not bubbles:
        kind = ResponseType(response_labels(trials))  # a state may have turned correctness into choices
        if history:
            check_states(trials)
    past = remembered(trials) if bubbles else kind.past
    trials, design = with_context(trials, past=past, block=block, history=history, control=control)
    trials = with_pulls(usable(trials), kind)
    if is_binary:
        trials, labels = outcomes(trials, bubbles=bubbles)
        kind = ResponseType(labels)
    if bubbles and (trials.versus is not None or ideal is not None):
        raise InputError(
            f"Bubbles takes one mask per trial, and no ideal. Leave out {option('versus')} and "
            f"{option('ideal')}."
        )
    plan = Plan(
        method=method,
        kind=kind,
        block=trials.condition(block, "block") if block else None,
        compare=compare,
        compared=[] if compare is None else two_conditions(trials, compare),
        scales=scales,
        ideal=None if bubbles else _ideal(ideal, trials, kind),
        lapse=lapse,
        n_permutations=n_permutations,
        seed=seed,
    )

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        experiment = Experiment(part, plan)
        parts = [measure_template(experiment), measure_maps(experiment, jobs)]
        if is_binary:
            parts.append(measure_internal_noise(part, kind.values(part), experiment.blocks))
        return Findings.joined(*parts, measure_efficiency(experiment))

    found = only_if_repeated(analyse_groups(trials, group_columns, analyse, jobs))
    if group_columns:
        found = pooled(found, trials, study, plan, jobs)
        if factor is not None:
            found = with_difference(found, factor, two_conditions(trials, factor))
    else:
        found = replace(found, arrays={name: stack[0] for name, stack in found.arrays.items()})
    if picture is not None:
        found.arrays["underlay"] = picture
    settings = {
        **trials.source,
        **{name: value for name, value in vars(plan).items() if name not in ("kind", "ideal", "seed")},
        **design,
        "notes": trials.notes,
        "by": found.by,
        **study.settings(trials),
        **kind.settings(),
        "shape": trials.feature_shape,
        "names": trials.names if trials.source.get("features") else [],
        "n_intervals": len(trials.intervals),
        "strata": [role for role in ("state", "groups", "level") if getattr(trials, role) is not None],
    }
    summary = template_summary(found.tables, settings)
    return Result(
        "template", summary, found.tables, found.arrays, warnings=found.warn(), settings=settings, seed=seed
    )


def _check_method(
    method: str, bubble_sigma: float | None, response_type: TypeName | None, period: float | None
) -> None:
    """Refuse the option of Bubbles with another method, and with Bubbles those of other responses."""
    if method != "bubbles" and bubble_sigma is not None:
        raise InputError(
            f"{option('bubble_sigma')} would have no effect with {option('method', method)}. Leave that out, "
            f"or use {option('method', 'bubbles')}."
        )
    if method == "bubbles" and (response_type not in (None, "binary") or period is not None):
        raise InputError(
            f"Bubbles predicts only whether a response was correct. Leave out {option('response_type')} and "
            f"{option('period')}, or use {option('method', 'average')} on the masks."
        )


def _entered(given: Trials | Source, reading: dict[str, Any], **design: Any) -> Trials:
    """The trials. Those that were read already may still be told their state's and level's columns."""
    late = {}
    if isinstance(given, Trials):
        late = {role: reading.pop(role, None) for role in ("state", "level") if getattr(given, role) is None}
    elif reading.get("state") == "none":
        late = {"state": reading.pop("state")}
    trials = as_trials(given, reading, reader=read_for_template, analysis=template, **design)
    for role, name in late.items():
        if name == "none":
            trials.source = {**trials.source, f"no_{role}": True}
        elif name is not None:
            column = trials.condition(name, role)
            setattr(trials, role, trials.table[column].to_numpy())
            trials.source = {**trials.source, role: column}
    return trials


def _checked_scales(scales: Sequence[float] | None) -> list[float] | None:
    """The blurs in rising order, once each."""
    if scales is None:
        return None
    is_list = np.ndim(scales) == 1 and len(scales) > 0
    if not is_list or not all(0 <= each < _WIDEST_BLUR for each in scales):
        raise InputError(
            f"{option('scales')} is {scales!r}. Give a list of blurs in pixels, with 0 for none."
        )
    return sorted(set(map(float, scales)))


def _ideal(
    given: ArrayLike | str | PathLike[str] | None, trials: Trials, kind: ResponseType
) -> Floats | None:
    """The template to measure efficiency against: the one that is given, or else the trials' own."""
    if given is None:
        known = trials.ideal
        if not isinstance(known, LinearObserver) or not known.weights.any() or kind.name == "nominal":
            return None
        if kind.name == "binary":
            return known.weights_towards(trials, kind.labels[1])
        return known.weights_for(trials)
    ideal = read_template(given) if isinstance(given, str | PathLike) else as_floats(given, "ideal")
    if kind.name == "nominal":  # whose efficiency has a status, whatever the shape
        return ideal
    sides = tuple(side for side in trials.feature_shape if side > 1)
    if ideal.squeeze().shape != sides or not np.isfinite(ideal).all():
        raise InputError(
            f"The ideal template has shape {ideal.shape}, and a stimulus has {trials.feature_shape}. "
            "Give a finite number for each pixel."
        )
    return ideal
