"""``idealobserver threshold``."""

from pathlib import Path
from typing import Literal

import idealobserver as ido
from idealobserver.cli.options import By, Cluster, Jobs, Out, Seed, Tables, Where, conditions, run


def threshold(
    table: Tables,
    /,
    *,
    level: str,
    correct: str | None = None,
    response: str | None = None,
    n_trials: str | None = None,
    block: str | None = None,
    positive: str | None = None,
    by: By = None,
    where: Where = None,
    chance: Literal["fit"] | float | None = None,
    criterion: Literal["midpoint"] | float | None = None,
    curve: Literal["weibull", "normal", "logistic"] | None = None,
    scale: Literal["log", "linear"] | None = None,
    lapse: Literal["fit"] | float = "fit",
    overdispersion: Literal["auto", "always", "never"] = "auto",
    out: Out = Path("threshold_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Fit psychometric curves, and give thresholds with their intervals.

    Parameters
    ----------
    level
        The column of stimulus levels.
    correct
        For a forced choice, the column of 1/0, true/false or correct/incorrect.
    response
        For yes/no, the column of responses.
    n_trials
        The column with each row's number of trials. The outcome's column then holds counts or proportions.
    block
        The column of sessions or runs, between which performance may vary.
    positive
        The response that grows with the level. By default the later in sort order.
    chance
        The guess rate, or fit. By default 0.5 for a forced choice.
    criterion
        The curve's height at the threshold: by default 0.75, or 0.5 for yes/no. Or midpoint, as in psignifit.
    curve
        By default weibull for a forced choice, and normal for yes/no.
    scale
        By default log for a Weibull curve, unless a level is negative. Results stay in the levels' units.
    lapse
        The lapse rate: fit, or a number up to 0.2.
    overdispersion
        When to widen intervals for more than binomial variance. auto does so where it is significant.
    """

    def analysis() -> ido.Result:
        trials = ido.read_levels(
            table,
            level=level,
            correct=correct,
            response=response,
            n_trials=n_trials,
            block=block,
            where=conditions(where),
            positive=positive,
        )
        return ido.threshold(
            trials,
            by=by,
            chance=chance,
            criterion=criterion,
            curve=curve,
            scale=scale,
            lapse=lapse,
            overdispersion=overdispersion,
            seed=seed,
            jobs=jobs,
        )

    run(analysis, out, cluster)
