"""The observer who prefers slow and smooth motion (Yuille and Grzywacz, 1988), as in Lu's slides."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.observer import group_rows
from idealobserver.core.arrays import Bools, Floats, Ints, as_floats, blocks
from idealobserver.core.errors import InputError, PoorFitWarning, check_choice, check_count
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import counted
from idealobserver.dots.percepts.flow import Flow
from idealobserver.dots.percepts.global_motion import GlobalMotionObserver
from idealobserver.dots.stimulus.display import MOST_DOTS

PARAMETERS = ("sigma", "stiffness", "temperature", "outlier_cost")
PRESETS = {"tracking": (5.0, 10.0, 0.045, 0.135), "human": (5.0, 30.0, 0.06, 0.06)}
_DOTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class SlowSmooth(GlobalMotionObserver):
    """An observer who fits one smooth velocity field to the dots, by EM over their correspondences.

    It minimises F = Σ mᵢₐ|yₐ − xᵢ − vᵢ|² + λ βᵀGβ + ξ Σ mᵢ₀ + T Σ mᵢₐ ln mᵢₐ, from v = 0, where v = Gβ and
    Gᵢⱼ = exp(−|xᵢ − xⱼ|²/2σ²). The slides leave the outliers out of the entropy, without which F can rise,
    and misprint the M step. They give no parameters: the defaults are our own fit, for a 10° display.

    Parameters
    ----------
    sigma : float
        σ, in degrees: how far the field is smooth.
    stiffness : float
        λ: the strength of the preference for slow and smooth motion.
    temperature : float
        T, in square degrees: twice the variance of a match's error in x and in y.
    outlier_cost : float
        ξ, in square degrees: the energy of leaving a dot without a partner.
    annealing : float
        Begin at this multiple of T, and halve it every ten iterations.
    max_iterations : int
    accelerate : bool
        False takes plain EM steps, under which F never rises at one temperature.
    criterion : float, optional
        In a yes/no task, the mean speed above which it says yes. By default it is set on practice trials.
    decision_noise : float
        The standard deviation of late noise on the speed that each choice rests on, in degrees a step.
    report_noise_deg : float
        That of the noise on a reported direction.

    Examples
    --------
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
    max_iterations: int = 5000
    accelerate: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            not all(1e-12 <= getattr(self, name) <= 1e12 for name in PARAMETERS[:3])
            or not self.outlier_cost >= 0
        ):
            raise InputError(
                "`sigma`, `stiffness` and `temperature` must be positive, and `outlier_cost` not negative."
            )
        if self.stiffness < 1e-3:
            raise InputError(
                f"`stiffness` is {self.stiffness:g}, at which rounding decides the field. Give at "
                "least 0.001."
            )
        if not 1 <= self.annealing <= 1e6:
            raise InputError(
                f"`annealing` is {self.annealing}. Give the first temperature as a multiple of the last."
            )
        check_count("max_iterations", self.max_iterations, most=10**6)

    @classmethod
    def preset(cls, name: Literal["tracking", "human"], *, size: float = 10.0, **others: Any) -> Self:
        """One of our two fits, scaled to a display of this side in degrees. ``others`` override it.

        ``tracking`` finds the direction precisely. ``human`` has a person's threshold, about 40% at any
        number of dots, for steps of a twentieth of the side. Neither was fitted to people's single trials.
        """
        check_choice("preset", name, list(PRESETS))
        scaled = np.multiply(PRESETS[name], (size / 10) ** np.array([1, 0, 2, 2])).tolist()
        return cls(**{**dict(zip(PARAMETERS, scaled, strict=True)), **others})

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
        """The velocity at each dot of the first frame, in degrees a step.

        Parameters
        ----------
        first, second : array, shape (..., n_dots, 2)
            Positions in degrees. The frames may differ in their numbers of dots, and NaN is no dot.
        jobs : int
        """
        dots, _, converged, _ = self.solve(*_frames(first, second), jobs=jobs)
        if not converged.all() and self.max_iterations >= SlowSmooth.max_iterations:
            text = (
                f"EM had not converged for {counted(int((~converged).sum()), 'pair')} of frames. Raise "
                "`max_iterations`."
            )
            warnings.warn(text, PoorFitWarning, stacklevel=2)
        return dots[..., :2].copy()

    def flow(self, first: ArrayLike, second: ArrayLike, *, jobs: Jobs = None) -> Flow:
        """All that the model infers from pairs of frames, which are as for `velocity`."""
        x, y = _frames(first, second)
        dots, n_iterations, converged, energies = self.solve(x, y, record=True, jobs=jobs)
        outlier, coefficients = np.clip(1 - dots[..., 2], 0, 1), dots[..., 3:] / self.stiffness
        return Flow(
            x,
            y,
            dots[..., :2],
            outlier,
            coefficients,
            energies,
            n_iterations[()],
            converged[()],
            self.sigma,
            self.temperature,
        )

    def solve(
        self, first: Floats, second: Floats, *, record: bool = False, jobs: Jobs = None
    ) -> tuple[Floats, Ints, Bools, Floats]:
        """Each dot's velocity, matched weight and pull; each pair's iterations, convergence and energies."""
        from idealobserver.dots.percepts import flow_kernels as kernels

        shape, unit = first.shape[:-2], min(self.temperature**0.5 / 0.2, 1)
        depth, residue = (
            (13.0, 4e-3 * min(0.06 / self.temperature, 1) ** 2) if self.accelerate else (36.0, 1e-8)
        )
        settings = kernels.Settings(
            float(self.sigma),
            float(self.stiffness),
            float(min(self.outlier_cost, 1e30)),
            depth,
            min(residue * self.stiffness, 0.02),
            2e-7 * unit,
            int(self.max_iterations),
            bool(self.accelerate),
        )
        temperatures = self.temperature * np.append(
            self.annealing / 2.0 ** np.arange(np.ceil(np.log2(self.annealing))), 1
        )
        x, y = (each.reshape(-1, *each.shape[-2:]) for each in (first, second))

        def work(frames: tuple[Floats, Floats]) -> tuple[Floats, Ints, Floats]:
            own, other = (np.array(each, dtype=float, order="C") for each in frames)
            dots, runs = np.full((*own.shape[:2], 5), np.nan), np.zeros((len(own), 2), dtype=np.int64)
            energies = np.full((len(own), self.max_iterations + 1 if record else 0), np.nan)
            kernels.solve(own, other, temperatures, settings, dots, runs, energies)
            if (runs[:, 1] == kernels.TOO_NARROW).any():
                raise InputError(
                    f"A `sigma` of {self.sigma:g}° is too narrow for so many dots. Widen it, or fit "
                    "parts of the display."
                )
            return dots, runs, energies[:, : runs[:, 0].max() + 1].copy()

        batches = [
            (x[rows], y[rows])
            for rows in blocks(len(x), min(_DOTS_AT_ONCE // x.shape[1], 10**7 // (self.max_iterations + 1)))
        ]
        parts = run_each(work, batches, jobs=jobs, description="Slow and smooth")
        each_dots, each_runs, histories = zip(*parts, strict=True)
        dots, runs = np.concatenate(each_dots), np.concatenate(each_runs)
        width = max(each.shape[1] for each in histories)
        energies = np.concatenate(
            [np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=np.nan) for each in histories]
        )
        return (
            dots.reshape(*shape, -1, 5),
            runs[:, 0].reshape(shape),
            (runs[:, 1] == kernels.CONVERGED).reshape(shape),
            energies.reshape(*shape, width),
        )


def _frames(first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    """Two frames with the same leading shape."""
    x, y = (
        each
        if getattr(each, "dtype", None) in (np.float32, np.float64) and isinstance(each, np.ndarray)
        else as_floats(each, "the frames")
        for each in (first, second)
    )
    for frame in (x, y):
        if frame.ndim < 2 or frame.shape[-1] != 2 or not frame.size or frame.shape[-2] > MOST_DOTS:
            raise InputError(
                f"A frame has shape {frame.shape}. Give (..., n_dots, 2), with 1 to {MOST_DOTS:,} dots."
            )
        if (np.abs(frame) > 1e9).any():
            raise InputError("Some positions are infinite or enormous. Mark a missing dot with NaN.")
    try:
        shape = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    except ValueError as error:
        raise InputError(f"The frames have shapes {x.shape} and {y.shape}. Give as many of each.") from error
    return np.broadcast_to(x, (*shape, *x.shape[-2:])), np.broadcast_to(y, (*shape, *y.shape[-2:]))
