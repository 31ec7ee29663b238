"""``idealobserver fuse``."""

from pathlib import Path
from typing import Annotated, Literal

import idealobserver as ido
from idealobserver.cli.options import SEVERAL, By, Cluster, Jobs, Out, Seed, Tables, Where, conditions, run


def fuse(
    table: Tables,
    /,
    *,
    cues: Annotated[list[str], SEVERAL],
    response: str,
    positive: str | None = None,
    by: By = None,
    where: Where = None,
    max_conflict: float | None = None,
    lapse: Literal["fit"] | float | None = None,
    continuous: bool = False,
    unit_gain: bool = False,
    out: Out = Path("fuse_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Test whether an observer combined cues optimally, from single-cue and combined trials.

    Parameters
    ----------
    cues
        Two to six columns of cue values in one unit, empty where the cue was absent.
    response
        The column of responses: two values, or measurements.
    positive
        The response that goes with higher cue values. By default the later in sort order.
    max_conflict
        Trials whose cues differ by more than this count only for weight against conflict.
    lapse
        The lapse rate of binary responses: a number up to 0.2, or fit. By default estimates assume none.
    continuous
        Take the responses as measurements even if they have ten values or fewer.
    unit_gain
        Take continuous responses to move one for one with the cues, and fit no gain.
    """

    def analysis() -> ido.Result:
        return ido.cues.fuse(
            ido.cues.read_cues(
                table, cues=cues, response=response, where=conditions(where), positive=positive
            ),
            by=by,
            max_conflict=max_conflict,
            lapse=lapse,
            continuous=continuous,
            unit_gain=unit_gain,
            seed=seed,
            jobs=jobs,
        )

    run(analysis, out, cluster)
