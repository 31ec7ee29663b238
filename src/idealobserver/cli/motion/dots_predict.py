"""``idealobserver dots predict`` and ``dots fit``."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.motion.dot_options import Model, Stimulus
from idealobserver.cli.options import (
    TABLE,
    By,
    ClusterOptions,
    Out,
    Paths,
    Permutations,
    ResponseOptions,
    option_set,
)
from idealobserver.cli.running import run
from idealobserver.core.errors import InputError

Positions = Annotated[
    Path,
    Parameter(
        help="A folder from dots make, a .npy array, or a table with the columns trial, frame, x and y."
    ),
]


@option_set
class Recorded(ResponseOptions):
    """What goes with stored positions: the keywords of `ido.dots.read_dots`.

    Parameters
    ----------
    table
        A table with one row per presentation, whose column trial names the positions that were shown.
    response
        The column of responses in --responses: choices, or directions in degrees anticlockwise from
        rightwards.
    positive
        The choice that means the second interval, yes, or --direction. By default the later in sort order.
    pixels_per_degree
        Give this if the positions are in pixels, not degrees.
    """

    table: Annotated[Paths, TABLE, Parameter(name="--responses")] = None
    pixels_per_degree: float | None = None

    def trials(self, positions: Path, stimulus: Stimulus | None) -> "ido.dots.DotTrials":
        """Read the trials, with the stimulus that the user described, if any."""
        if stimulus is not None and positions.is_dir():
            raise InputError(
                "A folder from `dots make` knows its stimulus. Leave out the stimulus's options."
            )
        trials = ido.dots.read_dots(positions, **keywords(self))
        if stimulus is not None:
            trials.stimulus = _completed(stimulus, trials)
        return trials


def _completed(stimulus: Stimulus, trials: "ido.dots.DotTrials") -> "ido.dots.RandomDots":
    """The stimulus, with what the user left unsaid taken from the trials."""
    from idealobserver.dots.signals import motion_axis  # --help must not wait for NumPy

    _, n_intervals, n_frames, n_dots, _ = trials.positions.shape
    shown: dict[str, Any] = {"task": "2afc" if n_intervals == 2 else "report", "n_dots": n_dots}
    if "coherence" in trials.table:
        shown["coherence"] = sorted(set(abs(trials.features[:, 0]).tolist()))
    if stimulus.task not in (None, "report"):
        shown["direction_deg"] = motion_axis(trials.table)
    if not stimulus.duration:
        shown["n_frames"] = n_frames
    return stimulus.ensemble(**shown)


@option_set
class GroupOptions(ClusterOptions):
    """How both verbs part the trials.

    Parameters
    ----------
    participant
        The column of participants. By default one with a usual name is found. Give none to pool everyone.
    """

    by: By = None
    participant: str | None = None


@option_set
class PredictOptions(GroupOptions):
    """The keywords of `ido.dots.predict`.

    Parameters
    ----------
    n_permutations
        How many times to shuffle the trials, to find the agreement that chance would give.
    shown
        The number, from 1, of the trial for which the model's iterations are drawn. By default the most
        coherent.
    """

    n_permutations: Permutations = 2000
    shown: int | None = None
    out: Out = Path("dots_predict_result")


def predict(
    positions: Positions,
    /,
    *,
    recorded: Recorded = Recorded(),
    model: Model = Model(),
    stimulus: Stimulus | None = None,
    options: PredictOptions = PredictOptions(),
) -> None:
    """Predict what is seen on each trial, and test that and simpler rivals on a person's responses."""

    def analysis() -> ido.Result:
        trials = recorded.trials(positions, stimulus)
        # Without any option for the model, `predict` scales its preset to the dots.
        chosen = model.observer() if keywords(model) else None
        return ido.dots.predict(trials, chosen, **keywords(options))

    run(analysis, options)


@option_set
class FitOptions(GroupOptions):
    """The keywords of `ido.dots.fit`.

    Parameters
    ----------
    n_settings
        About how many settings of the parameters to try.
    """

    n_settings: int = 150
    out: Out = Path("dots_fit_result")


def fit(
    positions: Positions,
    /,
    *,
    recorded: Recorded = Recorded(),
    stimulus: Stimulus | None = None,
    options: FitOptions = FitOptions(),
) -> None:
    """Fit the slow-and-smooth model to a person's responses, and score it against simpler rivals."""
    run(lambda: ido.dots.fit(recorded.trials(positions, stimulus), **keywords(options)), options)
