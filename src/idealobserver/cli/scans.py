"""The options that ``decode`` and ``searchlight`` share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import Entries, given, keywords
from idealobserver.cli.options import (
    ClusterOptions,
    Paths,
    Permutations,
    TableOptions,
    Words,
    option_set,
    panel,
)
from idealobserver.core.errors import InputError, refuse
from idealobserver.core.options import option
from idealobserver.io.paths import (
    SUBJECT,
    absolute,
    all_but_subjects_expanded,
    all_expanded,
    is_folder,
    names_subject,
)


@panel("Input")
@option_set
class ScanOptions(TableOptions):
    """How to read the scans.

    Parameters
    ----------
    labels
        A file with each volume's label and run.
    events
        BIDS events, one file per image, paired by their numbers.
    mask
        The voxels to use. By default all but background. Repeat it for a second hemisphere.
    confounds
        Regressors to take out, one file per image.
    confound_columns
        Which columns of the confounds to take out. By default motion and tissue signals.
    subject
        The subjects of a BIDS folder, or those that {subject} stands for in any path. By default all.
    space
        fMRIPrep's output space, if there are several.
    label
        The column of labels. For events, by default trial_type.
    run
        The column of runs.
    task
        A column of tasks, the folder's task names, or one name per image.
    tr
        The repetition time in seconds, in place of the sidecars' or the header's.
    delay
        The haemodynamic delay: seconds from a block of events to its volumes. By default 4.
    design
        What one pattern is. With events: blocks, or trials for one estimate per event. With --labels: series
        for volumes in time, or estimates for images that are already estimates.
    independent_runs
        Read runs even if they look like copies of each other, as two viewings of one film may.
    """

    labels: Path | None = None
    events: Paths = None
    mask: list[Path] | None = None
    confounds: Paths = None
    confound_columns: Words = None
    subject: Words = None
    space: str | None = None
    label: str | None = None
    run: str | None = None
    task: Words = None
    tr: float | None = None
    delay: float | None = None
    design: Literal["auto", "blocks", "trials", "series", "estimates"] | None = None
    independent_runs: bool | None = None

    @property
    def task_column(self) -> str | None:
        """The column of tasks, if one name was given. With a BIDS folder, that name is a task instead."""
        if self.task is not None and len(self.task) == 1:
            return self.task[0]
        return None

    def read(
        self, inputs: list[Path], atlas: Path | None = None, *, pooled_tasks: list[str] | None = None
    ) -> Any:
        """The scans, or for several subjects a reader of each one's.

        ``pooled_tasks`` are those of a BIDS folder that are read together if no task was named. An empty
        list means all that have events.
        """
        from idealobserver.fmri.reading.first_level import is_first_level  # slow to import

        if self.labels is not None:
            refuse(given(self, "delay"), f"{option('labels')}, which are not shifted")
        reading: dict[str, Any] = keywords(self, without=["subject"]) | {"atlas": atlas}
        # A cluster's workers may start in another folder.
        inputs = [absolute(path) for path in all_but_subjects_expanded(inputs)]
        first = all_expanded(inputs)[0]
        if len(inputs) == 1 and is_folder(first) and not is_first_level(first):
            if self.task is None and pooled_tasks is not None:
                reading |= {"task": pooled_tasks, "pool_tasks": True}
            subjects = self.subject or ido.fmri.list_subjects(inputs[0])
            if not subjects:
                raise InputError(
                    f"`{first}` holds no `sub-` folders, and no results of SPM, FEAT or GLMsingle. Name "
                    "such a folder, or the images."
                )
            return for_each(subjects, lambda name: partial(ido.fmri.read_bids, inputs[0], name, **reading))

        refuse(given(self, "space"), "named files (it is for a BIDS folder)")
        reading["task"] = self.task_column or self.task
        others = [self.labels, atlas, *(self.events or []), *(self.mask or []), *(self.confounds or [])]
        return for_each(
            self.subjects_of([*inputs, *others]),
            lambda name: partial(ido.fmri.read_scans, inputs, subject=name, **reading),
        )

    def subjects_of(self, paths: list[Any]) -> list[Any]:
        """The subjects who were named, or else those whom the first path with ``{subject}`` matches.

        Without such a path there is one subject, whose name is None.
        """
        pattern = next(filter(names_subject, paths), None)
        if pattern is None:
            refuse(given(self, "subject"), f"paths without `{SUBJECT}`, other than a BIDS folder")
            return [None]
        subjects = self.subject or ido.fmri.list_subjects(pattern)
        if not subjects:
            raise InputError(
                f"No file matches `{pattern}` with the same subject throughout. Check the pattern."
            )
        return subjects


def for_each(subjects: list[Any], reader: Callable[[Any], Callable[[], Any]]) -> Any:
    """The only subject's trials, or each subject's reader."""
    if len(subjects) == 1:
        return reader(subjects[0])()
    return {name: reader(name) for name in subjects}


@option_set
class ClassifierOptions(ClusterOptions):
    """What to tell apart, and how to test that.

    Parameters
    ----------
    classes
        The labels to tell apart. By default all but rest.
    rest
        Labels to leave out, besides rest, baseline and fixation.
    block
        The column of blocks, which are permuted whole. By default they are found. Give none for no blocks.
    within
        A column to hold constant, such as the stimulus when decoding responses, or none.
    train
        Train on the trials that match each COL=V1,V2.
    test
        Test on the trials that match each COL=V1,V2. By default all that are not trained on.
    response
        The column of the participant's responses, to test whether the decoder's held-out evidence predicts
        them.
    control
        Columns to hold constant in the test of --response. One that is named like the stimulus's strength is
        added, unless you give none.
    state_map
        The right response to each label, as LABEL=RESPONSE, where their names differ.
    permutations
        Permutations of blocks. 0 gives no p-values.
    """

    classes: Words = None
    rest: Words = None
    block: str | None = None
    within: str | None = None
    train: Annotated[Words, Entries("COL=V1,V2", several=True)] = None
    test: Annotated[Words, Entries("COL=V1,V2", several=True)] = None
    response: str | None = None
    control: Words = None
    state_map: Annotated[Words, Parameter(name="--map"), Entries("LABEL=RESPONSE")] = None
    permutations: Permutations = 1000

    @property
    def pooled_tasks(self) -> list[str] | None:
        """The tasks of a BIDS folder that ``--train`` and ``--test`` need. An empty list means all."""
        sets = [keywords(self).get(name, {}).get("task") for name in ("train", "test")]
        if not any(sets):
            return None
        if not all(sets):  # one side names no task, and so may hold any
            return []
        return [task for tasks in sets for task in tasks]
