"""A prediction for each trial, and how well a person's responses agree with it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.group_summary import Quantity, add_group_summary
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, InputError, PoorFitWarning, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.dots.percepts.agreement import agreement_table, convention_warnings
from idealobserver.dots.percepts.answers import coded_trials
from idealobserver.dots.percepts.flow import direction_of, mean_over_dots
from idealobserver.dots.percepts.global_motion import task_of
from idealobserver.dots.percepts.illustration import em_stages
from idealobserver.dots.percepts.slow_smooth import PARAMETERS, PRESETS, SlowSmooth
from idealobserver.dots.percepts.summary import prediction_summary
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.resampling import MOST_REPLICATES


def predict(
    trials: Trials,
    model: SlowSmooth | None = None,
    *,
    by: str | Sequence[str] | None = None,
    n_permutations: int = 2000,
    shown: int | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Predict what is seen on each trial, and test that against any responses, coherence by coherence.

    Parameters
    ----------
    trials : DotTrials
        From `read_dots` or `RandomDots`. Reported directions are in degrees, anticlockwise from rightwards.
    model : SlowSmooth, optional
    by : str or sequence of str, optional
        Conditions, such as the subject, whose agreement is tested apart.
    n_permutations : int
    shown : int, optional
        The place, from 1, of the trial whose EM iterations are drawn. By default the most coherent.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``predictions`` and ``dropped``. Responses add ``agreement``, and groups ``group``.

    Examples
    --------
    >>> import idealobserver as ido
    >>> person = SlowSmooth(report_noise_deg=20)
    >>> trials = ido.simulate(ido.dots.RandomDots(50, 0, task="report"), person, n_trials=300)
    >>> predict(trials).tables["agreement"][["coherence", "correlation", "p"]].round(1)
       coherence  correlation    p
    0        0.0          0.9  0.0
    """
    model, dots = model or SlowSmooth(), coded_trials(trials)
    if not isinstance(model, SlowSmooth):
        raise InputError("`model` must be a `SlowSmooth`. Run any other observer with `ido.simulate`.")
    check_count("n_permutations", n_permutations, least=19, most=MOST_REPLICATES)
    shown = int(dots.features.argmax()) + 1 if shown is None else shown
    check_count("shown", shown, least=1, most=len(dots))

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        found = predictions(dot_trials(part), model, seed, jobs)
        if dots.response is None:
            return found
        table = agreement_table(found.tables["predictions"], task_of(dots), n_permutations, seed)
        return Findings.joined(found, Findings({"agreement": table}, convention_warnings(table)))

    found = _with_group_means(analyse_groups(dots, by, analyse, jobs))
    found.warnings.extend(_scale_warnings(model, dots))
    settings = {
        **shared_settings(dots, found),
        "model": asdict(model),
        "n_permutations": n_permutations,
        "shown": shown,
    }
    summary = prediction_summary(found.tables, settings)
    return Result(
        "dots_predict",
        summary,
        found.tables,
        em_stages(model, dots, shown - 1),
        warnings=found.warn(),
        settings=settings,
        seed=seed,
    )


def shared_settings(trials: DotTrials, found: Findings) -> dict[str, Any]:
    """The settings that `predict` and `fit` both record."""
    stimulus = None if trials.stimulus is None else asdict(trials.stimulus)
    return {
        **trials.source,
        "notes": trials.notes,
        "by": found.by,
        "task": task_of(trials),
        "stimulus": stimulus,
    }


def _with_group_means(found: Findings) -> Findings:
    """Average the agreement at each coherence over the groups."""
    if "agreement" not in found.tables:
        return found
    table = found.tables["agreement"]
    table = table.assign(feature=table["coherence"].map("{:g}".format).replace("nan", "any"))
    columns = [
        name for name in ("correlation", "residual_correlation", "agreement", "by_chance") if name in table
    ]
    return add_group_summary(found, [Quantity(name, table, name, -1, 1) for name in columns])


def predictions(trials: DotTrials, model: SlowSmooth, seed: int, jobs: Jobs) -> Findings:
    """One group's table ``predictions``."""
    task, warnings = task_of(trials), list[IdealObserverWarning]()
    velocity: Floats = np.zeros((0, trials.positions.shape[1], 2))
    converged: Any = np.zeros(0, dtype=bool)
    if len(trials):
        dots, _, finished, _ = model.solve(*trials.steps, jobs=jobs)
        velocity = mean_over_dots(dots[..., :2].reshape(*dots.shape[:2], -1, 2))
        converged = finished.all(axis=(1, 2))
    if not converged.all():
        warnings.append(
            PoorFitWarning(
                f"EM had not converged on {counted(int((~converged).sum()), 'trial')}. See `converged`."
            )
        )
    columns: dict[str, Any] = {
        "trial": trials.table.get("trial", np.arange(1, len(trials) + 1)),
        "coherence": _numbers(trials, "coherence"),
        "displacement_deg": _numbers(trials, "displacement_deg"),
        "true_direction_deg": _numbers(trials, "direction_deg"),
    }
    for interval, own in enumerate(velocity.swapaxes(0, 1)):
        suffix = f"_{interval}" if task == "2afc" else ""
        columns |= {
            f"predicted_direction_deg{suffix}": direction_of(own),
            f"predicted_speed{suffix}": np.linalg.norm(own, axis=1),
        }
    if task != "report":
        columns["predicted_response"] = (
            model.responses(trials, velocity, seed) if len(trials) else np.zeros(0, dtype=int)
        )
        columns["state"] = np.full(len(trials), np.nan) if trials.state is None else trials.state
    if n_still := int((~velocity.any(axis=(1, 2))).sum()):
        warnings.append(
            PoorFitWarning(
                f"On {counted(n_still, 'trial')} no dot had a partner within reach, so no motion is "
                "predicted."
            )
        )
    columns["converged"] = converged
    if trials.response is not None:
        columns["response"] = trials.response
    return Findings({"predictions": pd.DataFrame(columns)}, warnings)


def _numbers(trials: DotTrials, column: str) -> Floats:
    values: Floats = trials.table.get(column, pd.Series(np.full(len(trials), np.nan))).to_numpy(float)
    return values


def _scale_warnings(model: SlowSmooth, trials: DotTrials) -> list[IdealObserverWarning]:
    """A warning if a preset for 10° meets a display of quite another size."""
    if (
        tuple(getattr(model, name) for name in PARAMETERS) not in PRESETS.values()
        or trials.positions.shape[3] < 10
        or 6 < trials.extent < 16
    ):
        return []
    text = (
        f"The dots span {trials.extent:.3g}°, and this preset is for 10°. Scale it with "
        "`--preset-size`, or if the positions are pixels, give `--pixels-per-degree`."
    )
    return [IdealObserverWarning(text)]
