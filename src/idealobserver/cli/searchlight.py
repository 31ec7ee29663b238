"""``idealobserver searchlight``."""

from pathlib import Path
from typing import Annotated, Literal

import idealobserver as ido
from idealobserver.cli.keywords import Entries, keywords
from idealobserver.cli.options import Out, Paths, Words, option_set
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
    within
        A column to hold constant, such as the stimulus when decoding responses, or none.
    train
        Train on the trials that match each COL=V1,V2.
    test
        Test on these. By default all the others.
    train_task
        With several tasks, train on this one only.
    test_task
        With several tasks, test on this one only.
    model_rdm
        A square table of a model's dissimilarities between the classes.
    response
        The column of responses: where does the held-out evidence predict them?
    control
        Columns to hold constant in that, such as the stimulus's strength.
    state_map
        The right response to each label, as LABEL=RESPONSE, where their names differ.
    shrinkage
        1 is the diagonal model.
    shrink_to
        The variances to shrink to. By default the design decides.
    """

    radius: float = 6.0
    mesh: Paths = None
    within: str | None = None
    train: Annotated[Words, Entries("COL=V1,V2", several=True)] = None
    test: Annotated[Words, Entries("COL=V1,V2", several=True)] = None
    train_task: str | None = None
    test_task: str | None = None
    model_rdm: Path | None = None
    response: str | None = None
    control: Words = None
    state_map: Annotated[Words, Entries("LABEL=RESPONSE")] = None
    shrinkage: float = 0.5
    shrink_to: Literal["blocks", "total", "identity"] | None = None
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
    run(
        lambda: ido.fmri.searchlight(
            scans.read(inputs, pooled_tasks=options.pooled_tasks), **keywords(options)
        ),
        options,
    )
