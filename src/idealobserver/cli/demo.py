"""``idealobserver demo``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.options import Cluster, Jobs, Out, Seed, run


def demo(
    *, out: Out = Path("demo_result"), seed: Seed = 0, jobs: Jobs = None, cluster: Cluster = None
) -> None:
    """Tour cues, pixels, random dots, motion energy and scans, on simulated data."""
    run(lambda: ido.demo(seed=seed, jobs=jobs), out, cluster)
