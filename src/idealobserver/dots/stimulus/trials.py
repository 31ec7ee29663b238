"""Trials that hold the positions of dots."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.dots.stimulus.display import Display

# How a dot reached its position, in `DotTrials.moves`.
PLACED, SIGNAL, NOISE = range(3)
# The dot positions in one batch of trials. At 9 bytes each, with their moves, they take 2.3 GB.
MOST_AT_ONCE = 250_000_000


class DotTrials(Trials):
    """Random-dot trials. Their one feature, and their ``level``, is the coherence, or 0 where it is unknown.

    Parameters
    ----------
    positions : array, shape (n_trials, n_intervals, n_frames, n_dots, 2)
        x and y in degrees, with NaN where a frame has fewer dots. The intervals' axis may be left out.
    stimulus : RandomDots, optional
        What the dots were drawn from. The ideal observers need it.
    moves : array, shape (n_trials, n_intervals, n_frames, n_dots), optional
        The true correspondences. Dot i of a frame is dot i of its set's previous frame after a signal step
        (1) or a noise step (2), or else was placed anew (0).
    state, response, table
        As in `Trials`. A ``coherence`` column is the level.
    """

    per_trial = (*Trials.per_trial, "positions", "moves")

    def __init__(
        self,
        positions: ArrayLike,
        *,
        stimulus: Display | None = None,
        moves: NDArray[np.int8] | None = None,
        state: ArrayLike | None = None,
        response: ArrayLike | None = None,
        table: pd.DataFrame | dict[str, Any] | None = None,
    ) -> None:
        given = np.asarray(positions)
        if (
            given.dtype.kind not in "iuf"
            or given.ndim not in (4, 5)
            or given.shape[-1] != 2
            or given.shape[-3] < 2
            or not given.size
        ):
            raise InputError(
                f"The positions have shape {given.shape}. Give numbers by trial, interval (if there "
                "are two), frame, dot, and x or y, with two frames or more."
            )
        given = given if given.dtype == np.float32 else given.astype(float, copy=False)
        self.positions = np.ascontiguousarray(given if given.ndim == 5 else given[:, None])
        self.stimulus, self.moves = stimulus, moves
        coherence = pd.DataFrame(table).get("coherence")
        level = None if coherence is None else pd.to_numeric(coherence, errors="coerce").to_numpy(float)
        super().__init__(
            np.zeros(len(given)) if level is None else np.nan_to_num(level),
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
    def extent(self) -> float:
        """The longer side of the region that the dots span."""
        x, y = self.positions[..., 0], self.positions[..., 1]
        return float(max(np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y)))

    @property
    def steps(self) -> tuple[Floats, Floats]:
        """The earlier and the later frame of every step, each (n_trials, n_intervals, n_steps, n_dots, 2)."""
        lag = 1 if self.stimulus is None else self.stimulus.interleave
        return self.positions[:, :, :-lag], self.positions[:, :, lag:]

    @property
    def signal(self) -> Bools:
        """Which dots reached their place by a signal step."""
        if self.moves is None:
            raise InputError("These dots were recorded without their true correspondences.")
        signal: Bools = self.moves == SIGNAL
        return signal


def dot_trials(trials: Trials) -> DotTrials:
    """Refuse trials that hold no dots."""
    if not isinstance(trials, DotTrials):
        raise InputError(
            "These trials hold no dots. Draw them from `RandomDots`, or use `ido.dots.read_dots`."
        )
    return trials
