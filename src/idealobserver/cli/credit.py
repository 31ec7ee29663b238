"""``idealobserver credit``."""

from pathlib import Path
from typing import Annotated, Literal

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import (
    DESIGN,
    RESAMPLES,
    FeatureOptions,
    Out,
    ParameterOptions,
    ResponseTypeOptions,
    Tables,
    Words,
    option_set,
)
from idealobserver.cli.running import run


@option_set
class CreditOptions(FeatureOptions, ResponseTypeOptions, ParameterOptions):
    """The options of ``credit``: the keywords of `ido.credit`.

    Parameters
    ----------
    features
        The columns whose weights are wanted: names, or quoted shell patterns such as "band_*". In
        "contrast_{}", {} stands for each alternative. An ROC from ratings of two states needs no features.
    response
        The column of responses.
    state
        The column of true states: what was really shown. Ideal weights and efficiencies need it.
    versus
        With two intervals, the columns of the other interval's features. The positive response then means
        that the interval in --features was chosen.
    signal_in
        If --features are the signal's interval and --versus the other, the column that says which it was.
    samples
        A long table with one row per sample, joined on the columns that both tables have.
    position
        The column of --samples that numbers each trial's samples. Without --samples, the table itself has one
        row per sample, and these columns tell a trial's rows apart.
    count
        In a wide table, the column with each trial's number of samples.
    variance
        How the internal noise varies between trials. auto chooses by BIC among all but linear.
    lapse
        The lapse rate: auto (kept if the data determine it and need it), fit (always kept), or a number.
    delta
        Hold the exponent that says how fast the noise grows, for --variance count, tied or linear.
    no_bias
        Hold the bias at zero.
    shared
        Give all features one weight.
    drift
        Also follow the bias and each weight over the trials, and test whether any changed.
    axes
        Also find this many combinations of the features that say most about the state, and about the
        response.
    n_permutations
        Permutations for the information's p-values.
    n_resamples
        Bootstrap resamples. By default 1000, or none for a very large table.
    """

    features: Words = None
    versus: Words = None
    signal_in: str | None = None
    samples: Path | None = None
    count: str | None = None
    variance: Literal["auto", "constant", "count", "tied", "linear"] = "auto"
    lapse: Literal["auto", "fit"] | float = "auto"
    delta: float | None = None
    no_bias: bool = False
    shared: bool = False
    drift: Annotated[bool, DESIGN] = False
    axes: int = 0
    n_resamples: Annotated[int | None, RESAMPLES] = None
    out: Out = Path("credit_result")


def credit(table: Tables, /, *, options: CreditOptions = CreditOptions()) -> None:
    """Say which features were informative, which the observer used, and how efficiently."""
    run(lambda: ido.credit(table, **keywords(options)), options)
