"""The slow-and-smooth model, fitted to a person's responses."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import InputError, NotMeasurableError, PoorFitWarning, check_count, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.labels import encode
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.dots.percepts.agreement import agreement_table, convention_warnings
from idealobserver.dots.percepts.answers import coded_trials
from idealobserver.dots.percepts.global_motion import NearestNeighbour, task_of
from idealobserver.dots.percepts.prediction import predictions, shared_settings
from idealobserver.dots.percepts.scoring import Scorer, ideal_evidence, model_evidence
from idealobserver.dots.percepts.slow_smooth import PARAMETERS, PRESETS, SlowSmooth
from idealobserver.dots.percepts.summary import MODEL_NAMES, fit_summary
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.intervals import UNKNOWN, mean_interval

_FEWEST_STIMULI = 60
# The search's range of ln σ, ln λ, ln T and ξ/T, for a display 10° across.
_LOWEST, _HIGHEST = np.array(
    [[np.log(1.5), np.log(0.5), np.log(0.01), 0], [np.log(20), np.log(300), np.log(0.4), 7]]
)
# Of many trials, these are enough to find where the best settings lie.
_PILOT_TRIALS = 400
_ROUND = 20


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
    """
    dots = coded_trials(trials)
    if dots.response is None:
        raise InputError(
            "These trials have no responses. Give a table of them, and name its column with `--response`."
        )
    if task_of(dots) == "direction" and dots.stimulus is not None and len(dots.stimulus.directions) > 2:
        raise InputError(
            "The model is fitted to reports or to two alternatives. For more, use `dots predict`."
        )
    check_count("n_settings", n_settings, least=60, most=100_000)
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


class _Search:
    """Settings that were tried, with their evidence on every trial, which no response enters."""

    def __init__(self, trials: DotTrials, scorer: Scorer, rng: np.random.Generator, jobs: Jobs) -> None:
        self.trials, self.scorer, self.rng, self.jobs = trials, scorer, rng, jobs
        self.scale = (trials.extent or 10) / 10
        self.points: list[Floats] = []
        self.best: Floats = np.zeros((0, 4))
        self.evidence: list[Floats] = []

    def model(self, point: Floats) -> SlowSmooth:
        """The model at a point of the range."""
        sigma, stiffness, temperature = (np.exp(point[:3]) * self.scale ** np.array([1, 0, 2])).tolist()
        return SlowSmooth(sigma, stiffness, temperature, temperature * float(point[3]), max_iterations=1000)

    def spread_out(self, size: int) -> None:
        """Try the presets, and a Latin hypercube over the range."""
        cube = (
            self.rng.permuted(np.tile(np.arange(size), (4, 1)), axis=1).T + self.rng.random((size, 4))
        ) / size
        presets = [[*np.log(each[:3]), each[3] / each[2]] for each in PRESETS.values()]
        self.add(np.vstack([presets, _LOWEST + cube * (_HIGHEST - _LOWEST)]))

    def close_in(self, fitted: Bools, n_rounds: int) -> int:
        """Draw rounds of settings about the best so far, as widely as the best few lie. Gives the best."""
        scores: list[float] = []
        for done in range(n_rounds + 1):
            scores += [self.scorer.gains(each, fitted)[fitted].sum() for each in self.evidence[len(scores) :]]
            self.best = best = np.array(self.points)[np.argsort(scores)[::-1][:8]]
            if done < n_rounds:
                steps = self.rng.normal(size=(_ROUND, 7)) @ (best[1:] - best[0]) / np.sqrt(7)
                steps += self.rng.normal(size=(_ROUND, 4)) * (_HIGHEST - _LOWEST) * 0.04 * 0.7**done
                self.add(np.clip(best[0] + steps, _LOWEST, _HIGHEST))
        return int(np.argmax(scores))

    def add(self, points: Floats) -> None:
        """Try these settings."""
        trials, models = self.trials, [self.model(point) for point in points]
        self.evidence += run_each(
            lambda model: model_evidence(model, trials), models, jobs=self.jobs, description="Fitting"
        )
        self.points += list(points)


def _fit_group(trials: DotTrials, n_settings: int, seed: int, jobs: Jobs) -> Findings:
    """Fit two thirds of the stimuli and score the rest; then go on to fit them all."""
    stimuli = encode(trials.table["trial"])[0] if "trial" in trials.table else np.arange(len(trials))
    n_stimuli, rng = int(stimuli.max(initial=-1)) + 1, generator(seed, "fit")
    row: dict[str, object] = {**dict.fromkeys(PARAMETERS, np.nan), "n_trials": len(trials)}
    continuous = task_of(trials) == "report"
    if continuous:
        row |= dict.fromkeys(("concentration", "reversals", "guesses"), np.nan)
    if n_stimuli < _FEWEST_STIMULI or np.ptp(np.asarray(trials.response)) == 0:
        status = (
            f"too few stimuli: {n_stimuli}, and {_FEWEST_STIMULI} are needed"
            if n_stimuli < _FEWEST_STIMULI
            else "one response only"
        )
        return _findings(
            trials, None, row, _scores(dict.fromkeys(MODEL_NAMES, status), stimuli), status, seed
        )
    scorer = Scorer(np.asarray(trials.response, dtype=float), continuous)
    held = (rng.permutation(n_stimuli) % 3 == 0)[stimuli]
    search = _Search(trials, scorer, rng, jobs)
    n_rounds = round(0.45 * n_settings / _ROUND)
    if len(training := np.flatnonzero(~held)) < 2 * _PILOT_TRIALS:
        search.spread_out(n_settings // 3)
    else:
        few = np.sort(rng.choice(training, _PILOT_TRIALS, replace=False))
        pilot = _Search(trials.take(few), Scorer(scorer.responses[few], continuous), rng, jobs)
        pilot.spread_out(n_settings // 3)
        pilot.close_in(np.ones(len(few), dtype=bool), n_rounds - 1)
        search.add(pilot.best)
        n_rounds = 1
    trained = search.close_in(~held, n_rounds)
    evidence = {"slow_smooth": search.evidence[trained]}
    evidence["nearest_neighbour"] = model_evidence(NearestNeighbour(), trials)
    gains: dict[str, Floats | str] = {
        name: scorer.gains(each, ~held)[held] for name, each in evidence.items()
    }
    try:
        gains["ideal"] = scorer.gains(ideal_evidence(trials), ~held)[held]
    except NotMeasurableError as error:
        gains["ideal"] = str(error)
    scores, everything = _scores(gains, stimuli[held]), np.ones(len(trials), dtype=bool)
    unseen = predictions(trials.take(held), search.model(search.points[trained]), seed, 1)
    agreement = agreement_table(unseen.tables["predictions"], task_of(trials), 999, seed)
    conventions = Findings({}, convention_warnings(agreement))
    if not (scores["low"].iloc[0] > 0 and _goes_beyond_the_signal(agreement)):
        status = (
            "no predictive fit: held out, no setting explained more than guessing or following the signal "
            "does"
        )
        return Findings.joined(_findings(trials, None, row, scores, status, seed), conventions)
    best = search.close_in(everything, round(0.2 * n_settings / _ROUND))
    model = SlowSmooth(*(getattr(search.model(search.points[best]), name) for name in PARAMETERS))
    row |= {name: getattr(model, name) for name in PARAMETERS}
    row |= asdict(scorer.noise(search.evidence[best], everything)) if continuous else {}
    found = Findings.joined(_findings(trials, model, row, scores, OK, seed), conventions)
    at_ends = np.isclose(search.points[best][:3], [_LOWEST[:3], _HIGHEST[:3]]).any(axis=0)
    text = "`{}` is at an end of the range that is searched, so its value is only a limit."
    return Findings(
        found.tables,
        found.warnings + [PoorFitWarning(text.format(name)) for name in np.array(PARAMETERS[:3])[at_ends]],
    )


def _goes_beyond_the_signal(agreement: pd.DataFrame) -> bool:
    """Combine the coherences' tests by Fisher's method. Where none could be made, the scores must do."""
    p = agreement["model_p"]
    if "axial_p" in agreement:
        p = p.mask(agreement["coherence"] == 0, 2 * agreement[["p", "axial_p"]].min(axis=1).clip(upper=0.5))
    return bool(p.isna().all() or chdtrc(2 * p.count(), -2 * np.log(p).sum()) <= 0.05)


def _scores(gains: dict[str, Floats | str] | dict[str, str], stimuli: Ints) -> pd.DataFrame:
    """Each model's mean gain, and its shortfall from slow and smooth, with the stimulus as the unit."""
    means = {
        name: pd.Series(each).groupby(stimuli).mean().to_numpy()
        for name, each in gains.items()
        if not isinstance(each, str)
    }
    rows = []
    for name, each in gains.items():
        own = mean_interval(means[name]) if name in means else UNKNOWN
        gap = (
            mean_interval(means[name] - means["slow_smooth"])
            if name in means and name != "slow_smooth"
            else UNKNOWN
        )
        limits = dict(zip(("held_out_nats", "low", "high"), own, strict=True))
        size, status = (0, each) if isinstance(each, str) else (len(each), OK)
        rows.append(
            {"model": name, **limits, **gap.columns("difference"), "n_held_out": size, "status": status}
        )
    return pd.DataFrame(rows)


def _findings(
    trials: DotTrials,
    model: SlowSmooth | None,
    row: dict[str, object],
    scores: pd.DataFrame,
    status: str,
    seed: int,
) -> Findings:
    tables = {"parameters": pd.DataFrame([{**row, "status": status}]), "scores": scores}
    return Findings.joined(
        Findings(tables, unmeasured("The parameters", status)),
        predictions(trials if model else trials.take(slice(0)), model or SlowSmooth(), seed, 1),
    )
