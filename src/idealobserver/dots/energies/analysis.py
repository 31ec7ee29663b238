"""Each trial's motion energy in bins of time: the table from which `credit` finds a kernel."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.columns import matching
from idealobserver.core.errors import IdealObserverWarning, InputError, check_choice
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import dropped_table, trials_line
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.dots.energies.showings import read_showings, signal_column, suited_filters
from idealobserver.dots.energies.time_bins import TimeBins
from idealobserver.dots.reading import read_recording
from idealobserver.dots.stimulus.display import Task
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.io.credit_columns import credit_hint, interval_columns
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# In standard errors: how far energy must go with the signal to follow it, and against it to oppose it.
_WITH_SIGNAL = 2
_AGAINST_SIGNAL = -3
# Energy is sure to follow a signal on this many trials whose root sum of squares, in coherence × seconds, is
# this large: as for 50 trials of 0.5 s at a coherence of 0.28.
_FEWEST_WITH_SIGNAL = 50
_PLAIN_SIGNAL = 1.0


def energy(
    source: Source | DotTrials,
    *,
    frame_rate: float | None = None,
    speed: float | None = None,
    interleave: int | None = None,
    direction_deg: float | None = None,
    task: Task | None = None,
    filter_size: Sequence[float] | None = None,
    pixels_per_degree: float | None = None,
    table: Source | None = None,
    derive: Derive = None,
    where: Where = None,
    until: str | None = None,
    bin: float = 0.1,
    align: Literal["onset", "end"] = "onset",
    jobs: Jobs = None,
) -> Result:
    """Turn dots' positions into a table of motion energy over time, from which `credit` finds a kernel.

    The kernel says how much the motion at each moment of a trial weighed in the observer's choice. The energy
    of each pair of dots is counted whole in the time bin of its later dot, so the filters' delay does not
    blur the kernel.

    Parameters
    ----------
    source : path, DataFrame or DotTrials
        As for `read_dots`. A folder from `make` knows the next five settings.
    frame_rate, speed : float
        Frames per second, and the signal dots' speed in degrees per second.
    interleave : int, optional
        The number of independent sets of dots that took turns, frame by frame.
    direction_deg : float, optional
        The direction that counts as positive. By default the stimulus's; or the one axis of the table's
        ``direction_deg``, taken from 0 to under 180°; or else rightwards.
    task : str, optional
        Only ``"yes-no"`` needs to be given. The ``state`` that sorts first then means no motion, and not
        motion in the opposite direction.
    filter_size : (a, b), optional
        As in `motion_energy`. By default the published size, or a larger one that suits the speed.
    pixels_per_degree, table, derive, where : optional
        As in `read_dots`. The table must name every trial, and its columns are kept.
    until : str, optional
        The column of ``table`` that says how many seconds of each trial to use, such as its duration or
        reaction time.
    bin : float
        The width of a time bin, in seconds.
    align : {"onset", "end"}
        Whether bin 1 is a trial's first or its last.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the table ``energy``, and the array ``energy`` of time courses, as from `motion_energy`.

    See Also
    --------
    motion_energy : The energy at every frame, as an array.
    idealobserver.credit : Find the kernel from this table and the choices.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - Kiani, Hanks and Shadlen (2008), for the filters' constants.

    Examples
    --------
    >>> from idealobserver.dots import RandomDots
    >>> trials = RandomDots(20, 0.8, task="direction", speed=5, duration=0.3).sample(4)
    >>> table = energy(trials).tables["energy"]
    >>> table.filter(regex="energy|n_bins|signal").columns.tolist()
    ['energy_1', 'energy_2', 'energy_3', 'n_bins', 'signal']
    >>> bool((np.sign(table["energy_2"]) == np.sign(table["signal"])).all())
    True
    """
    check_choice("align", align, ("onset", "end"))
    if task is not None:
        check_choice("task", task, get_args(Task))
    recording = read_recording(source, pixels_per_degree=pixels_per_degree)
    showings = read_showings(recording, table, derive, where, until)
    filters = suited_filters(
        recording.stimulus, showings.table, frame_rate, speed, interleave, direction_deg, filter_size
    )
    courses, bins, counts, seconds = TimeBins(recording, showings, filters, bin, align).measure(jobs)
    _, n_intervals, n_bins = bins.shape
    names = [f"energy_{number + 1}" for number in range(n_bins)]
    signal, signal_notes = signal_column(showings.table, recording, task, filters.direction_deg, seconds)
    columns = pd.DataFrame(interval_columns(names, bins) | {"n_bins": counts} | signal)
    users_columns = list(map(str, showings.table.columns))
    taken = [name for name in columns if matching(str(name), users_columns)]
    if taken:
        raise InputError(
            f"The responses already have {listing(taken, most=3)}, which would be written. Rename that."
        )

    tables = {
        "energy": pd.concat([showings.table, columns], axis=1),
        "dropped": dropped_table(showings.dropped),
    }
    settings = {
        **showings.source,
        "frame_rate": filters.frame_rate,
        "filter_size": list(filters.size),
        "direction_deg": filters.direction_deg,
        "until": until,
        "bin": bin,
        "align": align,
        "by": [],
    }
    credit_options = {"count": "n_bins"}
    if signal:
        credit_options["control"] = "signal"
    hint = credit_hint("energy", names, n_intervals, credit_options)
    a, b = filters.size
    summary = [
        f"Found the motion energy towards {filters.direction_deg:g}° in up to {counted(len(names), 'bin')} "
        f"of {bin:g} s from each trial's {align}, with filters of {a:.3g}° by {b:.3g}°.",
        trials_line(len(counts), tables["dropped"]),
        *showings.notes,
        *signal_notes,
        f"{hint} Add the choices with {option('response')}.",
    ]
    arrays = {"energy": courses[:, 0] if n_intervals == 1 else courses}
    warnings = Findings({}, _signal_warnings(bins, signal["signal"]) if signal else []).warn()
    return Result("dots_energy", "\n".join(summary), tables, arrays, warnings=warnings, settings=settings)


def _signal_warnings(bins: Floats, signal: Floats) -> list[IdealObserverWarning]:
    """A warning if the energy, (trial, interval, bin), does not go the way of the signal."""
    totals = np.nansum(bins, axis=2)
    net = totals[:, 1] - totals[:, 0] if totals.shape[1] == 2 else totals[:, 0]
    signal = np.nan_to_num(signal)
    products = net * signal
    # The standard error is that of signs which are drawn at random.
    z = products.sum() / np.linalg.norm(products) if products.any() else 0.0
    is_plain = np.count_nonzero(signal) >= _FEWEST_WITH_SIGNAL and np.linalg.norm(signal) >= _PLAIN_SIGNAL
    if z < _AGAINST_SIGNAL:
        text = (
            "The energy opposes the signal. Check that y runs upwards and directions anticlockwise, that a "
            f"positive coherence means {option('direction_deg')}, and that the filters suit the speed."
        )
    elif is_plain and z < _WITH_SIGNAL:
        text = (
            f"The energy does not follow the signal. Check {option('direction_deg')}, the units of positions "
            "and speed, and that the responses name the right trials."
        )
    else:
        return []
    return [IdealObserverWarning(text)]
