"""``idealobserver demo``."""

from pathlib import Path

from idealobserver.cli.options import Cluster, Jobs, Out, Seed, run


def demo(
    *, out: Out = Path("demo_result"), seed: Seed = 0, jobs: Jobs = None, cluster: Cluster = None
) -> None:
    """Simulate an observer with known weights, and report what credit finds."""
    from idealobserver.studies.demo import demo as study

    run(lambda: study(seed=seed, jobs=jobs), out, cluster)
