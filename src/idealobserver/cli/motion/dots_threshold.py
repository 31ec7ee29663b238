"""``idealobserver dots threshold``."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import AlsoKeyword, Entries, given, keywords
from idealobserver.cli.motion.dot_options import Model, Stimulus
from idealobserver.cli.options import SEVERAL, ClusterOptions, Numbers, Out, Words, option_set
from idealobserver.cli.running import run
from idealobserver.core.errors import refuse
from idealobserver.core.options import option

# The cells of the default lattice. With Q = 10,000, the ideal threshold of about 1/√Q is 1%.
_POSITIONS = 10_000


@option_set
class Observers:
    """Which model observers to run, and what those that count matches know.

    Parameters
    ----------
    observer
        sdt counts matching dots, bayes (the default) is the ideal observer, and slow-smooth prefers slow and
        smooth motion.
    tolerance
        The radius, in degrees, within which dots match.
    coherences
        The coherences that the observer takes to be equally likely, if it is not to know the true one.
    as_printed
        For sdt, use the Gaussian approximation of Lu's slides in place of the exact distribution.
    """

    observer: Annotated[list[Literal["sdt", "bayes", "slow-smooth"]] | None, SEVERAL] = None
    tolerance: float | None = None
    coherences: Annotated[Numbers, Parameter(name="--assumed-coherence")] = None
    as_printed: bool = False

    @property
    def names(self) -> list[str]:
        """The observers that were asked for."""
        return list(self.observer or ["bayes"])

    @property
    def count_matches(self) -> bool:
        """Whether any of them looks for dots that match."""
        return "sdt" in self.names or "bayes" in self.names

    def chosen(self, model: Model) -> "dict[str, ido.Observer]":
        """The observers, by name."""
        knowledge = given(self, "tolerance", "coherences")
        if "sdt" not in self.names:
            refuse(given(self, "as_printed"), "an observer other than sdt")
        if "slow-smooth" not in self.names:
            refuse(keywords(model), "an observer other than slow-smooth")
        if not self.count_matches:
            refuse(knowledge, "slow-smooth")
        every: dict[str, ido.Observer] = {
            "sdt": ido.dots.MatchCounter(as_printed=self.as_printed, **knowledge),
            "bayes": ido.dots.BayesObserver(approximate=True, **knowledge),
            "slow-smooth": model.observer(),
        }
        return {name: every[name] for name in self.names}


@option_set
class ThresholdOptions(ClusterOptions):
    """How to find the thresholds.

    Parameters
    ----------
    n_dots
        The numbers of dots; by default 100.
    sweep
        Settings of the stimulus to vary, each as NAME=V1,V2, such as n_frames=2,3,5.
    continuous
        Let dots lie anywhere, and not on a lattice.
    criterion
        The proportion correct at the threshold.
    simulate
        Simulate trials even where the threshold can be exact.
    n_trials
        About how many trials to simulate for each threshold.
    beside
        The folder of people's results from threshold, to draw too and to compare with each observer.
    """

    n_dots: Annotated[list[int] | None, SEVERAL] = None
    sweep: Annotated[Words, Entries("NAME=V1,V2", several=True)] = None
    continuous: bool = False
    criterion: float = 0.75
    simulate: Annotated[bool, AlsoKeyword("no_exact")] = False
    n_trials: int = 4000
    beside: Path | None = None
    out: Out = Path("dots_threshold_result")


def threshold(
    *,
    options: ThresholdOptions = ThresholdOptions(),
    observers: Observers = Observers(),
    stimulus: Stimulus = Stimulus(),
    model: Model = Model(),
) -> None:
    """Find model observers' coherence thresholds against the number of dots, or any other setting.

    For sdt and bayes there are 10,000 positions, unless --positions or --continuous is given, or the stimulus
    needs continuous positions, as with --jitter.
    """
    from idealobserver.dots.stimulus.display import needs_continuous  # so that --help does not wait for NumPy

    sweep = _typed(keywords(options).get("sweep", {}))
    described = keywords(stimulus)
    refuse(_overridden(stimulus, sweep), option("sweep"))
    lattice = None
    if options.continuous:
        refuse(given(stimulus, "positions"), option("continuous"))
    elif observers.count_matches:
        changes = [{name: value} for name, values in sweep.items() for value in values]
        if not any(needs_continuous(described | change) for change in [{}, *changes]):
            lattice = _POSITIONS

    def analysis() -> ido.Result:
        chosen = observers.chosen(model)
        # One dot fits any lattice, and stands in where the numbers of dots are given apart.
        numbers_are_given = options.n_dots or "n_dots" in sweep or "density" in sweep
        n_dots = 1 if numbers_are_given else None
        return ido.dots.threshold(
            stimulus.ensemble(n_dots=n_dots, positions=lattice),
            chosen,
            sweep=sweep,
            exact=not options.simulate,
            beside=None if options.beside is None else ido.load(options.beside),
            **keywords(options, without=["sweep", "continuous", "simulate", "beside"]),
        )

    run(analysis, options)


def _typed(sweep: dict[str, list[str]]) -> dict[str, list[Any]]:
    """A sweep as Python takes it. Its names may be spelt as their flags are."""
    typed = {}
    for name, texts in sweep.items():
        keyword = "direction_deg" if name == "direction" else name.replace("-", "_")
        typed[keyword] = [_value(text.strip()) for text in texts]
    return typed


def _value(text: str) -> Any:
    """A number, several with spaces between them, None, or a word."""
    if " " in text:
        return tuple(map(_value, text.split()))
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None if text == "none" else text


def _overridden(stimulus: Stimulus, sweep: dict[str, list[Any]]) -> dict[str, Any]:
    """The options that the user set, and that the sweep replaces."""
    from idealobserver.dots.stimulus.display import RATES

    replaced = set(sweep)
    for pair in RATES.items():
        if replaced & set(pair):
            replaced |= set(pair)
    usual = vars(Stimulus())
    return {
        name: value for name, value in vars(stimulus).items() if name in replaced and value != usual[name]
    }
