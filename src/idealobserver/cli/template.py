"""``idealobserver template``."""

from pathlib import Path
from typing import Literal

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import (
    FeatureOptions,
    Numbers,
    Out,
    ResponseTypeOptions,
    Tables,
    WholeNumbers,
    Words,
    option_set,
)
from idealobserver.cli.running import run


@option_set
class TemplateOptions(FeatureOptions, ResponseTypeOptions):
    """The options of ``template``: the keywords of `ido.template`.

    Parameters
    ----------
    stimuli
        A .npy, .npz or .mat file (FILE:NAME picks an array), or a folder of images. One stimulus per row.
    features
        In place of --stimuli: column names, or quoted shell patterns.
    state
        The column of true states. By default the one that the stimuli follow. Give none if they are noise
        alone. For measurements and angles, the true value.
    positive
        The response that positive values favour. By default the later in sort order.
    state_map
        The correct response for each state, as STATE=RESPONSE, where Bubbles needs it.
    method
        The model's weights under a smoothness prior, the classification image, or Bubbles.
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
    block
        The column of blocks or sessions, within which responses are permuted.
    lapse
        The lapse rate: auto (kept if the data determine it), fit (always kept), or a number.
    compare
        A column with two labels, such as the state's. Their templates are tested for a difference.
    ideal
        A file with the ideal template, to measure efficiency against.
    scales
        The blurs, in pixels, over which z is searched; by default 0 1 2 and so on.
    underlay
        A picture or .npy file of the stimuli's size, over which the template is drawn.
    """

    stimuli: str | None = None
    features: Words = None
    method: Literal["smooth", "average", "bubbles"] = "smooth"
    versus: Words = None
    n_intervals: int | None = None
    column: str | None = None
    shape: WholeNumbers = None
    bubble_sigma: float | None = None
    block: str | None = None
    lapse: Literal["auto", "fit"] | float = "auto"
    compare: str | None = None
    ideal: str | None = None
    scales: Numbers = None
    underlay: str | None = None
    out: Out = Path("template_result")


def template(table: Tables, /, *, options: TemplateOptions = TemplateOptions()) -> None:
    """Say which pixels drove the response: classification images and Bubbles."""
    run(lambda: ido.template(table, **keywords(options)), options)
