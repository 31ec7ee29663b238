"""``idealobserver dots predict`` and ``dots fit``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.dot_options import Model, Stimulus
from idealobserver.cli.options import SEVERAL, By, Cluster, Jobs, Out, Seed, Where, conditions, run
from idealobserver.core.errors import InputError


@Parameter(name="*")
@dataclass(kw_only=True)
class Recorded:
    """What goes with stored positions.

    Parameters
    ----------
    responses
        A table with one row a presentation, whose column trial names the positions that were shown.
    response
        Its column of responses: choices, or directions in degrees anticlockwise from rightwards.
    positive
        The choice that means the second interval, yes, or --direction. By default the later in sort order.
    pixels_per_degree
        For positions that are in pixels.
    """

    responses: Annotated[list[Path] | None, SEVERAL] = None
    response: str | None = None
    positive: str | None = None
    where: Where = None
    pixels_per_degree: float | None = None

    def trials(self, positions: Path, stimulus: Stimulus | None) -> "ido.dots.DotTrials":
        """Read the trials. A stimulus takes its numbers of dots and frames from them."""
        if stimulus is not None and positions.is_dir():
            raise InputError(
                "A folder from `dots make` knows its stimulus. Leave out the stimulus's options."
            )
        trials = ido.dots.read_dots(
            positions,
            pixels_per_degree=self.pixels_per_degree,
            table=self.responses,
            response=self.response,
            positive=self.positive,
            where=conditions(self.where),
        )
        if stimulus is not None:
            _, n_intervals, n_frames, n_dots, _ = trials.positions.shape
            coherences = sorted(set(trials.features[:, 0].tolist())) if "coherence" in trials.table else None
            trials.stimulus = stimulus.ensemble(
                task="2afc" if n_intervals == 2 else "report",
                n_dots=n_dots,
                coherence=coherences,
                n_frames=None if stimulus.duration else n_frames,
            )
        return trials


def predict(
    positions: Path,
    /,
    *,
    recorded: Recorded | None = None,
    by: By = None,
    model: Model | None = None,
    stimulus: Stimulus | None = None,
    permutations: int = 2000,
    shown: int | None = None,
    out: Out = Path("dots_predict_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Predict what is seen on each trial, and test that against a person's responses.

    Parameters
    ----------
    positions
        A folder from dots make, a .npy array, or a table with the columns trial, frame, x and y.
    permutations
        Shuffles of the trials, for chance agreement.
    shown
        The place of the trial whose EM iterations are drawn. By default the most coherent.
    """

    def analysis() -> ido.Result:
        trials, observer = (recorded or Recorded()).trials(positions, stimulus), (model or Model()).observer()
        return ido.dots.predict(
            trials, observer, by=by, n_permutations=permutations, shown=shown, seed=seed, jobs=jobs
        )

    run(analysis, out, cluster)


def fit(
    positions: Path,
    /,
    *,
    recorded: Recorded | None = None,
    by: By = None,
    stimulus: Stimulus | None = None,
    n_settings: int = 300,
    out: Out = Path("dots_fit_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Fit the slow-and-smooth model to a person's responses, and score it on held-out trials.

    Parameters
    ----------
    positions
        A folder from dots make, a .npy array, or a table with the columns trial, frame, x and y.
    n_settings
        About how many settings of the parameters to try.
    """

    def analysis() -> ido.Result:
        trials = (recorded or Recorded()).trials(positions, stimulus)
        return ido.dots.fit(trials, by=by, n_settings=n_settings, seed=seed, jobs=jobs)

    run(analysis, out, cluster)
