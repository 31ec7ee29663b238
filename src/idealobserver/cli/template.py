"""``idealobserver template``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.options import (
    SEVERAL,
    By,
    Cluster,
    Jobs,
    Numbers,
    Out,
    Seed,
    Tables,
    Where,
    Words,
    conditions,
    given,
    pairs,
    refuse,
    run,
)
from idealobserver.core.errors import InputError


def template(
    table: Tables,
    /,
    *,
    stimuli: str | None = None,
    features: Words = None,
    response: str | None = None,
    correct: str | None = None,
    state: str | None = None,
    method: Literal["smooth", "average", "bubbles"] = "smooth",
    versus: Words = None,
    n_intervals: int | None = None,
    column: str | None = None,
    shape: Annotated[list[int] | None, SEVERAL] = None,
    bubble_sigma: float | None = None,
    level: str | None = None,
    block: str | None = None,
    compare: str | None = None,
    ideal: str | None = None,
    scales: Numbers = None,
    positive: str | None = None,
    state_map: Annotated[list[str] | None, SEVERAL, Parameter(name="--map")] = None,
    by: By = None,
    where: Where = None,
    permutations: int = 1000,
    out: Out = Path("template_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Say which pixels drove the response: classification images and Bubbles.

    Parameters
    ----------
    stimuli
        A .npy, .npz or .mat file (FILE:NAME picks an array), or a folder of images. One stimulus a row.
    features
        In place of --stimuli: column names, or quoted shell patterns.
    response
        The column of responses, with two values.
    correct
        In place of --response, the column of 1/0, true/false or correct/incorrect.
    state
        The column of true states. Name it whenever the stimuli hold the signal.
    method
        Probit weights under a smoothness prior, the classification image, or Bubbles.
    versus
        The other interval's file or columns. The positive response means that it was not chosen.
    n_intervals
        With 2, each stimulus holds the first interval and the second. By default an axis of that length does.
    column
        The column that names or numbers each trial's stimulus. Otherwise they match in order.
    shape
        The shape of one stimulus, such as its rows and columns, if it was stored flat.
    bubble_sigma
        A bubble's standard deviation in pixels. --stimuli then holds centres, as an array or a table.
    level
        The column of signal strength, if that varied.
    block
        The column of blocks or sessions, within which responses are permuted.
    compare
        A column with two labels, such as the state's. Their templates are tested for a difference.
    ideal
        A file with the ideal template, to measure efficiency against.
    scales
        The blurs, in pixels, over which z is searched; by default 0 1 2 and so on.
    positive
        The response that positive values favour. By default the later in sort order.
    state_map
        The correct response for each state, as STATE=RESPONSE, where Bubbles needs it.
    permutations
        Permutations for the p-values.
    """
    if (stimuli is None) == (features is None):
        raise InputError(
            "Give the stimuli as a file or folder with `--stimuli`, or as columns with `--features`."
        )
    stored = given(n_intervals=n_intervals, column=column, bubble_sigma=bubble_sigma)
    if stimuli is None:
        refuse(stored, "`--features`")
    elif len(versus or []) > 1:
        raise InputError("With `--stimuli`, `--versus` takes one file or folder.")
    if method != "bubbles":
        refuse(given(bubble_sigma=bubble_sigma), f"`--method {method}`")

    def analysis() -> ido.Result:
        labels: dict[str, Any] = given(
            response=response, correct=correct, state=state, level=level, positive=positive
        )
        labels |= {"where": conditions(where), "state_map": pairs(state_map, "--map", "STATE=RESPONSE")}
        if stimuli is None:
            trials = ido.read_trials(table, features=features or [], versus=versus, **labels).shaped(shape)
        else:
            trials = ido.read_stimuli(
                table, stimuli, versus=versus and versus[0], shape=shape, **stored, **labels
            )
        return ido.template(
            trials,
            method=method,
            by=by,
            block=block,
            compare=compare,
            ideal=ideal,
            scales=scales,
            n_permutations=permutations,
            seed=seed,
            jobs=jobs,
        )

    run(analysis, out, cluster)
