"""What an ideal observer is told about the stimulus, and the check that the trials bear it out."""

from dataclasses import dataclass

import numpy as np

from idealobserver.core.errors import InputError
from idealobserver.core.options import on_command_line, option
from idealobserver.core.trials import Trials
from idealobserver.dots.stimulus.display import Display, Numbers, check_coherences, finite_numbers
from idealobserver.dots.stimulus.trials import dot_trials

# How far from the centre a recorded dot may be, as a share of the side: half, and a little for rounding.
_FARTHEST = 0.501


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What an observer takes the stimulus to be. Left out, each is what the ensemble really draws from."""

    coherences: Numbers | None = None
    displacements: Numbers | None = None
    directions_deg: Numbers | None = None
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        for name in ("coherences", "displacements", "directions_deg"):
            values = getattr(self, name)
            if values is not None:
                object.__setattr__(self, name, tuple(finite_numbers(values, name).tolist()))
        if self.coherences is not None:
            check_coherences(self.coherences)
        if not 0 <= self.tolerance < np.inf:
            raise InputError(
                f"{option('tolerance')} is {self.tolerance}. Give a radius in degrees, or 0 for exact "
                "matches."
            )


def first_fault(faults: dict[str, bool]) -> str | None:
    """The first of these reasons for not being ideal that holds, if any does."""
    return next((fault for fault, holds in faults.items() if holds), None)


def stimulus_of(trials: Trials) -> Display:
    """The stimulus of trials that fit its description."""
    shown = dot_trials(trials)
    dots = shown.stimulus
    if dots is None:
        cure = "Describe it with its options" if on_command_line() else "Give the trials their `stimulus`"
        raise InputError(f"This observer must know the stimulus. {cure}.")
    shape = shown.positions.shape[1:4]
    if shape != (dots.n_intervals, dots.n_frames, dots.n_dots):
        raise InputError(
            f"The trials hold (intervals, frames, dots) = {shape}, but the stimulus "
            f"has the task `{dots.task}`, {dots.n_frames} frames and {dots.n_dots} dots. Describe "
            "it as it was shown."
        )
    if shown.moves is None:  # they were recorded elsewhere
        farthest = _FARTHEST * np.array([dots.field.width, dots.field.height])
        if not (np.abs(shown.positions) <= farthest).all():  # NaN fails this too
            raise InputError(
                "Some dots are missing, or lie outside the stimulus's aperture. This observer needs "
                "every dot, in degrees from the centre."
            )
    return dots
