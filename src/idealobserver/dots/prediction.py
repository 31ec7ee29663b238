"""A prediction for each trial, and how well a person's responses agree with it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.agreement import choice_agreement, direction_agreement
from idealobserver.behaviour.group_summary import Quantity, add_group_summary
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, InputError, PoorFitWarning, check_count, counted
from idealobserver.core.grouping import Findings, analyse_groups, split_table
from idealobserver.core.labels import encode
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.dots.answers import coded_trials
from idealobserver.dots.flow import direction_of, mean_over_dots
from idealobserver.dots.global_motion import task_of
from idealobserver.dots.illustration import em_stages
from idealobserver.dots.prediction_summary import prediction_summary
from idealobserver.dots.slow_smooth import SlowSmooth
from idealobserver.dots.trials import DotTrials, dot_trials
from idealobserver.stats.resampling import MOST_REPLICATES

_MOST_COHERENCES = 30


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
        table = _agreement(found.tables["predictions"], task_of(dots), n_permutations, seed)
        return Findings.joined(found, Findings({"agreement": table}, _conventions(table)))

    found = _with_group_means(analyse_groups(dots, by, analyse, jobs))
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
    task, doubts = task_of(trials), list[IdealObserverWarning]()
    velocity: Floats = np.zeros((0, trials.positions.shape[1], 2))
    converged: Any = np.zeros(0, dtype=bool)
    if len(trials):
        dots, _, finished, _ = model.solve(*trials.steps, jobs=jobs)
        velocity, converged = (
            mean_over_dots(dots[..., :2].reshape(*dots.shape[:2], -1, 2)),
            finished.all(axis=(1, 2)),
        )
    if not converged.all():
        doubts.append(
            PoorFitWarning(
                f"EM had not converged on {counted(int((~converged).sum()), 'trial')}. See `converged`."
            )
        )
    columns: dict[str, Any] = {
        "trial": trials.table.get("trial", np.arange(1, len(trials) + 1)),
        "coherence": _numbers(trials, "coherence"),
        "true_direction_deg": _numbers(trials, "direction_deg"),
    }
    for interval, own in enumerate(velocity.swapaxes(0, 1)):
        suffix = f"_{interval}" * (task == "2afc")
        columns |= {
            f"predicted_direction_deg{suffix}": direction_of(own),
            f"predicted_speed{suffix}": np.linalg.norm(own, axis=1),
        }
    if task != "report":
        columns["predicted_response"] = (
            model.responses(trials, velocity, seed) if len(trials) else np.zeros(0, dtype=int)
        )
        columns |= {} if trials.state is None else {"state": trials.state}
    columns |= {"converged": converged, **({} if trials.response is None else {"response": trials.response})}
    return Findings({"predictions": pd.DataFrame(columns)}, doubts)


def _numbers(trials: DotTrials, column: str) -> Floats:
    values: Floats = pd.to_numeric(
        trials.table.get(column, pd.Series(np.full(len(trials), np.nan))), errors="coerce"
    ).to_numpy(float)
    return values


def _agreement(table: pd.DataFrame, task: str, n_permutations: int, seed: int) -> pd.DataFrame:
    """A row a coherence. Zero keeps its own row where there are too many others to tell apart."""
    levels = table["coherence"]
    levels = levels.where(levels == 0) if levels.nunique() > _MOST_COHERENCES else levels
    rows = []
    for (coherence,), places in list(split_table(levels.to_frame(), ["coherence"])) or [
        ((None,), np.zeros(0, dtype=int))
    ]:
        own = table.iloc[places]
        if task == "report":
            own = own.dropna(subset="predicted_direction_deg")
            predicted, reported, true = (
                own[["predicted_direction_deg", "response", "true_direction_deg"]].to_numpy(float).T
            )
            known = coherence != 0 and not np.isnan(true).any()
            row = direction_agreement(
                predicted, reported, true if known else None, n_permutations=n_permutations, seed=seed
            )
        else:
            states = encode(own["state"])[0] if "state" in own and coherence != 0 else None
            row = choice_agreement(
                own["predicted_response"].to_numpy(),
                own["response"].to_numpy(),
                states,
                n_permutations=n_permutations,
                seed=seed,
            )
        rows.append({"coherence": np.nan if coherence is None else coherence, **row})
    return pd.DataFrame(rows)


def _conventions(agreement: pd.DataFrame) -> list[IdealObserverWarning]:
    """Doubts where the reports follow the predictions, but mirrored or turned."""
    if "correlation" not in agreement:
        return []
    strong = agreement["correlation"].abs() > np.maximum(0.1, 12 / agreement["n_trials"].clip(lower=1))
    mirrored = strong & (agreement["correlation"] < 0)
    if not (mirrored | (strong & (agreement["offset_deg"].abs() > 45))).any():
        return []
    fault = "mirror" if mirrored.any() else "are turned from"
    return [
        IdealObserverWarning(
            f"The reports {fault} the predictions. Both must be anticlockwise from rightwards, with y "
            "upwards."
        )
    ]
