"""Where in the brain the classes can be told apart: a decoder in a sphere around every voxel."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

from idealobserver.core.columns import as_names
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.searchlights.group import add_group_maps
from idealobserver.fmri.searchlights.subject import Search, search_subject
from idealobserver.fmri.searchlights.summary import searchlight_summary
from idealobserver.fmri.study import Subjects, analyse_subjects


def searchlight(
    scans: Scans | Subjects,
    *,
    radius: float = 6.0,
    classes: Sequence[Any] = (),
    rest: Sequence[Any] = (),
    train_task: object = None,
    test_task: object = None,
    shrinkage: float = 0.5,
    shrink_to: Literal["auto", "blocks", "total", "identity"] = "auto",
    permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Decode the classes in a sphere around every voxel, with p-values corrected over all the spheres.

    Each sphere gets `decode`'s shrinkage model, with one run left out at a time.

    Parameters
    ----------
    scans : Scans, or a mapping of subject to Scans
        From `read_scans` or `read_bids`, on a grid of voxels. Subjects in one space also give a group map.
    radius : float
        In millimetres.
    classes, rest : sequence of labels, optional
        As for `decode`. Three or more classes are decoded all together.
    train_task, test_task : label, optional
        Where the scans have several tasks, there is a map for each pair of them, unless these narrow it.
    shrinkage : float in (0, 1]
        At 1 the covariance is diagonal: Schrater's weak fusion (equations 11 to 13).
    shrink_to : {"auto", "blocks", "total", "identity"}
        The variances within blocks or in all, or one variance for each sphere. ``auto`` takes the first
        where blocks have several volumes, and else the last.
    permutations : int
        Zero leaves out each subject's p-values.
    seed, jobs : int

    Returns
    -------
    Result
        With the maps ``accuracy`` (balanced), ``information`` (nats) and ``p_corrected``, as images and as
        arrays over ``voxels``; and the tables ``maps``, ``peaks``, ``classes`` and ``dropped``.

    Examples
    --------
    >>> import nibabel as nib
    >>> import numpy as np
    >>> import idealobserver as ido
    >>> runs, volume = np.divmod(np.arange(300), 30)
    >>> labels = np.array(["rest", "face", "rest", "house", "rest"])[volume // 6]
    >>> data = 100 + np.random.default_rng(0).normal(size=(4, 4, 4, 300))
    >>> data[2, 2, 2] += 5 * (labels == "face")
    >>> image = nib.Nifti1Image(data, np.diag([3, 3, 3, 1]))
    >>> scans = ido.fmri.read_scans(image, labels=np.column_stack([labels, runs]))
    >>> maps = searchlight(scans, radius=3, shrinkage=1, permutations=0).tables["maps"]
    >>> maps[["contrast", "n_spheres"]].values.tolist(), bool(maps["best_accuracy"][0] > 0.9)
    ([['face vs house', 64]], True)
    """
    search = Search(radius, train_task, test_task, shrinkage, shrink_to, permutations, seed)
    choice = Selection(as_names(classes), as_names(rest))
    analyse = partial(search_subject, choice=choice, search=search)
    # One subject has chunks enough for every worker, and only that subject's scans are then in memory.
    study = analyse_subjects(scans, None, analyse, jobs, main_table="maps", in_turn=True)
    if len(study.subjects) > 1:
        add_group_maps(study, radius, seed)
    return study.result("searchlight", asdict(choice) | asdict(search), searchlight_summary, seed)
