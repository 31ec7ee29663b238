"""The slow-and-smooth model, fitted to a person's responses."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    NotMeasurableError,
    PoorFitWarning,
    check_count,
    unmeasured,
)
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.labels import encode
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.dots.percepts.agreement import SIGNIFICANT, agreement_table, convention_warnings
from idealobserver.dots.percepts.answers import coded_trials
from idealobserver.dots.percepts.global_motion import NearestNeighbour
from idealobserver.dots.percepts.prediction import predictions, shared_settings
from idealobserver.dots.percepts.scoring import Scorer, ideal_evidence, model_evidence
from idealobserver.dots.percepts.search import Search
from idealobserver.dots.percepts.slow_smooth import PARAMETERS, SlowSmooth
from idealobserver.dots.percepts.summary import MODEL_NAMES, fit_summary
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.circular import ErrorMixture
from idealobserver.stats.intervals import UNKNOWN, mean_interval

_FEWEST_STIMULI = 60
# These are enough for one round of each stage of the search.
_FEWEST_SETTINGS = 60
_MOST_SETTINGS = 100_000
# For the test of agreement on the held-out trials.
_N_PERMUTATIONS = 999
_NOT_PREDICTIVE = Reason(
    "no predictive fit", "held out, no setting explained more than guessing or following the signal does"
)


def fit(
    trials: Trials,
    *,
    by: str | Sequence[str] | None = None,
    n_settings: int = 300,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Fit σ, λ, T and ξ to responses, and score the model on held-out trials against two rivals.

    The parameters trade off, so the fit determines the predictions better than it does any one of them.

    Parameters
    ----------
    trials : DotTrials
        With reported directions, or choices between two answers.
    by : str or sequence of str, optional
        Conditions, such as the subject, that are fitted apart.
    n_settings : int
        About how many settings to try. Each takes as long as one `predict`.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``parameters``, ``scores``, ``predictions`` and ``dropped``.

    Examples
    --------
    >>> import idealobserver as ido
    >>> person = SlowSmooth(report_noise_deg=20)
    >>> trials = ido.simulate(ido.dots.RandomDots(20, 0.3, task="report"), person, n_trials=120)
    >>> scores = fit(trials, n_settings=60).tables["scores"]
    >>> scores.loc[scores["held_out_nats"].idxmax(), "model"]
    'slow_smooth'
    """
    dots = coded_trials(trials)
    if dots.response is None:
        raise InputError(
            "These trials have no responses. Give a table of them, and name its column with "
            f"{option('response')}."
        )
    if dots.task == "direction" and dots.stimulus is not None and len(dots.stimulus.directions) > 2:
        raise InputError(
            "The model is fitted to reports or to two alternatives. For more, use `dots predict`."
        )
    check_count("n_settings", n_settings, least=_FEWEST_SETTINGS, most=_MOST_SETTINGS)
    found = analyse_groups(
        dots, by, lambda part, jobs: _fit_group(dot_trials(part), n_settings, seed, jobs), jobs
    )
    settings = {**shared_settings(dots, found), "n_settings": n_settings}
    return Result(
        "dots_fit",
        fit_summary(found.tables, settings),
        found.tables,
        warnings=found.warn(),
        settings=settings,
        seed=seed,
    )


def _fit_group(trials: DotTrials, n_settings: int, seed: int, jobs: Jobs) -> Findings:
    """Fit two thirds of the stimuli and score the rest; then go on to fit them all."""
    stimuli = encode(trials.table["trial"]).codes if "trial" in trials.table else np.arange(len(trials))
    n_stimuli = int(stimuli.max(initial=-1)) + 1
    obstacle = _obstacle(trials, n_stimuli)
    if obstacle is not None:
        scores = _score_table(dict.fromkeys(MODEL_NAMES, obstacle), stimuli)
        return _unfitted(trials, obstacle, scores, seed)

    rng = generator(seed, "fit")
    held_out = (rng.permutation(n_stimuli) % 3 == 0)[stimuli]
    scorer = Scorer(np.asarray(trials.response, dtype=float), continuous=trials.task == "report")
    search = Search(trials, scorer, rng, jobs)
    trained = search.train(~held_out, n_settings)
    gains = _held_out_gains(trials, scorer, search.evidence[trained], held_out)
    scores = _score_table(gains, stimuli[held_out])

    unseen = predictions(trials.take(held_out), search.model(trained), seed, jobs=1)
    agreement = agreement_table(unseen.tables["predictions"], trials.task, _N_PERMUTATIONS, seed)
    warnings = convention_warnings(agreement)
    beats_guessing = scores.set_index("model")["low"]["slow_smooth"] > 0
    if not (beats_guessing and _goes_beyond_the_signal(agreement)):
        return Findings.joined(_unfitted(trials, _NOT_PREDICTIVE, scores, seed), Findings({}, warnings))

    best = search.refine(n_settings)
    parameters = search.parameters(best)
    estimates = dict(parameters)
    if scorer.continuous:
        estimates |= asdict(scorer.noise(search.evidence[best], np.ones(len(trials), dtype=bool)))
    warnings += [_end_warning(name) for name in search.at_ends(best)]
    return Findings.joined(
        Findings({"parameters": _parameter_table(trials, estimates, OK), "scores": scores}),
        predictions(trials, SlowSmooth(*parameters.values()), seed, jobs=1),
        Findings({}, warnings),
    )


def _obstacle(trials: DotTrials, n_stimuli: int) -> Reason | None:
    """Why no fit can be tried, if that is so."""
    if n_stimuli < _FEWEST_STIMULI:
        return Reason("too few stimuli", f"{n_stimuli}, and {_FEWEST_STIMULI} are needed")
    if np.ptp(np.asarray(trials.response)) == 0:
        return Reason("one response only")
    return None


def _unfitted(trials: DotTrials, reason: Reason, scores: pd.DataFrame, seed: int) -> Findings:
    """The same tables as a fit's, with empty parameters and no predictions."""
    tables = {"parameters": _parameter_table(trials, {}, reason), "scores": scores}
    no_predictions = predictions(trials.take(slice(0)), SlowSmooth(), seed, jobs=1)
    return Findings.joined(Findings(tables, unmeasured("The parameters", reason)), no_predictions)


def _parameter_table(trials: DotTrials, estimates: dict[str, float], status: Status) -> pd.DataFrame:
    row: dict[str, object] = {**dict.fromkeys(PARAMETERS, np.nan), "n_trials": len(trials)}
    if trials.task == "report":
        row |= {field.name: np.nan for field in fields(ErrorMixture)}
    return pd.DataFrame([{**row, **estimates, "status": status}])


def _end_warning(name: str) -> IdealObserverWarning:
    return PoorFitWarning(
        f"`{name}` is at an end of the range that is searched, so its value is only a limit."
    )


def _held_out_gains(
    trials: DotTrials, scorer: Scorer, evidence: Floats, held_out: Bools
) -> dict[str, Floats | Reason]:
    """The gains on held-out trials of the model that gave this evidence, and of its rivals."""

    def gains_of(evidence: Floats) -> Floats:
        return scorer.gains(evidence, ~held_out)[held_out]

    gains: dict[str, Floats | Reason] = {
        "slow_smooth": gains_of(evidence),
        "nearest_neighbour": gains_of(model_evidence(NearestNeighbour(), trials)),
    }
    try:
        gains["ideal"] = gains_of(ideal_evidence(trials))
    except NotMeasurableError as error:
        gains["ideal"] = error.reason
    return gains


def _score_table(gains: Mapping[str, Floats | Reason], stimuli: Ints) -> pd.DataFrame:
    """Each model's mean gain, and its shortfall from slow and smooth, with the stimulus as the unit."""
    by_stimulus = {
        name: pd.Series(by_trial).groupby(stimuli).mean().to_numpy()
        for name, by_trial in gains.items()
        if not isinstance(by_trial, Reason)
    }
    rows = []
    for name, by_trial in gains.items():
        gain = difference = UNKNOWN
        if isinstance(by_trial, Reason):
            outcome = {"n_held_out": 0, "status": by_trial}
        else:
            outcome = {"n_held_out": len(by_trial), "status": OK}
            gain = mean_interval(by_stimulus[name])
            if name != "slow_smooth":
                difference = mean_interval(by_stimulus[name] - by_stimulus["slow_smooth"])
        rows.append(
            {"model": name, **gain.row("held_out_nats"), **difference.columns("difference"), **outcome}
        )
    return pd.DataFrame(rows)


def _goes_beyond_the_signal(agreement: pd.DataFrame) -> bool:
    """Combine the coherences' tests by Fisher's method. Where none could be made, the scores must do."""
    p = agreement["model_p"]
    if "axial_p" in agreement:
        # Without a signal, agreement on the axis will do too. Bonferroni's correction allows for two tests.
        either = (2 * agreement[["p", "axial_p"]].min(axis=1)).clip(upper=1)
        p = p.mask(agreement["coherence"] == 0, either)
    if p.isna().all():
        return True
    return bool(chdtrc(2 * p.count(), -2 * np.log(p).sum()) <= SIGNIFICANT)
