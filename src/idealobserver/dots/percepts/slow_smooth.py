"""The observer who prefers slow and smooth motion (Yuille and Grzywacz, 1988), as in Lu's slides."""

import warnings
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.observer import group_rows
from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError, PoorFitWarning, check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.dots.percepts.em import Solution, Solver
from idealobserver.dots.percepts.flow import Flow, mean_over_steps
from idealobserver.dots.percepts.global_motion import GlobalMotionObserver
from idealobserver.dots.stimulus.display import MOST_DOTS
from idealobserver.dots.stimulus.trials import dot_trials

PARAMETERS = ("sigma", "stiffness", "temperature", "outlier_cost")
PRESETS = {
    "general": (10.0, 0.2, 0.01, 0.05),
    "tracking": (5.0, 10.0, 0.045, 0.135),
    "human": (5.0, 30.0, 0.06, 0.06),
}
# `general` also starts from the best shift within this many degrees: a fifth of the display's side.
_GENERAL_REACH = 2.0
# The side of the display that the presets suit, and the power of a length in each parameter's unit.
PRESET_SIZE = 10.0
LENGTH_POWERS = np.array([1, 0, 2, 2])
_LEAST_STIFFNESS = 1e-3  # below it, rounding decides the field
# Beyond these, a setting or a position is taken for a mistake.
_SMALLEST = 1e-12
_LARGEST = 1e12
_MOST_ANNEALING = 1e6
_MOST_ITERATIONS = 10**6
_FARTHEST_DEG = 1e9


@dataclass(frozen=True)
class SlowSmooth(GlobalMotionObserver):
    """An observer who sees the slowest and smoothest motion that explains the dots.

    It does not know which dot went where. So it alternates between matching the dots of two frames and
    fitting a velocity field to those matches. This is expectation-maximisation (EM).

    From v = 0, it minimises the free energy F = Σ mᵢₐ‖yₐ − xᵢ − vᵢ‖² + λ βᵀGβ + ξ Σ mᵢ₀ + T Σ mᵢₐ ln mᵢₐ.
    Here xᵢ and yₐ are the dots of the two frames, mᵢₐ is the probability that they match, and mᵢ₀ is
    that of no match. The velocities are v = Gβ, with Gᵢⱼ = exp(−‖xᵢ − xⱼ‖²/2σ²).

    Lu's slides leave the unmatched dots out of the last sum, which lets F rise, and misprint the M step. They
    give no parameters: the defaults are our own fit, for a 10° display.

    Parameters
    ----------
    sigma : float
        σ, in degrees: the distance over which velocities are alike.
    stiffness : float
        λ: the strength of the preference for slow and smooth motion.
    temperature : float
        T, in square degrees: twice the variance of a match's error in x and in y.
    outlier_cost : float
        ξ, in square degrees: the energy of leaving a dot without a partner.
    annealing : float
        Begin at this multiple of T, and halve it every ten iterations.
    shift_reach : float
        If positive, EM also starts from the commonest step of at most this many degrees, and the field of
        lower F is kept. From rest alone it finds no step much longer than √ξ. Such a model finds a fast
        field even in noise. So it detects motion by how well the field fits, exp(−F/NT) for N dots, which
        then takes the place of the speed in ``criterion`` and ``decision_noise``.
    max_iterations : int
        The most EM iterations for one pair of frames.
    accelerate : bool
        False takes plain EM steps, under which F never rises at one temperature.
    criterion : float, optional
        In a yes/no task, the mean speed above which it says yes. By default it is set on practice trials.
    decision_noise : float
        The standard deviation of late noise on the speed that each choice rests on, in degrees per step.
    report_noise_deg : float
        The standard deviation of the noise on a reported direction, in degrees.

    See Also
    --------
    predict : Compare it with a person, trial by trial.
    fit : Fit its parameters to responses.

    References
    ----------
    - Lu, *Motion perception under uncertainty*, the slides on the slow-and-smooth model.
    - Yuille and Grzywacz (1988), for the prior.

    Examples
    --------
    The velocity at each of two dots, in degrees per step:

    >>> model = SlowSmooth(sigma=1, stiffness=1, temperature=1, outlier_cost=1)
    >>> model.velocity([[0, 0], [1, 0]], [[0.5, 0], [1, 1]]).round(4).tolist()
    [[0.1888, 0.1519], [-0.0211, 0.1956]]
    """

    sigma: float = PRESETS["tracking"][0]
    stiffness: float = PRESETS["tracking"][1]
    temperature: float = PRESETS["tracking"][2]
    outlier_cost: float = PRESETS["tracking"][3]
    _: KW_ONLY
    annealing: float = 1.0
    shift_reach: float = 0.0
    max_iterations: int = 5000
    accelerate: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = (self.sigma, self.stiffness, self.temperature)
        if not (all(_SMALLEST <= value <= _LARGEST for value in positive) and self.outlier_cost >= 0):
            raise InputError(
                f"{option('sigma')}, {option('stiffness')} and {option('temperature')} must be positive, "
                f"and {option('outlier_cost')} not negative."
            )
        if self.stiffness < _LEAST_STIFFNESS:
            raise InputError(
                f"{option('stiffness')} is {self.stiffness:g}, at which rounding decides the field. Give at "
                f"least {_LEAST_STIFFNESS:g}."
            )
        if not 1 <= self.annealing <= _MOST_ANNEALING:
            raise InputError(
                f"{option('annealing')} is {self.annealing}. Give the first temperature as a multiple of "
                "the last."
            )
        if not 0 <= self.shift_reach <= _LARGEST:
            raise InputError(
                f"{option('shift_reach')} is {self.shift_reach}. Give the longest step to look for, in "
                "degrees, or 0 to start only from rest."
            )
        check_count("max_iterations", self.max_iterations, most=_MOST_ITERATIONS)

    @classmethod
    def preset(
        cls, name: Literal["general", "tracking", "human"], *, size: float = PRESET_SIZE, **others: Any
    ) -> Self:
        """One of our three settings, scaled to a display of this side in degrees. ``others`` override it.

        ``general`` sees any step up to a fifth of the side. The others are for steps of a twentieth:
        ``tracking`` finds the direction precisely, and ``human`` has a person's threshold, about 40% at any
        number of dots. None was fitted to people's single trials.
        """
        check_choice("preset", name, list(PRESETS))
        scaled = np.multiply(PRESETS[name], (size / PRESET_SIZE) ** LENGTH_POWERS).tolist()
        settings = dict(zip(PARAMETERS, scaled, strict=True))
        if name == "general":
            settings["shift_reach"] = _GENERAL_REACH * size / PRESET_SIZE
        return cls(**(settings | others))

    @classmethod
    def from_result(cls, result: Result, **group: object) -> Self:
        """The model that `fit` found. Name one group by its labels, as in ``subject="S1"``."""
        if result.kind != "dots_fit":
            raise InputError("This is not a result of `dots fit`. Give the folder that it wrote.")
        row = group_rows(result, "parameters", group).iloc[0]
        if row["status"] != OK:
            raise InputError(f"No model was fitted: {row['status']}.")
        return cls(*(float(row[name]) for name in PARAMETERS))

    def velocity(self, first: ArrayLike, second: ArrayLike, *, jobs: Jobs = None) -> Floats:
        """The velocity at each dot of the first frame, in degrees per step.

        Parameters
        ----------
        first, second : array, shape (..., n_dots, 2)
            Positions in degrees. The frames may differ in their numbers of dots, and NaN is no dot.
        jobs : int
        """
        solution = self.solve(*_frames(first, second), jobs=jobs)
        n_unfinished = int((~solution.converged).sum())
        stopped_on_purpose = self.max_iterations < SlowSmooth.max_iterations
        if n_unfinished and not stopped_on_purpose:
            text = (
                f"EM had not converged for {counted(n_unfinished, 'pair')} of frames. Raise `max_iterations`."
            )
            warnings.warn(text, PoorFitWarning, stacklevel=2)
        return solution.velocity.copy()

    def percepts(self, trials: Trials, solution: Solution | None = None) -> Floats:
        """The vectors on which responses rest. A ``solution`` of the trials' steps saves running EM again."""
        shown = dot_trials(trials)
        if self.shift_reach and shown.task in ("2afc", "yes-no"):
            return self._goodness_of_fit(solution or self.solve(*shown.steps))
        if solution is None:
            return self.mean_velocity(shown)
        return mean_over_steps(shown.along_pattern(solution.velocity))

    def _goodness_of_fit(self, solution: Solution) -> Floats:
        """Each interval's exp(−F/NT), as the x of a vector: shape (n_trials, n_intervals, 2)."""
        n_dots = np.isfinite(solution.matched_weight).sum(axis=(2, 3))
        per_dot = np.nansum(solution.last_energy, axis=2) / np.maximum(n_dots, 1)
        fit = np.where(n_dots > 0, np.exp(-per_dot / self.temperature), 0)
        return np.stack([fit, np.zeros_like(fit)], axis=-1)  # detection looks only at the length

    def flow(
        self, first: ArrayLike, second: ArrayLike, *, start: ArrayLike | None = None, jobs: Jobs = None
    ) -> Flow:
        """All that the model infers from pairs of frames, which are as for `velocity`.

        With ``start``, a velocity (x, y), EM begins there and nowhere else.
        """
        x, y = _frames(first, second)
        if start is not None:
            start = as_floats(start, "start")
            if start.shape != (2,) or not (np.abs(start) <= _FARTHEST_DEG).all():
                raise InputError("`start` is not one velocity. Give its x and y, in degrees per step.")
        solution = self.solver().solve(x, y, record=True, jobs=jobs, start=start)
        return Flow(
            first=x,
            second=y,
            velocity=solution.velocity,
            outlier=np.clip(1 - solution.matched_weight, 0, 1),
            coefficients=solution.pull / self.stiffness,
            free_energy=solution.free_energy,
            n_iterations=solution.n_iterations[()],  # for a single pair, a plain number
            converged=solution.converged[()],
            sigma=self.sigma,
            temperature=self.temperature,
            start=solution.start,
        )

    def solve(self, first: Floats, second: Floats, *, record: bool = False, jobs: Jobs = None) -> Solution:
        """Each dot's velocity, matched weight and pull; each pair's iterations, convergence and energies."""
        return self.solver().solve(first, second, record=record, jobs=jobs)

    def solver(self) -> Solver:
        """EM with these parameters."""
        names = [field.name for field in fields(Solver) if field.name != "rough"]
        return Solver(**{name: getattr(self, name) for name in names})


def _frames(first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    """Two frames with the same leading shape."""
    x = _checked_frame(first)
    y = _checked_frame(second)
    try:
        shape = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    except ValueError as error:
        raise InputError(f"The frames have shapes {x.shape} and {y.shape}. Give as many of each.") from error
    return np.broadcast_to(x, (*shape, *x.shape[-2:])), np.broadcast_to(y, (*shape, *y.shape[-2:]))


def _checked_frame(given: ArrayLike) -> Floats:
    if isinstance(given, np.ndarray) and given.dtype in (np.float32, np.float64):
        frame: Floats = given  # it may be large, and is not copied
    else:
        frame = as_floats(given, "the frames")
    if frame.ndim < 2 or frame.shape[-1] != 2 or not frame.size or frame.shape[-2] > MOST_DOTS:
        raise InputError(
            f"A frame has shape {frame.shape}. Give (..., n_dots, 2), with 1 to {MOST_DOTS:,} dots."
        )
    if (np.abs(frame) > _FARTHEST_DEG).any():
        raise InputError("Some positions are infinite or enormous. Mark a missing dot with NaN.")
    return frame
