"""A prediction for each trial, and how well a person's responses agree with it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.quantities import Own, Quantity, bounded
from idealobserver.behaviour.population.reading import Study, with_participants
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import IdealObserverWarning, InputError, PoorFitWarning, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, labelled
from idealobserver.core.options import on_command_line, option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.dots.percepts.agreement import agreement_table, convention_warnings
from idealobserver.dots.percepts.answers import coded_trials
from idealobserver.dots.percepts.comparison import score_table, split_stimuli, unscored_table, why_unscorable
from idealobserver.dots.percepts.evidence import evidence_of
from idealobserver.dots.percepts.flow import direction_of, mean_over_steps
from idealobserver.dots.percepts.illustration import em_stages
from idealobserver.dots.percepts.rivals import Tuned
from idealobserver.dots.percepts.slow_smooth import PARAMETERS, PRESET_SIZE, PRESETS, SlowSmooth
from idealobserver.dots.percepts.summary import parameter_text, prediction_summary
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.resampling import MOST_REPLICATES

# With fewer shuffles, p could never reach 0.05.
_FEWEST_PERMUTATIONS = 19
# The spans of dots, in degrees, that a preset is taken to suit. Very few dots may span far less.
_SUITED_SPANS = (6, 16)
_FEWEST_DOTS_TO_SPAN = 10


class _Seen(NamedTuple):
    """Each interval's mean velocity and percept, (n_trials, n_intervals, 2), and each trial's convergence."""

    velocity: Floats
    percepts: Floats
    converged: Bools


def predict(
    trials: Trials,
    model: SlowSmooth | None = None,
    *,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    n_permutations: int = 2000,
    shown: int | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Predict the motion that is seen on each trial of dots, and compare it with any responses.

    The predictions are those of `SlowSmooth`, and their agreement with the responses is tested at each
    coherence. Observers with no prior also agree with that model, so four of them are scored beside it on
    held-out trials.

    Parameters
    ----------
    trials : DotTrials
        From `read_dots` or `RandomDots`. Reported directions are in degrees, anticlockwise from rightwards.
    model : SlowSmooth, optional
        By default ``SlowSmooth.preset("general")``, which sees any step of up to 2°. It is scaled to dots
        that span less than 6° or more than 16°.
    by : str or sequence of str, optional
        Conditions that are analysed apart.
    participant : str, optional
        The column of participants, each of whom is analysed alone. By default one with a usual name is
        found, and ``"none"`` pools them.
    n_permutations : int
        How many times the trials are shuffled to find the agreement that chance would give.
    shown : int, optional
        The number, from 1, of the trial for which the model's iterations are drawn. By default the most
        coherent.
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the tables ``predictions`` and ``dropped``. Responses add ``agreement`` and ``scores``, and
        groups ``group``.

    See Also
    --------
    fit : Fit the model's parameters to the responses.
    read_dots : Read your own dots and responses.

    References
    ----------
    - Lu, *Motion perception under uncertainty*, the slides on the slow-and-smooth model.

    Examples
    --------
    Even at zero coherence, a simulated person's reports follow the model:

    >>> import idealobserver as ido
    >>> person = SlowSmooth(report_noise_deg=20)
    >>> trials = ido.simulate(ido.dots.RandomDots(50, 0, task="report"), person, n_trials=300)
    >>> predict(trials, SlowSmooth()).tables["agreement"][["coherence", "correlation", "p"]].round(1)
       coherence  correlation    p
    0        0.0          0.9  0.0
    """
    trials, study = with_participants(dot_trials(trials), by, participant)
    by = study.by
    dots = coded_trials(trials, by)
    notes = list(dots.notes)
    if model is None:
        model = SlowSmooth.preset("general")
        if not _suits_presets(dots):
            model = SlowSmooth.preset("general", size=dots.extent)
            notes.append(f"The preset is scaled to the span of the dots, {dots.extent:.3g}.")
    if not isinstance(model, SlowSmooth):
        raise InputError("`model` must be a `SlowSmooth`. Run any other observer with `ido.simulate`.")
    check_count("n_permutations", n_permutations, least=_FEWEST_PERMUTATIONS, most=MOST_REPLICATES)
    if shown is None:
        shown = int(dots.features.argmax()) + 1  # the one feature is the coherence
    check_count("shown", shown, least=1, most=len(dots))

    def analyse(part: Trials, jobs: Jobs) -> Findings:
        group = dot_trials(part)
        seen = _seen(group, model, jobs)
        found = _prediction_table(group, model, seen, seed)
        if dots.response is None:
            return found
        agreement = agreement_table(found.tables["predictions"], dots.task, n_permutations, seed)
        tables = {"agreement": agreement, "scores": _scores(group, model, seen.percepts, seed, jobs)}
        return Findings.joined(found, Findings(tables, convention_warnings(agreement)))

    found = analyse_groups(dots, by, analyse, jobs)
    _, group_columns = labelled(dots, by)
    found = add_population(found, dots, Study(group_columns), _own_estimates(found))
    found.warnings.extend(_scale_warnings(model, dots))
    settings = {
        **shared_settings(dots, found),
        "notes": notes,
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
        "task": trials.task,
        "stimulus": stimulus,
    }


def _scores(trials: DotTrials, model: SlowSmooth, percepts: Floats, seed: int, jobs: Jobs) -> pd.DataFrame:
    """The given model against its rivals, on the stimuli that `fit` holds out with the same seed."""
    obstacle = why_unscorable(trials)
    if obstacle is not None:
        return unscored_table(obstacle)
    given = Tuned(evidence_of(trials, percepts), parameter_text(asdict(model)))
    return score_table(trials, split_stimuli(trials, generator(seed, "fit")), given, jobs)


def _own_estimates(found: Findings) -> Iterator[Own]:
    """The agreement at each coherence, to be averaged over the groups."""
    table = found.tables.get("agreement", pd.DataFrame())
    for name in ("correlation", "residual_correlation", "agreement", "by_chance"):
        if name in table:
            coherences = table["coherence"].map("{:g}".format).replace("nan", "any")
            yield Own.of(Quantity(name, scale=bounded(-1, 1)), table, name, features=coherences, exact=True)


def predictions(trials: DotTrials, model: SlowSmooth, seed: int, jobs: Jobs) -> Findings:
    """One group's table ``predictions``. Without trials it still has every column."""
    return _prediction_table(trials, model, _seen(trials, model, jobs), seed)


def _prediction_table(trials: DotTrials, model: SlowSmooth, seen: _Seen, seed: int) -> Findings:
    velocity, percepts, converged = seen
    columns: dict[str, Any] = {
        **{name: trials.table[trials.condition(name, "table")] for name in trials.keys if name != "trial"},
        "trial": trials.table.get("trial", np.arange(1, len(trials) + 1)),
        "coherence": _condition(trials, "coherence"),
        "displacement_deg": _condition(trials, "displacement_deg"),
        "true_direction_deg": _condition(trials, "direction_deg"),
    }
    for interval in range(velocity.shape[1]):
        suffix = f"_{interval}" if trials.task == "2afc" else ""
        columns[f"predicted_direction_deg{suffix}"] = direction_of(velocity[:, interval])
        columns[f"predicted_speed{suffix}"] = np.linalg.norm(velocity[:, interval], axis=1)
    if trials.task != "report":
        choices = model.responses(trials, percepts, seed) if len(trials) else np.zeros(0, dtype=int)
        columns["predicted_response"] = choices
        columns["state"] = np.full(len(trials), np.nan) if trials.state is None else trials.state
    columns["converged"] = converged
    if trials.response is not None:
        columns["response"] = trials.response
    return Findings({"predictions": pd.DataFrame(columns)}, _percept_warnings(velocity, converged))


def _seen(trials: DotTrials, model: SlowSmooth, jobs: Jobs) -> _Seen:
    if not len(trials):
        nothing = np.zeros((0, trials.positions.shape[1], 2))
        return _Seen(nothing, nothing, np.zeros(0, dtype=bool))
    solution = model.solve(*trials.steps, jobs=jobs)
    velocity = mean_over_steps(trials.along_pattern(solution.velocity))
    converged = np.asarray(solution.converged.all(axis=(1, 2)))  # in every interval, and at every step
    return _Seen(velocity, model.percepts(trials, solution), converged)


def _percept_warnings(velocity: Floats, converged: Bools) -> list[IdealObserverWarning]:
    n_unfinished = int((~converged).sum())
    n_still = int((~velocity.any(axis=(1, 2))).sum())
    texts = []
    if n_unfinished:
        texts.append(f"EM had not converged on {counted(n_unfinished, 'trial')}. See `converged`.")
    if n_still:
        texts.append(
            f"On {counted(n_still, 'trial')} no dot had a partner within reach, so no motion is predicted."
        )
    return [PoorFitWarning(text) for text in texts]


def _condition(trials: DotTrials, column: str) -> Floats:
    """A column of the trials' table, or NaN where it has none."""
    if column not in trials.table:
        return np.full(len(trials), np.nan)
    return trials.table[column].to_numpy(float)


def _suits_presets(trials: DotTrials) -> bool:
    smallest, largest = _SUITED_SPANS
    return trials.positions.shape[3] < _FEWEST_DOTS_TO_SPAN or smallest < trials.extent < largest


def _scale_warnings(model: SlowSmooth, trials: DotTrials) -> list[IdealObserverWarning]:
    """A warning if the user chose a preset for 10° for a display of quite another size."""
    is_preset = tuple(getattr(model, name) for name in PARAMETERS) in PRESETS.values()
    if not is_preset or _suits_presets(trials):
        return []
    extent = trials.extent
    scaling = option("preset_size") if on_command_line() else "the `size` of `SlowSmooth.preset`"
    text = (
        f"The dots span {extent:.3g}°, and this preset is for {PRESET_SIZE:g}°. Scale it with {scaling}, or "
        f"if the positions are pixels, give {option('pixels_per_degree')}."
    )
    return [IdealObserverWarning(text)]
