"""``idealobserver dots make``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.motion.dot_options import Stimulus
from idealobserver.cli.options import Numbers, Out, RunOptions, option_set
from idealobserver.cli.running import run


@option_set
class Dots:
    """The keywords of `RandomDots` that other verbs vary themselves, or read from the trials.

    Parameters
    ----------
    n_dots
        Dots in a frame; by default 100.
    density
        Dots per square degree in a frame, in place of --n-dots.
    coherence
        The share of signal dots; by default 0.5. With several, each trial takes one.
    dot_size
        A dot's diameter in the frames, in degrees.
    """

    n_dots: int | None = None
    density: float | None = None
    coherence: Numbers = None
    dot_size: float = 0.1


@option_set
class MakeOptions(RunOptions):
    """The keywords of `ido.dots.make`.

    Parameters
    ----------
    n_trials
        The number of trials.
    pixels_per_degree
        The frames' resolution.
    n_rendered
        How many trials to draw as frames. By default all, or as many as fit in 256 MB.
    """

    n_trials: int = 10
    pixels_per_degree: float = 20.0
    n_rendered: int | None = None
    out: Out = Path("dots_result")


def make(
    *, dots: Dots = Dots(), stimulus: Stimulus = Stimulus(), options: MakeOptions = MakeOptions()
) -> None:
    """Write dot positions as arrays and as CSV, with frames and an animated preview."""

    def analysis() -> ido.Result:
        ensemble = stimulus.ensemble(**keywords(dots))
        return ido.dots.make(ensemble, **keywords(options, without=["jobs"]))

    run(analysis, options, stimuli=True)
