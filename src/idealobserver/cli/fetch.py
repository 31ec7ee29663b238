"""``idealobserver fetch``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.options import RunOptions, option_set


@option_set
class FetchOptions(RunOptions):
    """The options of ``fetch``.

    Parameters
    ----------
    out
        The folder for the files. By default it has the data set's name.
    """


def fetch(name: str, /, *, options: FetchOptions = FetchOptions()) -> None:
    """Download public data on which to try the analyses.

    Parameters
    ----------
    name
        pulses, haxby2001, fingers, vibrotactile or ratings.
    """
    folder = ido.datasets.fetch(name, folder=options.out or Path(name))
    print(f"The files are in {folder}")
