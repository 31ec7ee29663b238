"""Where each kind of result has its page and its figures."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from idealobserver.core.errors import InputError
from idealobserver.core.result import Result
from idealobserver.core.wording import listing

if TYPE_CHECKING:
    from idealobserver.reporting.drawing import Drawing


class Kind(NamedTuple):
    """An analysis's package, and the title of its report.

    The package's ``page.py`` has ``sections(result)`` and ``methods(result)``. If it draws anything, its
    ``figures.py`` has ``drawings(result)``. They are imported by name and only for their own results, so
    that the report on a table of trials loads no imaging library.
    """

    package: str
    title: str


KINDS = {
    "credit": Kind("behaviour.credit", "What the task offered, and what the observer used"),
    "information": Kind("behaviour.credit", "Information in each feature"),
    "detection": Kind("behaviour.credit.detection", "How well the ratings told the states apart"),
    "template": Kind("behaviour.templates", "Which pixels the observer used"),
    "check": Kind("checking", "How the file is read"),
    "demo": Kind("studies", "A tour of idealobserver"),
    "reproduce": Kind("studies", "The claims of both sources, computed afresh"),
    "fuse": Kind("cues.fusing", "How the observer combined the cues"),
    "causal": Kind("cues.inferring", "Whether the observer inferred one cause or two"),
    "threshold": Kind("behaviour.thresholds", "Thresholds"),
    "peak": Kind("behaviour.thresholds.peaks", "Centres and widths"),
    "observer_threshold": Kind("behaviour.thresholds.observers", "An observer's threshold"),
    "dots_threshold": Kind("behaviour.thresholds.observers", "Coherence thresholds"),
    "dots": Kind("dots.stimulus", "Random dots"),
    "dots_energy": Kind("dots.energies", "Motion energy of dots"),
    "dots_predict": Kind("dots.percepts", "What the slow-and-smooth observer sees"),
    "dots_fit": Kind("dots.percepts", "The slow-and-smooth observer, fitted"),
    "energy": Kind("energy", "Filtered noise"),
    "energy_table": Kind("energy", "Motion energy"),
    "searchlight": Kind("fmri.searchlights", "Where in the brain the classes differ"),
    "decode_continuous": Kind("fmri.estimating", "What the patterns of activity say of the label"),
    "decode": Kind("fmri.decoding", "What the patterns of activity tell apart"),
}


def kind_of(result: Result) -> Kind:
    """The result's entry in `KINDS`. Anything else is refused."""
    if not isinstance(result, Result) or result.kind not in KINDS:
        raise InputError(f"Figures and reports are made from the result of {listing(KINDS)}. Give one.")
    return KINDS[result.kind]


def page_of(result: Result) -> ModuleType:
    """The module that writes this result's sections and methods paragraph."""
    return import_module(f"idealobserver.{kind_of(result).package}.page")


def drawings_of(result: Result) -> dict[str, "Drawing"]:
    """The figures for which this result has numbers, by name, the main one first."""
    module = f"idealobserver.{kind_of(result).package}.figures"
    if find_spec(module) is None:
        return {}
    return dict(import_module(module).drawings(result))
