"""``idealobserver reproduce``."""

from pathlib import Path

import idealobserver as ido
from idealobserver.cli.options import Cluster, Jobs, Out, Seed, run


def reproduce(
    name: str | None = None,
    /,
    *,
    haxby: Path | None = None,
    out: Out = Path("reproduce_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Repeat the experiments of Schrater's paper and Lu's slides, and say which claims hold.

    Parameters
    ----------
    name
        schrater, or one of reliability, decoding, bootstrap, tasks, transfer, removal, stimuli and bands;
        or lu, or one of ideal, efficiency, em, flat, trials and agreement. By default all.
    haxby
        A folder of the scans of Haxby and others (2001), in place of simulated ones.
    """
    run(lambda: ido.reproduce(name, haxby=haxby, seed=seed, jobs=jobs), out, cluster)
