"""``idealobserver searchlight``."""

from pathlib import Path
from typing import Literal

import idealobserver as ido
from idealobserver.cli.options import Cluster, Jobs, Out, Seed, Words, given, run
from idealobserver.cli.scans import ScanOptions


def searchlight(
    inputs: list[Path],
    /,
    *,
    scans: ScanOptions | None = None,
    radius: float = 6.0,
    classes: Words = None,
    rest: Words = None,
    train_task: str | None = None,
    test_task: str | None = None,
    shrinkage: float = 0.5,
    shrink_to: Literal["blocks", "total", "identity"] | None = None,
    permutations: int = 1000,
    out: Out = Path("searchlight_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Map where categories can be told apart, with p-values corrected over the brain.

    Parameters
    ----------
    inputs
        Images in order of time, or a BIDS or fMRIPrep folder.
    radius
        Of each sphere, in millimetres.
    classes
        The labels to tell apart. By default all but rest.
    rest
        Labels to leave out, besides rest, baseline and fixation.
    train_task
        With several tasks, train on this one only.
    test_task
        With several tasks, test on this one only.
    shrinkage
        1 is the diagonal model.
    shrink_to
        The variances to shrink to. By default the design decides.
    permutations
        Permutations of blocks. 0 gives no p-values.
    """
    options = given(
        classes=classes, rest=rest, train_task=train_task, test_task=test_task, shrink_to=shrink_to
    )
    options |= {
        "radius": radius,
        "shrinkage": shrinkage,
        "permutations": permutations,
        "seed": seed,
        "jobs": jobs,
    }
    run(lambda: ido.fmri.searchlight((scans or ScanOptions()).read(inputs), **options), out, cluster)
