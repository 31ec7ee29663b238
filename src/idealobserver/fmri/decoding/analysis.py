"""Which categories can be told apart from patterns of brain activity."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.evaluation import Plan
from idealobserver.fmri.decoding.group import group_findings
from idealobserver.fmri.decoding.maps import group_maps
from idealobserver.fmri.decoding.models import PLAIN_SHRINKAGE, Model
from idealobserver.fmri.decoding.subject import decode_subject
from idealobserver.fmri.decoding.summary import decode_summary
from idealobserver.fmri.estimating.analysis import estimate
from idealobserver.fmri.estimating.subject import Estimation
from idealobserver.fmri.layout import CONTRAST_KINDS
from idealobserver.fmri.links.reading import Behaviour
from idealobserver.fmri.patterns import Target
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.study import Subjects, analyse_subjects, with_subjects
from idealobserver.fmri.underlay import Underlay
from idealobserver.io.media.images import ImageSource


def decode(
    trials: Trials | Subjects,
    *,
    classes: Sequence[Any] = (),
    rest: Sequence[Any] = (),
    task: str | None = None,
    block: str | None = None,
    by: str | None = None,
    within: str | None = None,
    train: Mapping[str, Any] | None = None,
    test: Mapping[str, Any] | None = None,
    response: str | ArrayLike | None = None,
    control: str | Sequence[str] = (),
    state_map: Mapping[Any, Any] | None = None,
    label_type: Literal["classes", "continuous", "circular"] = "classes",
    period: float | None = None,
    contrasts: str | Sequence[str] = CONTRAST_KINDS,
    model: Literal["shrinkage", "pca"] = "shrinkage",
    shrinkage: float | Literal["auto"] | None = None,
    shrink_to: Target | Literal["auto"] = "auto",
    components: int | Literal["auto"] = 40,
    robust: bool = True,
    evaluate: Literal["runs", "632plus"] = "runs",
    n_resamples: int = 200,
    permutations: int = 1000,
    transfer: bool = False,
    overlap: bool = False,
    underlay: ImageSource | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Decode classes from patterns of voxels, with runs held out and blocks permuted (Schrater's section 4).

    The paper resamples single volumes, which finds high accuracy on meaningless labels. Here a run is
    always wholly in the training set or wholly out of it.

    Parameters
    ----------
    trials : Trials, or a mapping of subject to Trials
        From `read_scans`, `read_bids` or `read_patterns`, or ``ido.Trials(X, state=y, groups=runs)``. In a
        mapping, a function that reads a subject may stand for the trials, so that one is held at a time.
    classes : sequence of labels, optional
        By default all but rest. Other conditions still lend their noise to the ``shrinkage`` model.
    rest : sequence of labels, optional
        Labels to leave out, besides ``rest``, ``baseline`` and ``fixation``.
    task, block, by : str, optional
        Columns of ``trials.table``. Tasks are decoded apart, compared, and tested on each other.
        Blocks are permuted whole; by default each is a stretch of one label. ``by`` marks subjects, and by
        default is a column with a usual name for them; ``"none"`` pools them.
    within : str, optional
        A column to hold constant: patterns are centred, and labels permuted, within each run and value of it.
        If the labels' column is named like a response, it is by default that of the stimulus. ``"none"``
        turns that off.
    train, test : mapping of column to value or values, optional
        Train on the trials that match ``train``, and test on the others or on those that match ``test``.
    response : str or array, optional
        The observer's responses, or their column. They add the table ``behaviour``: whether the held-out
        evidence predicts the response among trials of one state. Rows must be in order of time.
    control : str or sequence of str, optional
        Columns to hold constant in that. One that is named like the stimulus's strength, such as
        ``coherence``, is added unless you give ``"none"``.
    state_map : mapping of label to response, optional
        The right response to each label, where they are named differently.
    label_type : {"classes", "continuous", "circular"}
        For a quantity or an angle, every trial gets an estimate with its uncertainty. The options of the
        classifier, from ``contrasts`` to ``n_resamples``, then do not apply.
    period : float
        Of angles, in their units: 180 for orientations in degrees.
    contrasts : some of "pairs", "others" and "all"
        Every pair of classes, each class against the others, and all classes together.
    model : {"shrinkage", "pca"}
        `ShrinkageLDA` with the noise of all conditions, or principal components followed by LDA.
    shrinkage : float or "auto"
        How far the covariance is shrunk to its diagonal target, from above 0 to 1. ``auto`` chooses by nested
        cross-validation. By default informative voxels count more, and the shrinkage is estimated; with this
        option, ``shrink_to`` or the .632+ bootstrap, all voxels count alike and it is 0.5 unless given.
    shrink_to : {"auto", "blocks", "classes", "total", "identity"}
        The variances within blocks, within classes or in all, or one variance for all voxels.
    components : int or "auto"
        How many principal components are kept. ``auto`` chooses by nested cross-validation.
    robust : bool
        Whether the components resist outlying volumes.
    evaluate : {"runs", "632plus"}
        Leave one run out, or Efron and Tibshirani's .632+ bootstrap.
    n_resamples : int
        The bootstrap's resamples of whole runs.
    permutations : int
        Zero leaves out the p-values.
    transfer : bool
        Also test each pair's classifier on the pairs that share a class with it.
    overlap : bool
        Also remove each contrast's axis, and measure what the others lose.
    underlay : path or nibabel image, optional
        An anatomical image to draw the maps on. It must be registered to the scans, and may be on any grid.
        With ``{subject}`` in its path, a group's maps are drawn on the subjects' mean. By default maps are
        drawn on the mean scan if that shows a head, and else on the mask.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``accuracy``, ``confusion``, ``evidence``, ``distances``, ``classes``, ``maps`` and
        ``dropped``, those of the further analyses, and the arrays ``weights``, ``patterns`` and ``voxels``.

    See Also
    --------
    searchlight : The shrinkage model in a sphere around every voxel.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis.
      Section 4.

    Examples
    --------
    >>> import numpy as np
    >>> runs, labels = np.divmod(np.arange(80), 10)
    >>> X = np.random.default_rng(0).normal(size=(80, 50)) + 2 * (labels % 2)[:, None]
    >>> trials = Trials(X, state=np.array(["face", "house"])[labels % 2], groups=runs)
    >>> result = decode(trials, permutations=99)
    >>> result.tables["accuracy"][["contrast", "accuracy", "p"]].values.tolist()
    [['face vs house', 1.0, 0.01]]
    """
    choice = Selection(as_names(classes), as_names(rest), task, block, within, train, test)
    trials, by = with_subjects(trials, by, choice)
    behaviour = Behaviour(response, as_names(control), state_map)
    if response is not None:  # an array is of all the subjects together
        trials, column = behaviour.in_table(trials)
        behaviour = replace(behaviour, response=column)
    if period is not None and label_type != "circular":
        raise InputError(
            f"{option('period')} is for angles. Give {option('label_type', 'circular')}, or leave it out."
        )
    if label_type != "classes":
        is_given = {
            "classes": len(choice.classes),
            "state_map": state_map,
            "contrasts": contrasts != CONTRAST_KINDS,
            "model": model != "shrinkage",
            "shrinkage": shrinkage,
            "shrink_to": shrink_to != "auto",
            "evaluate": evaluate != "runs",
            "transfer": transfer,
            "overlap": overlap,
            "underlay": underlay is not None,
        }
        if useless := [option(name) for name, value in is_given.items() if value]:
            raise InputError(
                f"{listing(useless, quote='')} would have no effect on labels that are not classes."
            )
        return estimate(
            trials, by, choice, Estimation(label_type, period, permutations, seed), behaviour, jobs
        )

    if shrinkage is None and (model != "shrinkage" or shrink_to != "auto" or evaluate != "runs"):
        shrinkage = PLAIN_SHRINKAGE
    if train and (evaluate != "runs" or transfer or overlap):
        others = listing(
            [option("evaluate", "632plus"), option("transfer", True), option("overlap", True)], quote=""
        )
        raise InputError(f"{option('train')} fixes the training set, so {others} cannot be used with it.")
    classifier = Model(model, shrinkage, shrink_to, components, robust)
    plan = Plan(as_names(contrasts), evaluate, n_resamples, permutations, transfer, overlap, seed)
    anatomy = Underlay(underlay, trials)
    analyse = partial(decode_subject, choice=choice, model=classifier, plan=plan, behaviour=behaviour)
    study = analyse_subjects(trials, by, analyse, jobs, main_table="accuracy")
    if len(study.subjects) > 1:
        study.add(group_findings(study.found.tables, study.found.by[0], seed))
        together = group_maps(list(study.maps.values()), seed)
        if together is not None:
            study.maps = {"group_": together, **study.maps}
    anatomy.add_to(study)
    return study.result("decode", asdict(choice) | asdict(classifier) | asdict(plan), decode_summary, seed)
