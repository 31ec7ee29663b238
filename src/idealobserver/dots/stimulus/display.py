"""The plain description of a random-dot display, which is all that an observer may know of it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, asdict, dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.trials import Observer
from idealobserver.core.wording import counted, listing
from idealobserver.dots.stimulus.field import Field, displacement_vectors, make_field

Task: TypeAlias = Literal["2afc", "yes-no", "direction", "report"]
SignalRule: TypeAlias = Literal["same", "different"]
NoiseRule: TypeAlias = Literal["position", "walk", "direction"]
Aperture: TypeAlias = Literal["square", "round"]
Edges: TypeAlias = Literal["wrap", "replace"]
Pattern: TypeAlias = Literal["translation", "rotation", "expansion"]
Numbers: TypeAlias = float | tuple[float, ...]

# Dots in a frame, frames in an interval, and interleaved sets. More are taken for a mistake.
MOST_DOTS = 1_000_000
MOST_FRAMES = 100_000
_MOST_SETS = 100
# The defaults, which `RandomDots` states.
_USUAL_N_DOTS = 100
_USUAL_STEP_DEG = 0.5
# As a share of the size. It is 25 times `Field.precision`, within which a step could not be told from none.
_SHORTEST_STEP = 1e-5
# A density, speed or duration must be finite, and stay so when it is multiplied.
_LARGEST_RATE = 1e12
# Beyond this standard deviation, in degrees, directions are as good as uniform.
_WIDEST_DIRECTION_SD = 360
# Each of these settings may be given by the rate from which it follows.
RATES = {"n_dots": "density", "displacement": "speed", "n_frames": "duration"}
# The settings that make a signal step depend on the dot, its position or the frame, and their neutral values.
_UNIFORM_SIGNAL = {
    "direction_sd": 0.0,
    "coherence_sd": 0.0,
    "coherence_frames": 1,
    "sheets": None,
    "pattern": "translation",
}
# What a pattern's directions of 0° and 180° mean.
_PATTERN_WORDS = {"rotation": ("anticlockwise", "clockwise"), "expansion": ("outwards", "inwards")}
_NOISE_WORDS = {
    "position": "were placed anew",
    "walk": "walked at random",
    "direction": "kept directions of their own",
}


@dataclass(frozen=True)
class Display:
    """The checked settings of a display, and what follows from them. `RandomDots` explains each setting."""

    n_dots: int = None  # type: ignore[assignment]
    coherence: Numbers = 0.5
    _: KW_ONLY
    task: Task = "2afc"
    size: float = 10.0
    displacement: Numbers = None  # type: ignore[assignment]
    direction_deg: Numbers = 0.0
    positions: int | None = None
    n_frames: int = None  # type: ignore[assignment]
    signal: SignalRule = "same"
    noise: NoiseRule = "position"
    lifetime: int | None = None
    interleave: int = 1
    aperture: Aperture = "square"
    edges: Edges = "wrap"
    jitter: float = 0.0
    direction_sd: float = 0.0
    coherence_sd: float = 0.0
    coherence_frames: int = 1
    sheets: tuple[float, ...] | None = None
    pattern: Pattern = "translation"
    frame_rate: float = 60.0
    dot_size: float = 0.1
    density: InitVar[float | None] = None
    speed: InitVar[Numbers | None] = None
    duration: InitVar[float | None] = None

    def __post_init__(self, density: float | None, speed: Numbers | None, duration: float | None) -> None:
        self._check_rules()
        rates = {"density": density, "speed": speed, "duration": duration}
        for name, rate in RATES.items():
            self._check_alternative(name, rate, rates[rate])
        self._set("_as_given", {name: getattr(self, name) for name in RATES} | rates)
        self._fill_in(density, speed, duration)
        # Tuples, unlike lists and arrays, let a display be the key of a cache.
        for name in ("coherence", "displacement", "direction_deg"):
            values = finite_numbers(getattr(self, name), name).tolist()
            self._set(name, tuple(values) if len(values) > 1 else values[0])
        if self.sheets is not None:
            self._set("sheets", tuple(finite_numbers(self.sheets, "sheets").tolist()))
        self._check_sizes()
        self._check_spreads()
        self._check_sheets()
        self._check_pattern()

    def varied(self, **changes: Any) -> Self:
        """The display that would have been made with these settings.

        Unlike ``dataclasses.replace`` it keeps a density, speed or duration that was given, so that another
        frame rate gives another displacement.
        """
        settings = asdict(self) | vars(self)["_as_given"]
        for name, rate in RATES.items():
            if name in changes or rate in changes:
                settings[name] = None
                settings[rate] = None
        return type(self)(**(settings | changes))

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that make this display again, without the kinds of varying signal that it lacks."""
        settings = asdict(self)
        for name, unused in _UNIFORM_SIGNAL.items():
            if settings[name] == unused:
                del settings[name]
        return settings

    @property
    def varying_signal(self) -> str | None:
        """How the signal depends on the dot, its position or the frame, if it does."""
        if self.pattern != "translation":
            return self.pattern
        if self.sheets:
            return "several sheets"
        if self.direction_sd:
            return "a spread of directions"
        if self.coherence_sd:
            return "a fluctuating coherence"
        return None

    @property
    def rim(self) -> float:
        """The distance from the centre at which a rotation or an expansion has its displacement."""
        return self.size / 2

    @property
    def sheet_turns_deg(self) -> Floats:
        """The angle of each sheet from the trial's direction. A plain signal is one sheet."""
        return np.array(self.sheets or (0.0,))

    @property
    def n_intervals(self) -> int:
        """The movies of one trial."""
        return 2 if self.task == "2afc" else 1

    @property
    def n_steps(self) -> int:
        """The pairs of frames between which dots move, in all interleaved sets."""
        return self.n_frames - self.interleave

    @property
    def carries_signal_on(self) -> bool:
        """Whether the same signal dots take several steps in a row."""
        return self.signal == "same" and self.n_steps > self.interleave

    @property
    def any_direction(self) -> bool:
        """Whether the signal's direction is drawn from the whole circle."""
        return self.task == "report" and len(self.directions) == 1

    @cached_property
    def field(self) -> Field:
        """The aperture and its lattice."""
        return make_field(
            float(self.size), self.positions, is_round=self.aperture == "round", wraps=self.edges == "wrap"
        )

    @property
    def coherences(self) -> Floats:
        """The coherences that a trial can have."""
        return np.atleast_1d(self.coherence)

    @property
    def lengths(self) -> Floats:
        """The lengths that a signal step can have, in degrees."""
        return np.atleast_1d(self.displacement)

    @cached_property
    def directions(self) -> Floats:
        """The directions that a signal can take. In a direction task they are in the order of the states."""
        directions: Floats = np.atleast_1d(self.direction_deg)
        if self.task == "direction" and len(directions) == 1:
            directions = directions + np.array([180, 0])
        return directions % 360

    @cached_property
    def vectors(self) -> Floats:
        """The displacements that a signal can take: shape (n_directions, n_lengths, 2)."""
        return displacement_vectors(self.field, self.lengths, self.directions)

    @property
    def ideal(self) -> Observer | None:
        """The ideal observer that trials of this display carry. A bare description names none."""
        return None

    def describe(self) -> str:
        """The stimulus in a sentence or two, without its number of dots and its coherence."""
        sentences = [self._layout_text(), self._motion_text(), *self._variation_texts(), self._edges_text()]
        return " ".join([*sentences, f"The task was `{self.task}`."])

    def _layout_text(self) -> str:
        field = self.field
        if field.round:
            region = f"a circle {field.width:g}° across"
        else:
            region = f"{field.width:.4g}° × {field.height:.4g}°"
        lattice = f"on a lattice of {field.n_cells:,} cells" if field.pitch else "at continuous positions"
        sets = f", in {self.interleave} interleaved sets" if self.interleave > 1 else ""
        return f"Dots lay {lattice} in {region}, for {self.n_frames} frames{sets}."

    def _motion_text(self) -> str:
        which = f" ({self.signal} ones at each step)" if self.n_steps > self.interleave else ""
        jitter = f" with a jitter of {self.jitter:g}°" if self.jitter else ""
        return (
            f"Signal dots{which} moved {_in_degrees(self.lengths)} {self._course_text()}{jitter}, "
            f"and noise dots {_NOISE_WORDS[self.noise]}."
        )

    def _course_text(self) -> str:
        if self.pattern != "translation":
            ways = [_PATTERN_WORDS[self.pattern][int(direction == 180)] for direction in self.directions]
            return f"{' or '.join(ways)} at {self.rim:g}° from the centre, and elsewhere in proportion"
        return "towards any direction" if self.any_direction else f"towards {_in_degrees(self.directions)}"

    def _variation_texts(self) -> list[str]:
        texts = []
        if self.sheets:
            turns = listing((f"{turn:g}°" for turn in self.sheets), quote="")
            texts.append(f"The signal dots were shared among sheets at {turns} from that direction.")
        if self.direction_sd:
            texts.append(
                f"Each dot kept a Gaussian error in its direction, with a standard deviation of "
                f"{self.direction_sd:g}°, until it was placed anew."
            )
        if self.coherence_sd:
            texts.append(
                f"Coherence was redrawn after every {counted(self.coherence_frames, 'frame')} from a "
                f"Gaussian with a standard deviation of {self.coherence_sd:g}, limited to ±1, and negative "
                "values reversed the motion."
            )
        return texts

    def _edges_text(self) -> str:
        lived = f"lived for {self.lifetime} frames, and " if self.lifetime else ""
        returned = "wrapped round" if self.field.wraps else "were placed anew"
        if self.field.wraps and self.pattern != "translation":
            return f"Dots {lived}were replaced so that their density stayed uniform."
        return f"Dots {lived}{returned} at the edges."

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _fill_in(self, density: float | None, speed: Numbers | None, duration: float | None) -> None:
        """Give the number of dots, the displacement and the number of frames, where they were left out."""
        field = self.field
        if density is not None:
            self._set("n_dots", round(density * field.area))
        elif self.n_dots is None:
            self._set("n_dots", _USUAL_N_DOTS)

        if speed is not None:
            self._set("displacement", np.multiply(speed, self.interleave / self.frame_rate))
        elif self.displacement is None and field.pitch:
            n_cells = max(round(_USUAL_STEP_DEG / field.pitch), 1)
            self._set("displacement", field.pitch * n_cells)
        elif self.displacement is None:
            self._set("displacement", _USUAL_STEP_DEG)

        if duration is not None:
            self._set("n_frames", round(duration * self.frame_rate))
        elif self.n_frames is None:
            self._set("n_frames", self.interleave + 1)

    def _check_alternative(self, name: str, alternative: str, value: Numbers | None) -> None:
        if value is None:
            return
        if getattr(self, name) is not None or not 0 < np.min(value) <= np.max(value) < _LARGEST_RATE:
            raise InputError(
                f"Give either {option(name)} or a positive {option(alternative)}, from which it follows."
            )

    def _check_rules(self) -> None:
        check_choice("task", self.task, get_args(Task))
        check_choice("signal", self.signal, get_args(SignalRule))
        check_choice("noise", self.noise, get_args(NoiseRule))
        check_choice("aperture", self.aperture, get_args(Aperture))
        check_choice("edges", self.edges, get_args(Edges))
        check_choice("pattern", self.pattern, get_args(Pattern))
        for name in ("size", "frame_rate", "dot_size"):
            value = getattr(self, name)
            if finite_numbers(value, name).min() <= 0:
                raise InputError(f"{option(name)} is {value}. Give a positive number.")
        check_count("interleave", self.interleave, least=1, most=_MOST_SETS)
        if self.lifetime is not None:
            check_count("lifetime", self.lifetime, least=2)
        if self.positions is not None and needs_continuous(vars(self)):
            raise InputError(
                "Reports of any direction, jitter, a spread of directions, sheets, rotation and expansion "
                f"need continuous positions. Leave out {option('positions')}."
            )

    def _check_sizes(self) -> None:
        most_dots = min(MOST_DOTS, self.field.n_cells) if self.positions else MOST_DOTS
        check_count("n_dots", self.n_dots, least=1, most=most_dots)
        check_count("n_frames", self.n_frames, least=self.interleave + 1, most=MOST_FRAMES)
        check_coherences(self.coherence)
        if not _SHORTEST_STEP * self.size <= self.lengths.min() <= self.lengths.max() < self.size:
            raise InputError(
                f"The displacement is {self.displacement}°. It must be above 0, and below {option('size')}."
            )
        if not 0 <= self.jitter <= self.size / 10:
            raise InputError(
                f"{option('jitter')} is {self.jitter}. Give from 0 to a tenth of {option('size')}."
            )
        if self.any_direction and self.directions[0]:
            raise InputError("A report needs several directions. Give several, or none for the whole circle.")
        # Making the vectors also refuses steps that do not fit the lattice.
        if len(set(self.directions.tolist())) < len(self.vectors):
            raise InputError(f"{option('direction_deg')} names one direction twice. Name each once.")

    def _check_spreads(self) -> None:
        for name, most in (("direction_sd", _WIDEST_DIRECTION_SD), ("coherence_sd", 1)):
            value = getattr(self, name)
            if np.ndim(value) or not 0 <= finite_numbers(value, name)[0] <= most:
                raise InputError(f"{option(name)} is {value}. Give one standard deviation, from 0 to {most}.")
        check_count("coherence_frames", self.coherence_frames, least=1, most=MOST_FRAMES)

    def _check_sheets(self) -> None:
        if self.sheets is None:
            return
        shown = (self.directions[:, None] + self.sheet_turns_deg) % 360  # (direction, sheet)
        if not 2 <= len(set(shown[0])) == len(self.sheets):
            raise InputError(
                f"{option('sheets')} is {listing(self.sheets, quote='')}. Give two or more different angles "
                "from the trial's direction, in degrees."
            )
        if self.task == "direction" and len({frozenset(each) for each in shown}) < len(shown):
            raise InputError(
                f"With these {option('sheets')}, two of the task's directions look the same. Choose other "
                f"angles, or another {option('task')}."
            )

    def _check_pattern(self) -> None:
        if self.pattern == "translation":
            return
        if self.task == "report" or (np.append(self.directions, self.sheet_turns_deg) % 180).any():
            forwards, backwards = _PATTERN_WORDS[self.pattern]
            raise InputError(
                f"In {self.pattern} dots go {forwards} (0) or {backwards} (180). Give no other "
                f"{option('direction_deg')} or {option('sheets')}, and ask for no `report`."
            )
        if self.noise != "position":
            raise InputError(
                f"In {self.pattern} the signal's speed varies with position, so `{self.noise}` noise of one "
                f"speed would give it away. Use {option('noise', 'position')}."
            )
        if self.lengths.max() >= self.rim:
            raise InputError(
                f"The displacement is {self.displacement}°. In {self.pattern} it must be below half of "
                f"{option('size')}."
            )


def needs_continuous(settings: Mapping[str, Any]) -> bool:
    """Whether signal dots with these settings would miss a lattice's cells, or compete for them."""
    return bool(
        settings.get("task") == "report"
        or settings.get("jitter")
        or settings.get("direction_sd")
        or settings.get("sheets") is not None
        or settings.get("pattern", "translation") != "translation"
    )


def finite_numbers(values: Any, name: str) -> Floats:
    """A setting that is one finite number or several, as a flat array."""
    numbers = as_floats(values, name).ravel()
    if not len(numbers) or not np.isfinite(numbers).all():
        raise InputError(f"{option(name)} is {values}. Give one finite number, or several.")
    return numbers


def check_coherences(values: Numbers) -> None:
    """Refuse coherences that are not proportions."""
    if not 0 <= np.min(values) <= np.max(values) <= 1:
        raise InputError(f"The coherence is {values}. Give proportions from 0 to 1, not percentages.")


def _in_degrees(values: Floats) -> str:
    return " or ".join(f"{value:.4g}°" for value in values)
