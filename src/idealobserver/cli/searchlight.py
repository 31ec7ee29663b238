"""``idealobserver searchlight``."""

from pathlib import Path
from typing import Literal

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import Out, Paths, option_set
from idealobserver.cli.running import run
from idealobserver.cli.scans import ClassifierOptions, ScanOptions


@option_set
class SearchlightOptions(ClassifierOptions):
    """The options of ``searchlight``: the keywords of `ido.fmri.searchlight`.

    Parameters
    ----------
    radius
        Of each sphere, in millimetres.
    mesh
        For scans on a surface: each hemisphere's midthickness.
    train_task
        With several tasks, train on this one only.
    test_task
        With several tasks, test on this one only.
    model_rdm
        A square table of a model's dissimilarities between the classes.
    shrinkage
        How far the covariance is shrunk towards its diagonal. At 1 it is diagonal.
    shrink_to
        The variances to shrink to. By default the design decides.
    underlay
        An anatomical image to draw the maps on, registered to the scans. It may hold {subject}.
    """

    radius: float = 6.0
    mesh: Paths = None
    train_task: str | None = None
    test_task: str | None = None
    model_rdm: Path | None = None
    shrinkage: float = 0.5
    shrink_to: Literal["blocks", "total", "identity"] | None = None
    underlay: Path | None = None
    out: Out = Path("searchlight_result")


def searchlight(
    inputs: list[Path],
    /,
    *,
    scans: ScanOptions = ScanOptions(),
    options: SearchlightOptions = SearchlightOptions(),
) -> None:
    """Map where categories can be told apart, with p-values corrected over the brain.

    Parameters
    ----------
    inputs
        Images in order of time, a BIDS or fMRIPrep folder, or folders of SPM, FEAT or GLMsingle.
    """

    def analysis() -> ido.Result:
        read = scans.read(inputs, pooled_tasks=options.pooled_tasks)
        return ido.fmri.searchlight(read, **keywords(options))

    run(analysis, options)
