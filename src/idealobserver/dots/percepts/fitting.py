"""The slow-and-smooth model, fitted to a person's responses."""

from collections.abc import Sequence
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.behaviour.population.reading import with_participants
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    PoorFitWarning,
    check_count,
    unmeasured,
)
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.dots.percepts.agreement import SIGNIFICANT, agreement_table, convention_warnings
from idealobserver.dots.percepts.answers import coded_trials
from idealobserver.dots.percepts.comparison import (
    has_many_alternatives,
    score_table,
    split_stimuli,
    unscored_table,
    why_unscorable,
)
from idealobserver.dots.percepts.prediction import predictions, shared_settings
from idealobserver.dots.percepts.rivals import Tuned
from idealobserver.dots.percepts.scoring import ReportScorer
from idealobserver.dots.percepts.search import Search
from idealobserver.dots.percepts.slow_smooth import PARAMETERS, SlowSmooth
from idealobserver.dots.percepts.summary import fit_summary, parameter_text
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.circular import ErrorMixture
from idealobserver.stats.intervals import UNKNOWN, Estimate

# With fewer, the race would leave much of the range untried.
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
    participant: str | None = None,
    n_settings: int = 150,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Fit the slow-and-smooth model to responses, and score it on held-out trials against four rivals.

    The parameters are those of `SlowSmooth`: ``sigma`` (σ), ``stiffness`` (λ), ``temperature`` (T) and
    ``outlier_cost`` (ξ). They trade off, so the fit determines the predictions better than it does any one of
    them. Their confidence intervals assume that the model is true.

    Parameters
    ----------
    trials : DotTrials
        With reported directions, or choices between two answers.
    by : str or sequence of str, optional
        Conditions that are analysed apart.
    participant : str, optional
        The column of participants, each of whom is analysed alone. By default one with a usual name is
        found, and ``"none"`` pools them.
    n_settings : int
        About how many combinations of the parameters to try. Most are tried on a few trials only.
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the tables ``parameters``, ``scores``, ``predictions`` and ``dropped``.

    See Also
    --------
    predict : Test the model with given parameters.
    SlowSmooth.from_result : The fitted observer.

    References
    ----------
    - Lu, *Motion perception under uncertainty*, the slides on the slow-and-smooth model.

    Examples
    --------
    >>> import idealobserver as ido
    >>> person = SlowSmooth(report_noise_deg=20)
    >>> trials = ido.simulate(ido.dots.RandomDots(20, 0.3, task="report"), person, n_trials=120)
    >>> scores = fit(trials, n_settings=60).tables["scores"]
    >>> scores.loc[scores["best"], "model"].item()
    'slow_smooth'
    """
    trials, study = with_participants(dot_trials(trials), by, participant)
    by = study.by
    dots = coded_trials(trials, by)
    if dots.response is None:
        raise InputError(
            "These trials have no responses. Give a table of them, and name its column with "
            f"{option('response')}."
        )
    if has_many_alternatives(dots):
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
    obstacle = why_unscorable(trials)
    if obstacle is not None:
        return _unfitted(trials, obstacle, unscored_table(obstacle), seed)

    rng = generator(seed, "fit")
    split = split_stimuli(trials, rng)
    search = Search(trials, jobs)
    search.train(split.training, n_settings, rng)
    trained = search.parameters()
    scores = score_table(trials, split, Tuned(search.evidence(), parameter_text(trained)), jobs)

    unseen = predictions(trials.take(split.held_out), SlowSmooth(*trained.values()), seed, jobs)
    agreement = agreement_table(unseen.tables["predictions"], trials.task, _N_PERMUTATIONS, seed)
    warnings = convention_warnings(agreement)
    beats_guessing = scores.set_index("model")["low"]["slow_smooth"] > 0
    if not (beats_guessing and _goes_beyond_the_signal(agreement)):
        return Findings.joined(_unfitted(trials, _NOT_PREDICTIVE, scores, seed), Findings({}, warnings))

    search.refine()
    noise = None
    if isinstance(search.scorer, ReportScorer):
        noise = search.scorer.noise(search.evidence())
    estimates = search.estimates()
    parameters = _parameter_table(trials, estimates, noise, _interval_status(estimates), OK)
    warnings += [_end_warning(name) for name in search.at_ends()]
    return Findings.joined(
        Findings({"parameters": parameters, "scores": scores}),
        predictions(trials, SlowSmooth(*search.parameters().values()), seed, jobs),
        Findings({}, warnings),
    )


def _unfitted(trials: DotTrials, reason: Reason, scores: pd.DataFrame, seed: int) -> Findings:
    """The same tables as a fit's, with empty parameters and no predictions."""
    parameters = _parameter_table(trials, dict.fromkeys(PARAMETERS, UNKNOWN), None, reason, reason)
    tables = {"parameters": parameters, "scores": scores}
    no_predictions = predictions(trials.take(slice(0)), SlowSmooth(), seed, jobs=1)
    return Findings.joined(Findings(tables, unmeasured("The parameters", reason)), no_predictions)


def _parameter_table(
    trials: DotTrials,
    estimates: dict[str, Estimate],
    noise: ErrorMixture | None,
    interval_status: Status,
    status: Status,
) -> pd.DataFrame:
    row: dict[str, object] = {}
    for name, estimate in estimates.items():
        row |= estimate.columns(name)
    row["n_trials"] = len(trials)
    if noise is not None:
        row |= asdict(noise)
    elif trials.task == "report":
        row |= {field.name: np.nan for field in fields(ErrorMixture)}
    return pd.DataFrame([{**row, "interval_status": interval_status, "status": status}])


def _interval_status(estimates: dict[str, Estimate]) -> Status:
    unbounded = [name for name, estimate in estimates.items() if np.isnan(estimate.low)]
    if not unbounded:
        return OK
    return Reason("not determined", f"the responses do not bound {listing(unbounded)} in the range searched")


def _end_warning(name: str) -> IdealObserverWarning:
    return PoorFitWarning(
        f"`{name}` is at an end of the range that is searched, so its value is only a limit."
    )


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
