"""``idealobserver dots``: its verbs for stimuli and thresholds."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import idealobserver as ido
from idealobserver.cli.options import SEVERAL, Cluster, Jobs, Out, Seed, given, refuse, run

Numbers = Annotated[list[float] | None, SEVERAL]

dots = App(name="dots", help="Random-dot motion: make stimuli, and run model observers on them.")


@Parameter(name="*", group="Stimulus")
@dataclass(kw_only=True)
class Stimulus:
    """The options of `RandomDots` that verbs share.

    Parameters
    ----------
    task
        Which interval moves; whether anything does; which way; or any direction, to be reported.
    positions
        Q, the cells of a lattice. Without it, positions are continuous.
    size
        The aperture's side or diameter, in degrees.
    displacement
        Degrees a step; by default 0.5. With several, each trial takes one.
    speed
        Degrees a second, in place of --displacement.
    direction
        Degrees anticlockwise from rightwards. With several, each trial takes one.
    n_frames
        By default enough for one step.
    duration
        Seconds, in place of --n-frames.
    frame_rate
        Frames a second.
    signal
        Whether the same dots carry the signal at every step.
    noise
        Noise dots are placed anew, walk at random, or keep directions of their own.
    lifetime
        The frames for which a dot is shown before it is placed anew.
    interleave
        Sets of dots that take turns.
    aperture
        The display's shape.
    edges
        A dot that leaves comes back on the opposite side, or anywhere.
    jitter
        The standard deviation of each signal step's error, in degrees.
    """

    task: Literal["2afc", "yes-no", "direction", "report"] = "2afc"
    positions: int | None = None
    size: float = 10.0
    displacement: Numbers = None
    speed: Numbers = None
    direction: Numbers = None
    n_frames: int | None = None
    duration: float | None = None
    frame_rate: float = 60.0
    signal: Literal["same", "different"] = "same"
    noise: Literal["position", "walk", "direction"] = "position"
    lifetime: int | None = None
    interleave: int = 1
    aperture: Literal["square", "round"] = "square"
    edges: Literal["wrap", "replace"] = "wrap"
    jitter: float = 0.0

    def ensemble(self, **others: Any) -> "ido.dots.RandomDots":
        """The stimulus that these options describe."""
        options = asdict(self)
        return ido.dots.RandomDots(
            **{**given(**others), **given(direction_deg=options.pop("direction"), **options)}
        )


@dots.command
def make(
    *,
    n_dots: int | None = None,
    density: float | None = None,
    coherence: Numbers = None,
    stimulus: Stimulus | None = None,
    n_trials: int = 10,
    dot_size: float = 0.1,
    pixels_per_degree: float = 20.0,
    n_rendered: int | None = None,
    out: Out = Path("dots_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Write dot positions as arrays and as CSV, with frames and an animated preview.

    Parameters
    ----------
    n_dots
        Dots in a frame; by default 100.
    density
        Dots a square degree in a frame, in place of --n-dots.
    coherence
        The share of signal dots; by default 0.5. With several, each trial takes one.
    n_trials
        The number of trials.
    dot_size
        A dot's diameter in the frames, in degrees.
    pixels_per_degree
        The frames' resolution.
    n_rendered
        How many trials to draw as frames. By default all, or as many as fit in 256 MB.
    """

    def analysis() -> ido.Result:
        ensemble = (stimulus or Stimulus()).ensemble(
            n_dots=n_dots, density=density, coherence=coherence, dot_size=dot_size
        )
        return ido.dots.make(
            ensemble, n_trials=n_trials, pixels_per_degree=pixels_per_degree, n_rendered=n_rendered, seed=seed
        )

    run(analysis, out, None)


@dots.command
def threshold(
    *,
    n_dots: Annotated[list[int], SEVERAL],
    observer: Annotated[list[Literal["sdt", "bayes"]] | None, SEVERAL] = None,
    stimulus: Stimulus | None = None,
    criterion: float = 0.75,
    tolerance: float | None = None,
    assumed_coherence: Numbers = None,
    as_printed: bool = False,
    simulate: bool = False,
    n_trials: int = 4000,
    beside: Path | None = None,
    out: Out = Path("dots_threshold_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Find model observers' coherence thresholds against the number of dots.

    For sdt and bayes, the lattice has 10,000 positions unless --positions, --jitter or --tolerance is given.

    Parameters
    ----------
    n_dots
        The numbers of dots.
    observer
        sdt counts matches, and bayes (the default) is the ideal observer.
    criterion
        The accuracy at the threshold.
    tolerance
        The radius, in degrees, within which dots match.
    assumed_coherence
        The coherences that the observer takes to be equally likely, if it is not to know the true one.
    as_printed
        For sdt, use the slides' Gaussian approximation.
    simulate
        Simulate trials even where the threshold can be exact.
    n_trials
        About how many trials to simulate for each threshold.
    beside
        The folder of people's results from threshold, to draw too and to give efficiencies.
    """
    names, display = observer or ["bayes"], stimulus or Stimulus()
    if "sdt" not in names:
        refuse(given(as_printed=as_printed or None), "an observer other than sdt")

    def analysis() -> ido.Result:
        knowledge = given(tolerance=tolerance, coherences=assumed_coherence)
        models: dict[str, ido.Observer] = {
            "sdt": ido.dots.MatchCounter(as_printed=as_printed, **knowledge),
            "bayes": ido.dots.BayesObserver(approximate=True, **knowledge),
        }
        lattice = None if display.jitter or tolerance else 10_000
        return ido.dots.threshold(
            display.ensemble(n_dots=1, positions=lattice),
            {name: models[name] for name in names},
            n_dots=n_dots,
            criterion=criterion,
            n_trials=n_trials,
            exact=not simulate,
            beside=None if beside is None else ido.load(beside),
            seed=seed,
            jobs=jobs,
        )

    run(analysis, out, cluster)
