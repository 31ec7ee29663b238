"""The options that the verbs of ``dots`` share."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import Entries, given, keywords
from idealobserver.cli.options import Numbers, Words, option_set, panel
from idealobserver.core.errors import refuse
from idealobserver.core.options import option


@panel("Stimulus")
@option_set
class Stimulus:
    """The keywords of `RandomDots` that verbs share.

    Parameters
    ----------
    task
        What is asked: which of two intervals moves (2afc, the default), whether anything moves (yes-no),
        which way (direction), or the angle itself (report).
    positions
        Put the dots on a lattice of this many cells. Without it, positions are continuous.
    size
        The aperture's side or diameter, in degrees.
    displacement
        How far a signal dot moves in one step, in degrees; by default 0.5. With several, each trial takes
        one.
    speed
        Degrees per second, in place of --displacement.
    direction_deg
        Degrees anticlockwise from rightwards. With several, each trial takes one.
    n_frames
        The frames in one interval. By default enough for one step.
    duration
        Seconds, in place of --n-frames.
    frame_rate
        Frames per second; by default 60 for new stimuli.
    signal
        Whether the same dots carry the signal at every step.
    noise
        Noise dots are placed anew, walk at random, or keep directions of their own.
    lifetime
        The frames for which a dot is shown before it is placed anew.
    interleave
        The number of independent sets of dots that take turns, frame by frame.
    aperture
        The display's shape.
    edges
        A dot that leaves comes back on the opposite side, or anywhere.
    jitter
        The standard deviation of each signal step's error, in degrees.
    direction_sd
        The standard deviation of the signal dots' directions, in degrees.
    coherence_sd
        The standard deviation with which coherence fluctuates. Negative coherences reverse the motion.
    coherence_frames
        With --coherence-sd, the frames for which each coherence lasts.
    sheets
        Transparent motion: directions shown at once, in degrees from --direction.
    pattern
        With rotation or expansion, the displacement is that at the rim, and --direction is 0 for
        anticlockwise or outwards, or 180.
    """

    task: Literal["2afc", "yes-no", "direction", "report"] | None = None
    positions: int | None = None
    size: float = 10.0
    displacement: Numbers = None
    speed: Numbers = None
    direction_deg: Annotated[Numbers, Parameter(name="--direction")] = None
    n_frames: int | None = None
    duration: float | None = None
    frame_rate: float | None = None
    signal: Literal["same", "different"] = "same"
    noise: Literal["position", "walk", "direction"] = "position"
    lifetime: int | None = None
    interleave: int | None = None
    aperture: Literal["square", "round"] = "square"
    edges: Literal["wrap", "replace"] = "wrap"
    jitter: float = 0.0
    direction_sd: float = 0.0
    coherence_sd: float = 0.0
    coherence_frames: int = 1
    sheets: Numbers = None
    pattern: Literal["translation", "rotation", "expansion"] = "translation"

    def ensemble(self, **defaults: Any) -> "ido.dots.RandomDots":
        """The stimulus that these options describe. ``defaults`` stand in for what the user did not set."""
        return ido.dots.RandomDots(**(defaults | keywords(self)))


@panel("Slow-and-smooth model")
@option_set
class Model:
    """Where `SlowSmooth` takes its parameters from, and any changes to them.

    Parameters
    ----------
    preset
        Our settings for a 10 degree display: general (the default), tracking or human. The other options
        override it.
    preset_size
        The side of the display, in degrees, to scale the preset to.
    fitted
        The folder of a result from dots fit, in place of a preset.
    fitted_group
        Which group of the fitted result to use, as COL=VALUE.
    sigma
        The distance over which velocities are alike, in degrees.
    stiffness
        The strength of the preference for slow and smooth motion.
    temperature
        Twice the variance of a match's error, in square degrees.
    outlier_cost
        The energy of leaving a dot unmatched, in square degrees.
    annealing
        Begin at this multiple of the temperature, and cool to it.
    decision_noise
        The standard deviation of noise on the speed that a choice rests on, in degrees per step.
    """

    preset: Literal["general", "tracking", "human"] | None = None
    preset_size: float | None = None
    fitted: Path | None = None
    fitted_group: Annotated[Words, Entries("COL=VALUE")] = None
    sigma: float | None = None
    stiffness: float | None = None
    temperature: float | None = None
    outlier_cost: float | None = None
    annealing: float | None = None
    decision_noise: float | None = None

    def observer(self) -> "ido.dots.SlowSmooth":
        """The model that these options describe."""
        changes = keywords(self, without=["preset", "preset_size", "fitted"])
        group = changes.pop("fitted_group", {})
        if self.fitted is not None:
            refuse(given(self, "preset", "preset_size"), option("fitted"))
            fitted = ido.dots.SlowSmooth.from_result(ido.load(self.fitted), **group)
            return replace(fitted, **changes)
        refuse(given(self, "fitted_group"), "a preset")
        if self.preset_size is not None:
            changes["size"] = self.preset_size
        return ido.dots.SlowSmooth.preset(self.preset or "general", **changes)
