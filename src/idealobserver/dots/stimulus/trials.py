"""Trials that hold the positions of dots."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.dots.stimulus.display import Display, Task
from idealobserver.dots.stimulus.motions import along_pattern

# How a dot reached its position, in `DotTrials.moves`.
PLACED, SIGNAL, NOISE = range(3)
# The dot positions in one batch of trials. At 9 bytes each, with their moves, they take 2.3 GB.
MOST_AT_ONCE = 250_000_000


class DotTrials(Trials):
    """The dots' positions on each trial, with any responses.

    `RandomDots.sample` and `read_dots` give these. As `Trials`, their one feature and their ``level`` are the
    coherence, or 0 where it is unknown.

    Parameters
    ----------
    positions : array, shape (n_trials, n_intervals, n_frames, n_dots, 2)
        x and y in degrees, with NaN where a frame has fewer dots. The intervals' axis may be left out.
    stimulus : RandomDots, optional
        What the dots were drawn from. The ideal observers need it.
    moves : array, shape (n_trials, n_intervals, n_frames, n_dots), optional
        The true correspondences. Dot i of a frame is dot i of its set's previous frame after a signal step
        (1) or a noise step (2), or else was placed anew (0).
    frame_coherence : array, shape (n_trials, n_intervals, n_frames), optional
        Where coherence fluctuates, that of the step to each frame. It is negative against the trial's
        direction, and 0 for a set's first frame.
    state, response, table
        As in `Trials`. A ``coherence`` column is the level.

    See Also
    --------
    read_dots : Read them from files.

    Examples
    --------
    >>> DotTrials(np.zeros((5, 2, 30, 2)))
    <DotTrials: 5 trials of 2 frames, 30 dots>
    """

    per_trial = (*Trials.per_trial, "positions", "moves", "frame_coherence")
    # The table's columns that together name a trial.
    keys: tuple[str, ...] = ("trial",)

    def __init__(
        self,
        positions: ArrayLike,
        *,
        stimulus: Display | None = None,
        moves: NDArray[np.int8] | None = None,
        frame_coherence: Floats | None = None,
        state: ArrayLike | None = None,
        response: ArrayLike | None = None,
        table: pd.DataFrame | dict[str, Any] | None = None,
    ) -> None:
        self.positions = checked_positions(positions)
        self.stimulus = stimulus
        self.moves = moves
        self.frame_coherence = frame_coherence
        level = None
        features = np.zeros(len(self.positions))
        coherence = pd.DataFrame(table).get("coherence")
        if coherence is not None:
            level = pd.to_numeric(coherence, errors="coerce").to_numpy(float)
            features = np.nan_to_num(level)
        super().__init__(
            features,
            names=["coherence"],
            state=state,
            response=response,
            level=level,
            table=table,
            ideal=None if stimulus is None else stimulus.ideal,
        )
        self.source = {"level": "coherence"}

    def __repr__(self) -> str:
        n_trials, n_intervals, n_frames, n_dots, _ = self.positions.shape
        frames = f"2 × {n_frames} frames" if n_intervals == 2 else f"{n_frames} frames"
        return f"<DotTrials: {counted(n_trials, 'trial')} of {frames}, {counted(n_dots, 'dot')}>"

    @property
    def task(self) -> Task:
        """The stimulus's task. Without one, two intervals are compared, and one's direction is reported."""
        n_intervals = self.positions.shape[1]
        if self.stimulus is None:
            return "2afc" if n_intervals == 2 else "report"
        if n_intervals != self.stimulus.n_intervals:
            raise InputError(
                f"The task `{self.stimulus.task}` does not have {n_intervals} intervals. Check "
                f"{option('task')}."
            )
        return self.stimulus.task

    @property
    def extent(self) -> float:
        """The longer side of the region that the dots span."""
        x, y = self.positions[..., 0], self.positions[..., 1]
        return float(max(np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y)))

    @property
    def steps(self) -> tuple[Floats, Floats]:
        """The earlier and the later frame of every step, each (n_trials, n_intervals, n_steps, n_dots, 2)."""
        lag = 1 if self.stimulus is None else self.stimulus.interleave
        return self.positions[:, :, :-lag], self.positions[:, :, lag:]

    def along_pattern(self, velocity: Floats) -> Floats:
        """The velocities at the dots of `steps`, with a rotation or an expansion counted as rightward."""
        if self.stimulus is None:
            return velocity
        return along_pattern(self.stimulus, self.steps[0], velocity)

    @property
    def signal(self) -> Bools:
        """Which dots reached their position by a signal step."""
        if self.moves is None:
            raise InputError("These dots were recorded without their true correspondences.")
        signal: Bools = self.moves == SIGNAL
        return signal


def positions_shape(given: NDArray[Any]) -> tuple[int, ...]:
    """The shape of these positions once they have an axis of intervals. Any other array is refused."""
    has_axes = given.ndim in (4, 5) and given.shape[-1] == 2 and given.shape[-3] >= 2
    if given.dtype.kind not in "iuf" or not has_axes or not given.size:
        raise InputError(
            f"The positions have shape {given.shape}. Give numbers by trial, interval (if there "
            "are two), frame, dot, and x or y, with two frames or more."
        )
    return given.shape if given.ndim == 5 else (len(given), 1, *given.shape[1:])


def checked_positions(positions: ArrayLike) -> Floats:
    """Positions as the compiled loops take them: contiguous floats, with an axis of intervals."""
    given = np.asarray(positions)
    shape = positions_shape(given)
    return np.ascontiguousarray(given, np.float32 if given.dtype == np.float32 else float).reshape(shape)


def dot_trials(trials: Trials) -> DotTrials:
    """Refuse trials that hold no dots."""
    if not isinstance(trials, DotTrials):
        raise InputError(
            "These trials hold no dots. Draw them from `RandomDots`, or use `ido.dots.read_dots`."
        )
    return trials
