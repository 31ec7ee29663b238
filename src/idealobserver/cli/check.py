"""``idealobserver check``."""

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import (
    RunOptions,
    TableOptions,
    Tables,
    Words,
    option_set,
)
from idealobserver.cli.running import run


@option_set
class CheckOptions(TableOptions, RunOptions):
    """The options of ``check``.

    Parameters
    ----------
    position
        In a file with one row per sample, the columns that tell a trial's rows apart.
    subject
        A study's subjects. By default all.
    task
        A study's tasks. By default all.
    space
        fMRIPrep's output space, if there are several.
    label
        The events' column of labels. By default trial_type.
    tr
        The repetition time in seconds, in place of the sidecars' or the header's.
    out
        A folder in which to save the description as well.
    """

    position: Words = None
    subject: Words = None
    task: Words = None
    space: str | None = None
    label: str | None = None
    tr: float | None = None


def check(files: Tables, /, *, options: CheckOptions = CheckOptions()) -> None:
    """Say how a table is read: each column's kind, labels and empty cells. Propose a command for it.

    Of a scan, give its size. Of a BIDS, SPM, FEAT or GLMsingle folder, give the subjects, runs, timing,
    labels and confounds.
    """
    run(lambda: ido.check(files, **keywords(options, without=["seed", "jobs"])), options)
