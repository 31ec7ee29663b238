"""``idealobserver check``."""

import idealobserver as ido
from idealobserver.cli.options import (
    RunOptions,
    Tables,
    option_set,
)
from idealobserver.cli.running import run


@option_set
class CheckOptions(RunOptions):
    """The options of ``check``.

    Parameters
    ----------
    out
        A folder in which to save that too.
    """


def check(files: Tables, /, *, options: CheckOptions = CheckOptions()) -> None:
    """Say how a table is read: each column's kind, labels and empty cells. Of a scan, give its size."""
    run(lambda: ido.check(files), options)
