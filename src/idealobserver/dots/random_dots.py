"""Random-dot kinematograms as an ensemble: a display that draws trials, and knows its ideal observer."""

from dataclasses import dataclass, replace
from typing import Self

from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.sampling import sample
from idealobserver.dots.stimulus.trials import DotTrials


@dataclass(frozen=True)
class RandomDots(Display):
    """A random-dot kinematogram: a movie of dots, of which some move together.

    This describes the stimulus and the task, and `sample` draws trials of it. The dots that move together are
    the signal, and the others are noise. Lengths are in degrees of visual angle, and y points up.

    Parameters
    ----------
    n_dots : int
        N, the dots in a frame. By default 100.
    coherence : float or sequence
        C, the share of signal dots. A fractional CN is rounded up or down at random, keeping its mean.
        With several values of this, of ``displacement`` or of ``direction_deg``, each trial takes one.
    task : {"2afc", "yes-no", "direction", "report"}
        What the observer is asked, and so what a trial's ``state`` is. ``"2afc"``: which of two intervals has
        coherent motion (0 or 1). ``"yes-no"``: whether there is any (1) or not (0). ``"direction"``: whether
        it goes in ``direction_deg`` (1) or the opposite way (0), or with several directions the index of the
        one shown. ``"report"``: the direction itself, drawn from the whole circle unless several are given.
    size : float
        The aperture's side or diameter.
    displacement : float or sequence
        How far a signal dot moves between its frames. By default 0.5, or the nearest whole number of cells.
    direction_deg : float or sequence
        Anticlockwise from rightwards.
    positions : int, optional
        Q, the cells of a lattice that holds at most one dot in each. Without it, positions are continuous.
    n_frames : int
        The frames in one interval. By default enough for one step.
    signal : {"same", "different"}
        Whether the same dots carry the signal throughout, or new ones are drawn at each step.
    noise : {"position", "walk", "direction"}
        A noise dot is placed anew; or steps as far as a signal dot in a new direction; or keeps a direction
        of its own. With ``signal`` these are the six rules of Scase and others.
    lifetime : int, optional
        The frames for which a dot is shown before it is placed anew, with staggered ages. So a share
        1/lifetime of the signal dots does not move at each step.
    interleave : int
        Independent sets of dots that take turns, so that matches lie this many frames apart.
    aperture : {"square", "round"}
        The shape of the region that holds the dots.
    edges : {"wrap", "replace"}
        A dot that leaves comes back on the opposite side, or anywhere. The second thins the upstream side.
    jitter : float
        The standard deviation of a Gaussian error in each signal step.
    direction_sd : float
        The standard deviation, in degrees, of a Gaussian error in each dot's signal direction. A dot keeps
        its error until it is placed anew.
    coherence_sd : float
        The standard deviation of a Gaussian fluctuation in coherence over time. The coherence is limited to
        ±1, and where it is negative the motion reverses. A movie without signal fluctuates about zero.
        `DotTrials` keeps each frame's value.
    coherence_frames : int
        The frames for which one such value lasts.
    sheets : sequence of float, optional
        Directions that are shown at once, as angles from the trial's. They share the signal dots equally.
    pattern : {"translation", "rotation", "expansion"}
        In the last two, steps grow from nothing at the centre to ``displacement`` at half of ``size``. A
        direction of 0 is then anticlockwise or outwards, and 180 the opposite.
    frame_rate, dot_size : float
        Frames per second, and the diameter with which dots are drawn.
    density, speed, duration : float, optional
        Dots per square degree in a frame, degrees per second and seconds, in place of ``n_dots``,
        ``displacement`` and ``n_frames``.

    See Also
    --------
    make : Write trials to a folder, to show them.
    threshold : Model observers' thresholds for this stimulus.

    References
    ----------
    - Lu, *Motion perception under uncertainty*, the slides on random-dot kinematograms.
    - Scase and others, for the six rules of signal and noise.

    Examples
    --------
    Eight trials of 30 frames, in which 29 of 100 dots carry the signal:

    >>> trials = RandomDots(100, 0.29, task="direction", speed=6, duration=0.5).sample(8)
    >>> trials.positions.shape, trials.signal[0, 0, 1].sum().item()
    ((8, 1, 30, 100, 2), 29)
    """

    @property
    def ideal(self) -> BayesObserver | None:
        """The ideal observer, for the stimuli that have a known one."""
        observer = BayesObserver()
        return None if observer.why_not_ideal(self) else observer

    def at(self, coherence: float) -> Self:
        """The same stimulus at another coherence. `observer_threshold` takes this method."""
        return replace(self, coherence=coherence)

    def sample(self, n_trials: int, *, seed: int = 0) -> DotTrials:
        """Draw a batch of trials."""
        return sample(self, n_trials, seed=seed)
