"""The options that ``decode`` and ``searchlight`` share."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import idealobserver as ido
from idealobserver.cli.keywords import given, keywords, refuse
from idealobserver.cli.options import ClusterOptions, Paths, Permutations, Words, option_set, panel
from idealobserver.core.errors import InputError
from idealobserver.core.options import option


@panel("Input")
@option_set
class ScanOptions:
    """How to read the scans.

    Parameters
    ----------
    labels
        A file with each volume's label and run.
    events
        BIDS events, one file per image.
    mask
        The voxels to use. By default all but background.
    confounds
        Regressors to take out, one file per image.
    confound_columns
        Which of them. By default motion and tissue signals.
    subject
        The folder's subjects. By default all.
    space
        fMRIPrep's output space, if there are several.
    label
        The column of labels. For events, by default trial_type.
    run
        The column of runs.
    task
        A column of tasks, the folder's task names, or one name per image.
    tr
        The repetition time in seconds, if the header's is wrong.
    delay
        Seconds from a block of events to its volumes. By default 4.
    design
        Events: blocks, or trials with an estimate each. Labels: a series in time, or estimates.
    """

    labels: Path | None = None
    events: Paths = None
    mask: Path | None = None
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

    @property
    def task_column(self) -> str | None:
        """A single task names a column, except in a folder."""
        if self.task is not None and len(self.task) == 1:
            return self.task[0]
        return None

    def read(self, inputs: list[Path], atlas: Path | None = None) -> Any:
        """The scans, or for several subjects a reader of each one's."""
        if self.labels is not None:
            refuse(given(self, "delay"), f"{option('labels')}, which are not shifted")
        if len(inputs) == 1 and inputs[0].is_dir():
            return self._read_folder(inputs[0], atlas)
        refuse(given(self, "subject", "space"), "images (it is for a folder)")
        task = self.task_column or self.task
        return ido.fmri.read_scans(inputs, atlas=atlas, task=task, **keywords(self, without=["task"]))

    def _read_folder(self, folder: Path, atlas: Path | None) -> Any:
        subjects = self.subject or ido.fmri.list_subjects(folder)
        if not subjects:
            raise InputError(f"`{folder}` holds no `sub-` folders. Name a BIDS folder, or the images.")
        reading = keywords(self, without=["subject"])
        if atlas is not None:
            reading["atlas"] = atlas
        readers = {name: partial(ido.fmri.read_bids, folder.resolve(), name, **reading) for name in subjects}
        if len(subjects) == 1:
            return readers[subjects[0]]()
        return readers


@option_set
class ClassifierOptions(ClusterOptions):
    """What to tell apart, and how to test that.

    Parameters
    ----------
    classes
        The labels to tell apart. By default all but rest.
    rest
        Labels to leave out, besides rest, baseline and fixation.
    permutations
        Permutations of blocks. 0 gives no p-values.
    """

    classes: Words = None
    rest: Words = None
    permutations: Permutations = 1000
