"""Where in the brain the classes can be told apart: a decoder in a sphere around every voxel."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.fmri.links.reading import Behaviour
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.searchlights.group import add_group_maps
from idealobserver.fmri.searchlights.meshes import MeshSource, distortion_warnings, read_meshes
from idealobserver.fmri.searchlights.model_rdm import ModelSource, read_model
from idealobserver.fmri.searchlights.search import Search
from idealobserver.fmri.searchlights.subject import Request, search_subject
from idealobserver.fmri.searchlights.summary import searchlight_summary
from idealobserver.fmri.study import Subjects, analyse_subjects
from idealobserver.fmri.underlay import Underlay
from idealobserver.io.media.images import ImageSource


def searchlight(
    scans: Scans | Subjects,
    *,
    radius: float = 6.0,
    mesh: MeshSource | Sequence[MeshSource] | None = None,
    classes: Sequence[Any] = (),
    rest: Sequence[Any] = (),
    block: str | None = None,
    within: str | None = None,
    train: Mapping[str, Any] | None = None,
    test: Mapping[str, Any] | None = None,
    train_task: object = None,
    test_task: object = None,
    model_rdm: ModelSource | None = None,
    response: str | ArrayLike | None = None,
    control: str | Sequence[str] = (),
    state_map: Mapping[Any, Any] | None = None,
    shrinkage: float = 0.5,
    shrink_to: Literal["auto", "blocks", "total", "identity"] = "auto",
    permutations: int = 1000,
    underlay: ImageSource | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Decode the classes in a sphere around every voxel, with p-values corrected over all the spheres.

    Each sphere gets `decode`'s shrinkage model, with one run left out at a time. The p-values test the
    cross-validated distance between the classes, which is more sensitive than the accuracy.

    Parameters
    ----------
    scans : Scans, or a mapping of subject to Scans
        From `read_scans` or `read_bids`. Subjects in one space also give a group map.
    radius : float
        In millimetres.
    mesh : path or GIFTI image, or one for each hemisphere, optional
        For scans on a surface: its midthickness. Discs along its edges then take the place of spheres.
    classes, rest : sequence of labels, optional
        As for `decode`. Three or more classes are decoded all together.
    block, within : str, optional
        As for `decode`: the column of blocks, and one to hold constant, such as the stimulus.
    train, test : mapping of column to value or values, optional
        As for `decode`. There is then one map, of the tested trials.
    train_task, test_task : label, optional
        Where the scans have several tasks, there is a map for each pair of them, unless these narrow it.
    model_rdm : path or DataFrame, optional
        A model's dissimilarities between five or more classes, with their labels on both sides. It adds the
        maps ``model_correlation`` and ``model_p_corrected``.
    response, control, state_map : optional
        As for `decode`. They add the maps ``behaviour_correlation`` and ``behaviour_p_corrected``.
    shrinkage : float in (0, 1]
        At 1 the covariance is diagonal: Schrater's weak fusion (equations 11 to 13).
    shrink_to : {"auto", "blocks", "total", "identity"}
        The variances within blocks or in all, or one variance for each sphere. ``auto`` takes the first
        where blocks have several volumes, and else the last.
    permutations : int
        Zero leaves out each subject's p-values.
    underlay : path or nibabel image, optional
        An anatomical image to draw the maps on. It must be registered to the scans, and may be on any grid.
        With ``{subject}`` in its path, a group's maps are drawn on the subjects' mean. By default maps are
        drawn on the mean scan if that shows a head, and else on the mask.
    seed, jobs : int

    Returns
    -------
    Result
        With the maps ``accuracy`` (balanced), ``information`` (nats), ``distance`` and ``p_corrected``, as
        images and as arrays over ``voxels``; and the tables ``maps``, ``peaks``, ``classes`` and ``dropped``.
        A group also has the maps ``p_cluster`` and ``n_subjects``.

    See Also
    --------
    decode : The same model on whole regions.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis.
      Equations 11 to 13, and section 4.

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
    choice = Selection(as_names(classes), as_names(rest), block=block, within=within, train=train, test=test)
    if train and (train_task is not None or test_task is not None):
        raise InputError(
            f"Give {option('train')}, or {option('train_task')} and {option('test_task')}: each divides the "
            "trials its own way."
        )
    request = Request(
        choice,
        search,
        Behaviour(response, as_names(control), state_map),
        model=None if model_rdm is None else read_model(model_rdm),
        meshes=read_meshes(mesh),
        in_group=isinstance(scans, Mapping) and len(scans) > 1,
    )
    if request.in_group and response is not None:
        request.behaviour.in_table(scans)  # refuses one array of responses for all subjects
    anatomy = Underlay(underlay, scans)
    analyse = partial(search_subject, request=request)
    # One subject has chunks enough for every worker, and only that subject's scans are then in memory.
    study = analyse_subjects(scans, None, analyse, jobs, main_table="maps", in_turn=True)
    study.found.warnings.extend(distortion_warnings(request.meshes))
    if len(study.subjects) > 1:
        add_group_maps(study, request)
    anatomy.add_to(study)
    settings = asdict(choice) | asdict(search) | request.behaviour.settings()
    settings["mesh"] = [each.name.strip("`") for each in request.meshes]
    settings["model_rdm"] = None if request.model is None else request.model.to_dict()
    return study.result("searchlight", settings, searchlight_summary, seed)
