"""Random-dot kinematograms."""

from dataclasses import KW_ONLY, InitVar, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.seeds import generator
from idealobserver.dots.stimulus.field import Field, displacement_vectors, make_field
from idealobserver.dots.stimulus.trials import DotTrials

if TYPE_CHECKING:
    from idealobserver.dots.ideal.bayes import BayesObserver

Task: TypeAlias = Literal["2afc", "yes-no", "direction", "report"]
Numbers: TypeAlias = float | tuple[float, ...]
NOISE_RULES = ("position", "walk", "direction")
MOST_DOTS, MOST_FRAMES = 1_000_000, 100_000
# Positions in one batch of trials: 2.3 GB.
MOST_AT_ONCE = 250_000_000


@dataclass(frozen=True)
class RandomDots:
    """An ensemble of dots, of which some move together. Lengths are in degrees, and y points up.

    Parameters
    ----------
    n_dots : int
        N, the dots in a frame. By default 100.
    coherence : float or sequence
        C, the share of signal dots. A fractional CN is rounded up or down at random, keeping its mean.
        With several values of this, of ``displacement`` or of ``direction_deg``, each trial takes one.
    task : {"2afc", "yes-no", "direction", "report"}
        The state is the interval (0 or 1) that has coherent motion; whether there is any (1) or not (0);
        whether it goes in ``direction_deg`` (1) or the opposite way (0), or with several the place of the
        one that it takes; or the direction itself, drawn from the whole circle unless several are given.
    size : float
        The aperture's side or diameter.
    displacement : float or sequence
        How far a signal dot moves between its frames. By default 0.5, or the nearest whole number of cells.
    direction_deg : float or sequence
        Anticlockwise from rightwards.
    positions : int, optional
        Q, the cells of a lattice that holds at most one dot in each. Without it, positions are continuous.
    n_frames : int
        By default enough for one step.
    signal : {"same", "different"}
        Whether the same dots carry the signal throughout, or new ones are drawn at each step.
    noise : {"position", "walk", "direction"}
        A noise dot is placed anew; or steps as far as a signal dot in a new direction; or keeps a direction
        of its own. With ``signal`` these are Scase and others' (1996) six rules.
    lifetime : int, optional
        The frames for which a dot is shown before it is placed anew, with staggered ages. So a share
        1/lifetime of the signal dots does not move at each step.
    interleave : int
        Independent sets of dots that take turns, so that matches lie this many frames apart.
    aperture : {"square", "round"}
    edges : {"wrap", "replace"}
        A dot that leaves comes back on the opposite side, or anywhere. The second thins the upstream side.
    jitter : float
        The standard deviation of a Gaussian error in each signal step.
    frame_rate, dot_size : float
        Frames a second, and the diameter with which dots are drawn.
    density, speed, duration : float, optional
        Dots a square degree in a frame, degrees a second and seconds, in place of ``n_dots``,
        ``displacement`` and ``n_frames``.

    Examples
    --------
    >>> trials = RandomDots(100, 0.29, task="direction", speed=6, duration=0.5).sample(8)
    >>> trials.positions.shape, trials.signal[0, 0, 1].sum().item()
    ((8, 1, 30, 100, 2), 29)
    """

    n_dots: int = None  # type: ignore[assignment]
    coherence: Numbers = 0.5
    _: KW_ONLY
    task: Task = "2afc"
    size: float = 10.0
    displacement: Numbers = None  # type: ignore[assignment]
    direction_deg: Numbers = 0.0
    positions: int | None = None
    n_frames: int = None  # type: ignore[assignment]
    signal: Literal["same", "different"] = "same"
    noise: Literal["position", "walk", "direction"] = "position"
    lifetime: int | None = None
    interleave: int = 1
    aperture: Literal["square", "round"] = "square"
    edges: Literal["wrap", "replace"] = "wrap"
    jitter: float = 0.0
    frame_rate: float = 60.0
    dot_size: float = 0.1
    density: InitVar[float | None] = None
    speed: InitVar[Numbers | None] = None
    duration: InitVar[float | None] = None

    def __post_init__(self, density: float | None, speed: Numbers | None, duration: float | None) -> None:
        self._check_rules()
        others = {
            "n_dots": ("density", density),
            "displacement": ("speed", speed),
            "n_frames": ("duration", duration),
        }
        for name, (other, value) in others.items():
            if value is not None and (
                getattr(self, name) is not None or not 0 < np.min(value) <= np.max(value) < 1e12
            ):
                raise InputError(f"Give either `{name}` or a positive `{other}`, from which it follows.")
        step = self.field.pitch * max(round(0.5 / self.field.pitch), 1) if self.field.pitch else 0.5
        defaults = {
            "n_dots": 100 if density is None else round(density * self.field.area),
            "displacement": step if speed is None else np.multiply(speed, self.interleave / self.frame_rate),
            "n_frames": self.interleave + 1 if duration is None else round(duration * self.frame_rate),
        }
        for name, default in defaults.items():
            object.__setattr__(self, name, default if getattr(self, name) is None else getattr(self, name))
        for name in ("coherence", "displacement", "direction_deg"):
            values = numbers(getattr(self, name), name).tolist()
            object.__setattr__(self, name, tuple(values) if len(values) > 1 else values[0])
        self._check_sizes()

    @property
    def n_intervals(self) -> int:
        """The movies of one trial."""
        return 2 if self.task == "2afc" else 1

    @property
    def n_steps(self) -> int:
        """The pairs of frames between which dots move, in all interleaved sets."""
        return self.n_frames - self.interleave

    @cached_property
    def field(self) -> Field:
        """The aperture and its lattice."""
        return make_field(
            float(self.size), self.positions, is_round=self.aperture == "round", wraps=self.edges == "wrap"
        )

    @cached_property
    def directions(self) -> Floats:
        """The directions that a signal can take. In a direction task they are in the order of the states."""
        given = numbers(self.direction_deg, "direction_deg")
        return (given + np.array([180, 0]) if self.task == "direction" and len(given) == 1 else given) % 360

    @cached_property
    def vectors(self) -> Floats:
        """The displacements that a signal can take: shape (n_directions, n_lengths, 2)."""
        return displacement_vectors(self.field, numbers(self.displacement, "displacement"), self.directions)

    @property
    def ideal(self) -> "BayesObserver | None":
        """The ideal observer, for the stimuli that have a known one."""
        from idealobserver.dots.ideal.bayes import BayesObserver

        return None if BayesObserver().why_not_ideal(self) else BayesObserver()

    def at(self, coherence: float) -> "RandomDots":
        """The same stimulus at another coherence. `observer_threshold` takes this method."""
        return replace(self, coherence=coherence)

    def sample(self, n_trials: int, *, seed: int = 0) -> DotTrials:
        """Draw a batch of trials."""
        check_count("n_trials", n_trials, least=1)
        shape = (n_trials, self.n_intervals, self.n_frames, self.n_dots)
        if (total := np.prod(shape, dtype=float)) > MOST_AT_ONCE:
            raise InputError(
                f"These trials would hold {total:,.0f} dot positions, and at most {MOST_AT_ONCE:,} are "
                "made at once. Draw fewer at a time, each batch with its own seed."
            )
        from idealobserver.dots.stimulus import kernels

        rng = generator(seed, "random dots")
        state, table, vectors = self._plan(n_trials, rng)
        moving = np.ones(shape[:2], dtype=bool)
        if self.task in ("2afc", "yes-no"):
            moving = state[:, None] == ([0, 1] if self.task == "2afc" else [1])
        positions, moves = np.empty((*shape, 2), dtype=np.float32), np.zeros(shape, dtype=np.int8)
        kernels.animate(
            positions.reshape(-1, *positions.shape[2:]),
            moves.reshape(-1, *shape[2:]),
            (table["coherence"].to_numpy()[:, None] * self.n_dots * moving).round(9).ravel(),
            vectors.repeat(shape[1], axis=0),
            self.field,
            kernels.Rules(
                self.signal == "same",
                NOISE_RULES.index(self.noise),
                self.lifetime or 0,
                int(self.interleave),
                float(self.jitter),
            ),
            np.zeros(np.prod(self.field.cells) if self.positions else 0, dtype=np.int32),
            rng,
        )
        return DotTrials(positions, stimulus=self, moves=moves, state=state, table=table)

    def describe(self) -> str:
        """The stimulus in a sentence or two, without its number of dots and its coherence."""
        field = self.field
        region = (
            f"a circle {field.width:g}° across"
            if field.round
            else f"{field.width:.4g}° × {field.height:.4g}°"
        )
        lattice = f"on a lattice of {field.n_cells:,} cells" if field.pitch else "at continuous positions"
        lengths, directions = (
            " or ".join(f"{each:.4g}°" for each in np.atleast_1d(values))
            for values in (self.displacement, self.directions)
        )
        noise = {
            "position": "were placed anew",
            "walk": "walked at random",
            "direction": "kept directions of their own",
        }
        sets = f", in {self.interleave} interleaved sets" if self.interleave > 1 else ""
        which = f" ({self.signal} ones at each step)" if self.n_steps > self.interleave else ""
        towards = "any direction" if self.task == "report" and len(self.directions) == 1 else directions
        jitter = f" with a jitter of {self.jitter:g}°" if self.jitter else ""
        lived = f"lived for {self.lifetime} frames, and " if self.lifetime else ""
        edges = "wrapped round" if field.wraps else "were placed anew"
        return (
            f"Dots lay {lattice} in {region}, for {self.n_frames} frames{sets}. Signal dots{which} moved "
            f"{lengths} towards {towards}{jitter}, and noise dots {noise[self.noise]}. Dots {lived}{edges} "
            f"at the edges. The task was `{self.task}`."
        )

    def _plan(self, n_trials: int, rng: np.random.Generator) -> tuple[Any, pd.DataFrame, Floats]:
        """Each trial's state, its conditions, and its signal's displacement."""
        way, length = (rng.integers(size, size=n_trials) for size in self.vectors.shape[:2])
        directions, vectors = self.directions[way], self.vectors[way, length]
        lengths = numbers(self.displacement, "displacement")[length]
        if self.task == "report" and len(self.directions) == 1:
            directions = rng.uniform(0, 360, n_trials)
            vectors = displacement_vectors(self.field, np.ones(1), directions)[:, 0] * lengths[:, None]
        state = {"direction": way, "report": directions}.get(self.task, rng.integers(2, size=n_trials))
        coherence = rng.choice(numbers(self.coherence, "coherence"), n_trials)
        table = {
            "trial": np.arange(1, n_trials + 1),
            "coherence": coherence,
            "direction_deg": directions,
            "displacement_deg": lengths,
        }
        return state, pd.DataFrame(table), vectors

    def _check_rules(self) -> None:
        rules = {
            "task": get_args(Task),
            "signal": ("same", "different"),
            "noise": NOISE_RULES,
            "aperture": ("square", "round"),
            "edges": ("wrap", "replace"),
        }
        for name, choices in rules.items():
            check_choice(name, getattr(self, name), choices)
        for name in ("size", "frame_rate", "dot_size"):
            if numbers(getattr(self, name), name).min() <= 0:
                raise InputError(f"`{name}` is {getattr(self, name)}. Give a positive number.")
        check_count("interleave", self.interleave, least=1, most=100)
        if self.lifetime is not None:
            check_count("lifetime", self.lifetime, least=2)
        if self.positions is not None and (self.task == "report" or self.jitter):
            raise InputError(
                "Reports of any direction, and jitter, need continuous positions. Leave out `positions`."
            )

    def _check_sizes(self) -> None:
        most = min(MOST_DOTS, self.field.n_cells) if self.positions else MOST_DOTS
        check_count("n_dots", self.n_dots, least=1, most=most)
        check_count("n_frames", self.n_frames, least=self.interleave + 1, most=MOST_FRAMES)
        checked_coherences(self.coherence)
        lengths = numbers(self.displacement, "displacement")
        if not 1e-5 * self.size <= lengths.min() <= lengths.max() < self.size:
            raise InputError(
                f"The displacement is {self.displacement}°. It must be above 0, and below `size`."
            )
        if not 0 <= self.jitter <= self.size / 10:
            raise InputError(f"`jitter` is {self.jitter}. Give from 0 to a tenth of `size`.")
        if self.task == "report" and len(self.directions) == 1 and self.directions[0]:
            raise InputError("A report needs several directions. Give several, or none for the whole circle.")
        if len(set(self.directions.tolist())) < len(self.vectors):
            raise InputError("`direction_deg` names one direction twice. Name each once.")


def numbers(values: Any, name: str) -> Floats:
    """One finite number or several."""
    found = as_floats(values, name).ravel()
    if not len(found) or not np.isfinite(found).all():
        raise InputError(f"`{name}` is {values}. Give one finite number, or several.")
    return found


def checked_coherences(values: Any) -> Floats:
    """One coherence or several."""
    found = numbers(values, "coherence")
    if not 0 <= found.min() <= found.max() <= 1:
        raise InputError(f"The coherence is {values}. Give proportions from 0 to 1, not percentages.")
    return found
