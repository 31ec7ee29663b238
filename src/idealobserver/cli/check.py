"""``idealobserver check``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.options import Jobs, Seed, Tables, run


def check(files: Tables, /, *, out: Path | None = None, seed: Seed = 0, jobs: Jobs = None) -> None:
    """Say how a table is read: each column's kind, labels and empty cells. Of a scan, give its size.

    Parameters
    ----------
    out
        A folder in which to save that too.
    """
    if out is None:
        print(ido.check(files))
    else:
        run(lambda: ido.check(files), out, None)
