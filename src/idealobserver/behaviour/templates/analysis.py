"""The template that an observer applied to the stimulus."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.internal_noise import measure_internal_noise, only_if_repeated
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.behaviour.templates.design import outcomes, two_conditions
from idealobserver.behaviour.templates.estimates import measure_efficiency, measure_template
from idealobserver.behaviour.templates.experiment import Experiment, Plan
from idealobserver.behaviour.templates.maps import measure_maps
from idealobserver.behaviour.templates.pooling import pooled
from idealobserver.behaviour.templates.reading import read_for_template
from idealobserver.behaviour.templates.summary import template_summary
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
from idealobserver.stats.resampling import check_permutations


def template(
    trials: Trials | Source,
    *,
    method: Literal["smooth", "average", "bubbles"] = "smooth",
    by: str | Sequence[str] | None = None,
    block: str | None = None,
    compare: str | None = None,
    ideal: ArrayLike | str | PathLike[str] | None = None,
    scales: Sequence[float] | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Say which pixels of the stimulus drove the response.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        With two response values, and features of one to three dimensions. They may be the noise alone, or
        the whole stimulus if ``state`` and ``level`` say what its signal was.
    method : {"smooth", "average", "bubbles"}
        Probit weights under a smoothness prior; the classification image, corrected for correlated noise;
        or the masks of correct trials less those of errors.
    by : str or sequence of str, optional
        One analysis a group, and maps of all together. Name the observer first.
    block : str, optional
        A condition, such as the session, within which responses are centred and permuted.
    compare : str, optional
        A condition with two labels, or ``"state"``. The later's template is tested against the earlier's.
    ideal : array or path, optional
        A template to measure efficiency against. Simulated trials bring their own.
    scales : sequence of float, optional
        The Gaussian blurs, in pixels, over which z is searched. By default 0, 1, 2 and so on.
    n_permutations : int
        Zero leaves the p-values out.
    seed : int
    jobs : int
        Workers. The result does not depend on their number.
    **reading
        With a table, either ``stimuli`` and the other keywords of `read_stimuli`; or, if the pixels are
        columns, ``features`` and the other keywords of `read_trials`, with the ``shape`` of one stimulus.

    Returns
    -------
    Result
        With the arrays ``template``, ``uncorrected``, ``z``, ``p_corrected`` and ``p_cluster``, shaped as one
        stimulus, and the tables ``fit``, ``tests``, ``clusters`` and ``dropped``. The manual lists the rest.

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
    if not (
        scales is None or (np.ndim(scales) == 1 and len(scales) and all(0 <= each < 1e6 for each in scales))
    ):
        raise InputError(f"`scales` is {scales!r}. Give a list of blurs in pixels, with 0 for none.")
    if method != "bubbles" and reading.get("bubble_sigma") is not None:
        raise InputError(
            f"{option('bubble_sigma')} would have no effect with {option('method', method)}. Leave that out, "
            f"or use {option('method', 'bubbles')}."
        )
    trials = as_trials(trials, reading, reader=read_for_template, analysis=template)
    trials, groups = labelled(usable(trials), by)
    trials = labelled(trials, block, "block")[0]
    if compare != "state":
        trials = labelled(trials, compare, "compare")[0]
    trials, labels = outcomes(usable(trials), bubbles=method == "bubbles")
    if method == "bubbles" and (trials.versus is not None or ideal is not None):
        raise InputError("Bubbles takes one mask a trial, and no ideal. Leave out `--versus` and `--ideal`.")
    plan = Plan(
        method,
        labels[1],
        block and trials.condition(block, "block"),
        compare,
        [] if compare is None else two_conditions(trials, compare),
        None if scales is None else sorted(set(map(float, scales))),
        None if method == "bubbles" else _ideal(ideal, trials, labels[1]),
        n_permutations,
        seed,
    )

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        experiment = Experiment(part, plan)
        return Findings.joined(
            measure_template(experiment),
            measure_maps(experiment, jobs),
            measure_internal_noise(part, experiment.positive, experiment.blocks),
            measure_efficiency(experiment),
        )

    found = only_if_repeated(analyse_groups(trials, groups, analyse, jobs))
    if groups:
        found = pooled(found, trials, groups, plan, jobs)
    else:
        found = replace(found, arrays={name: each[0] for name, each in found.arrays.items()})
    settings = {
        **trials.source,
        **{name: value for name, value in vars(plan).items() if name not in ("ideal", "seed")},
        "notes": trials.notes,
        "by": found.by,
        "negative": labels[0],
        "shape": trials.feature_shape,
        "names": trials.names if trials.source.get("features") else [],
        "n_intervals": len(trials.intervals),
        "within": [role for role in ("state", "groups", "level") if getattr(trials, role) is not None],
    }
    summary = template_summary(found.tables, settings)
    return Result(
        "template", summary, found.tables, found.arrays, warnings=found.warn(), settings=settings, seed=seed
    )


def _ideal(given: ArrayLike | str | PathLike[str] | None, trials: Trials, positive: object) -> Floats | None:
    if given is None:
        known = trials.ideal
        if isinstance(known, LinearObserver) and known.weights.any():
            return known.weights_towards(trials, positive)
        return None
    ideal = read_template(given) if isinstance(given, str | PathLike) else as_floats(given, "ideal")
    sides = tuple(side for side in trials.feature_shape if side > 1)
    if ideal.squeeze().shape != sides or not np.isfinite(ideal).all():
        raise InputError(
            f"The ideal template has shape {ideal.shape}, and a stimulus has {trials.feature_shape}. "
            "Give a finite number for each pixel."
        )
    return ideal
