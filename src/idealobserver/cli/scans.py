"""The options for reading scans, which ``decode`` and ``searchlight`` share."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.options import SEVERAL, Words, given, refuse
from idealobserver.core.errors import InputError


@Parameter(name="*", group="Input")
@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """How to read the scans.

    Parameters
    ----------
    labels
        A file with each volume's label and run.
    events
        BIDS events, one file an image.
    mask
        The voxels to use. By default all but background.
    confounds
        Regressors to take out, one file an image.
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
        A column of tasks, the folder's task names, or one name an image.
    tr
        The repetition time in seconds, if the header's is wrong.
    delay
        Seconds from a block of events to its volumes. By default 4.
    design
        Events: blocks, or trials with an estimate each. Labels: a series in time, or estimates.
    """

    labels: Path | None = None
    events: Annotated[list[Path] | None, SEVERAL] = None
    mask: Path | None = None
    confounds: Annotated[list[Path] | None, SEVERAL] = None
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
        """A single value of ``--task`` names a column, except in a folder."""
        return self.task[0] if self.task and len(self.task) == 1 else None

    def read(self, inputs: list[Path], atlas: Path | None = None) -> Any:
        """The scans, or for several subjects a reader of each one's."""
        options = given(**vars(self), atlas=atlas)
        if self.labels is not None:
            refuse(given(delay=self.delay), "`--labels`, which are not shifted")
        names = options.pop("subject", None)
        if not (len(inputs) == 1 and inputs[0].is_dir()):
            refuse(given(subject=names, space=self.space), "images (it is for a folder)")
            options["task"] = self.task_column or self.task
            return ido.fmri.read_scans(inputs, **options)
        names = names or ido.fmri.list_subjects(inputs[0])
        if not names:
            raise InputError(f"`{inputs[0]}` holds no `sub-` folders. Name a BIDS folder, or the images.")
        readers = {name: partial(ido.fmri.read_bids, inputs[0].resolve(), name, **options) for name in names}
        return readers[names[0]]() if len(names) == 1 else readers
