"""``idealobserver fuse``."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Literal

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import (
    DESIGN,
    SEVERAL,
    TABLE,
    ObserverOptions,
    Out,
    ParameterOptions,
    ResponseTypeOptions,
    Tables,
    option_set,
)
from idealobserver.cli.running import run


@option_set
class FuseOptions(ObserverOptions, ParameterOptions, ResponseTypeOptions):
    """The options of ``fuse``: the keywords of `ido.cues.fuse`.

    Parameters
    ----------
    cues
        Two to six columns of cue values in one unit, empty where the cue was absent.
    response
        The column of responses: two values, ratings, measurements or angles.
    positive
        The response that goes with higher cue values. By default the later in sort order.
    model
        With causal, fit causal inference to two cues, and compare it with forced fusion and segregation.
    judged
        For the causal model, what was judged: a cue's name, the word same for judgements of whether the cues
        had one cause, or a column of cue names.
    max_conflict
        Leave trials whose cues differ by more than this out of the main fit. They still show how the weights
        change with conflict.
    response_type
        Ratings of the cued quantity are ordinal. By default two values are binary, and more than ten numbers
        continuous. Nominal responses cannot be fused.
    period
        The angle after which cues and responses repeat, such as 360, or 180 for orientations.
    lapse
        The share of responses that are guesses or outliers: fit, or a number.
    continuous
        The same as --response-type continuous.
    unit_gain
        Take continuous responses to move one for one with the cues, and fit no gain.
    history
        Also fit the influence of the responses on this many earlier trials. The rows must be in the order in
        which the trials were run.
    fix
        Hold lapse, or the bias of every set of cues, at a value, as NAME=VALUE, and test it.
    drift
        Also follow the bias and the cues' weights over the trials, and test whether any changed.
    """

    cues: Annotated[list[str], SEVERAL]
    response: Annotated[str, TABLE] = field()  # required here: a bare annotation would inherit the default
    model: Literal["linear", "causal"] = "linear"
    judged: str | None = None
    max_conflict: float | None = None
    lapse: Literal["fit"] | float = "fit"
    continuous: bool = False
    unit_gain: bool = False
    drift: Annotated[bool, DESIGN] = False
    out: Out = Path("fuse_result")


def fuse(table: Tables, /, *, options: FuseOptions) -> None:
    """Test whether an observer combined cues optimally, from single-cue and combined trials."""
    run(lambda: ido.cues.fuse(table, **keywords(options)), options)
