"""``idealobserver threshold``."""

from pathlib import Path
from typing import Annotated, Literal

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import DESIGN, AccuracyOptions, Out, ParameterOptions, Tables, option_set
from idealobserver.cli.running import run


@option_set
class ThresholdOptions(AccuracyOptions, ParameterOptions):
    """The options of ``threshold``: the keywords of `ido.threshold`.

    Parameters
    ----------
    level
        The column of stimulus levels.
    correct
        For a forced choice, the column of 1/0, true/false or correct/incorrect.
    response
        For yes/no, the column of responses.
    positive
        The response that grows with the level. By default the later in sort order.
    n_trials
        The column with each row's number of trials. The outcome's column then holds counts or proportions.
    block
        The column of sessions, runs or interleaved tracks. History does not reach across them.
    history
        Also fit the influence of this many earlier responses, or in a forced choice of whether they were
        correct. The rows must be in the order in which the trials were run.
    control
        Columns to hold constant. The curve is reported at their mean values.
    fix
        Hold threshold, slope, lapse, guess, floor or ceiling, as NAME=VALUE, and test each.
    drift
        Also follow the threshold over the trials, and test whether it changed.
    chance
        The guess rate: a number, or fit to estimate it. By default 0.5 for a forced choice.
    criterion
        The curve's height at the threshold: by default 0.75, or 0.5 for yes/no. Or midpoint, as in psignifit.
    curve
        The psychometric function: by default weibull for a forced choice, and normal for yes/no. peak rises
        and falls, with a centre and a width, as in judgements of simultaneity.
    scale
        The axis of levels on which the curve is fitted. By default log for a forced choice or a Weibull
        curve, unless a level is negative. Results stay in the levels' units.
    lapse
        The lapse rate: fit, or a number up to 0.2. For yes/no, fit gives the floor and the ceiling one each.
    overdispersion
        When to widen the confidence intervals for responses that vary more than binomial ones. auto does so
        where the excess is significant.
    """

    level: str
    n_trials: str | None = None
    chance: Literal["fit"] | float | None = None
    criterion: Literal["midpoint"] | float | None = None
    curve: Literal["weibull", "normal", "logistic", "peak"] | None = None
    scale: Literal["log", "linear"] | None = None
    lapse: Literal["fit"] | float = "fit"
    overdispersion: Literal["auto", "always", "never"] = "auto"
    drift: Annotated[bool, DESIGN] = False
    out: Out = Path("threshold_result")


def threshold(table: Tables, /, *, options: ThresholdOptions) -> None:
    """Fit psychometric curves, and give thresholds with their confidence intervals."""
    run(lambda: ido.threshold(table, **keywords(options)), options)
