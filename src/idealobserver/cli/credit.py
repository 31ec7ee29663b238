"""``idealobserver credit``."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.options import (
    SEVERAL,
    By,
    Cluster,
    Jobs,
    Out,
    Seed,
    Tables,
    Where,
    conditions,
    pairs,
    run,
)


def credit(
    table: Tables,
    /,
    *,
    features: Annotated[list[str], SEVERAL],
    response: str | None = None,
    correct: str | None = None,
    signal_in: str | None = None,
    state: str | None = None,
    versus: Annotated[list[str] | None, SEVERAL] = None,
    samples: Path | None = None,
    position: str | None = None,
    count: str | None = None,
    level: str | None = None,
    positive: str | None = None,
    state_map: Annotated[list[str] | None, SEVERAL, Parameter(name="--map")] = None,
    by: By = None,
    where: Where = None,
    variance: Literal["auto", "constant", "count", "tied", "linear"] = "auto",
    lapse: Literal["auto", "fit"] | float = "auto",
    delta: float | None = None,
    no_bias: bool = False,
    shared: bool = False,
    axes: int = 0,
    permutations: int = 1000,
    resamples: int | None = None,
    out: Out = Path("credit_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Say which features were informative, which the observer used, and how efficiently.

    Parameters
    ----------
    response
        The column of responses. It must have two values, unless --axes is given.
    correct
        In place of --response, the column of 1/0, true/false or correct/incorrect.
    signal_in
        If --features are the signal's interval and --versus the other, the column that says which it was.
    features
        Column names, or quoted shell patterns such as 'band_*'.
    state
        The column of true states. Ideal weights and efficiencies need it.
    versus
        The other interval's features. The positive response means the --features interval.
    samples
        A long table with one row a sample, joined on the columns that both tables have.
    position
        The column of --samples that numbers each trial's samples.
    count
        In a wide table, the column with each trial's number of samples.
    level
        The column of signal strength, if it varied. Efficiencies then do not count that as noise.
    positive
        The response that positive weights favour. By default the later in sort order.
    state_map
        The correct response for each state, as STATE=RESPONSE, where their labels differ.
    variance
        How the internal noise varies between trials. auto chooses by BIC among all but linear.
    lapse
        The lapse rate: auto (kept if it lowers BIC), fit (always kept), or a number up to 0.2.
    delta
        Fix the exponent of count, tied or linear variance.
    no_bias
        Hold the bias at zero.
    shared
        Give all features one weight.
    axes
        Also find this many informative axes, for the state and for the response.
    permutations
        Permutations for the information's p-values.
    resamples
        Bootstrap resamples. By default 1000, or none for a very large table.
    """

    def analysis() -> ido.Result:
        trials = ido.read_trials(
            table,
            features=features,
            response=response,
            correct=correct,
            signal_in=signal_in,
            state=state,
            versus=versus,
            samples=samples,
            position=position,
            count=count,
            level=level,
            where=conditions(where),
            positive=positive,
            state_map=pairs(state_map, "--map", "STATE=RESPONSE"),
        )
        return ido.credit(
            trials,
            by=by,
            variance=variance,
            lapse=lapse,
            delta=delta,
            bias=not no_bias,
            shared=shared,
            axes=axes,
            n_permutations=permutations,
            n_resamples=resamples,
            seed=seed,
            jobs=jobs,
        )

    run(analysis, out, cluster)
