"""``idealobserver reproduce``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import ClusterOptions, Out, option_set
from idealobserver.cli.running import run


@option_set
class ReproduceOptions(ClusterOptions):
    """The options of ``reproduce``.

    Parameters
    ----------
    haxby
        A folder of the scans of Haxby and others (2001), in place of simulated ones.
    """

    haxby: Path | None = None
    out: Out = Path("reproduce_result")


def reproduce(name: str | None = None, /, *, options: ReproduceOptions = ReproduceOptions()) -> None:
    """Repeat the experiments of Schrater's paper and Lu's slides, and say which claims hold.

    Parameters
    ----------
    name
        schrater, or one of reliability, decisions, discriminant, decoding, bootstrap, tasks, transfer,
        removal, stimuli, bands, pooling and skew; or lu, or one of ideal, efficiency, knowledge, flow, em,
        flat, trials and agreement. By default all.
    """
    run(lambda: ido.reproduce(name, **keywords(options)), options)
