"""``idealobserver dots``: its verbs for stimuli and thresholds."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App

import idealobserver as ido
from idealobserver.cli.dot_options import Model, Stimulus
from idealobserver.cli.dots_predict import fit, predict
from idealobserver.cli.options import SEVERAL, Cluster, Jobs, Numbers, Out, Seed, given, refuse, run

dots = App(name="dots", help="Random-dot motion: make stimuli, and run model observers on them.")
dots.command(predict)
dots.command(fit)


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

    run(analysis, out, None, stimuli=True)


@dots.command
def threshold(
    *,
    n_dots: Annotated[list[int], SEVERAL],
    observer: Annotated[list[Literal["sdt", "bayes", "slow-smooth"]] | None, SEVERAL] = None,
    stimulus: Stimulus | None = None,
    continuous: bool = False,
    model: Model | None = None,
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

    For sdt and bayes there are 10,000 positions, unless --positions, --continuous or --jitter is given.

    Parameters
    ----------
    n_dots
        The numbers of dots.
    observer
        sdt counts matches, bayes (the default) is the ideal observer, and slow-smooth has generic priors.
    continuous
        Use no lattice.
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

    if "slow-smooth" not in names:
        refuse(given(**asdict(model or Model())), "an observer other than slow-smooth")
    if not (counting := {"sdt", "bayes"} & set(names)):
        refuse(given(tolerance=tolerance, assumed_coherence=assumed_coherence), "slow-smooth")
    if continuous:
        refuse(given(positions=display.positions), "--continuous")

    def analysis() -> ido.Result:
        knowledge = given(tolerance=tolerance, coherences=assumed_coherence)
        models: dict[str, ido.Observer] = {
            "sdt": ido.dots.MatchCounter(as_printed=as_printed, **knowledge),
            "bayes": ido.dots.BayesObserver(approximate=True, **knowledge),
            "slow-smooth": (model or Model()).observer(),
        }
        lattice = 10_000 if counting and not (continuous or display.jitter) else None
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
