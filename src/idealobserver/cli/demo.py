"""``idealobserver demo``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import ClusterOptions, Out, option_set
from idealobserver.cli.running import run


@option_set
class DemoOptions(ClusterOptions):
    """The options of ``demo``."""

    out: Out = Path("demo_result")


def demo(*, options: DemoOptions = DemoOptions()) -> None:
    """Tour cues, pixels, random dots, motion energy and scans, on simulated data."""
    run(lambda: ido.demo(**keywords(options)), options)
