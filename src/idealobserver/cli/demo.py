"""``idealobserver demo``."""

from dataclasses import dataclass
from pathlib import Path

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.options import ClusterOptions, Out
from idealobserver.cli.running import run


@dataclass(frozen=True, kw_only=True)
class DemoOptions(ClusterOptions):
    """The options of ``demo``."""

    out: Out = Path("demo_result")


def demo(*, options: DemoOptions = DemoOptions()) -> None:
    """Tour cues, pixels, random dots, motion energy and scans, on simulated data."""
    run(lambda: ido.demo(**keywords(options)), options)
