"""A result's figures, and its report as one HTML file that needs nothing else."""

import base64
import re
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from idealobserver.core.errors import InputError
from idealobserver.core.folder import REPORT, is_unedited_report, replace_files, sealed
from idealobserver.core.parallel import stage
from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import styled, to_svg

# Each kind of result has a package, with the modules page, figures and methods, and a title.
_KINDS = {
    "credit": ("behaviour.credit", "What the task offered, and what the observer used"),
    "information": ("behaviour.credit", "Information in each feature"),
    "template": ("behaviour.templates", "Which pixels the observer used"),
    "check": ("checking", "How the file is read"),
    "demo": ("studies", "A tour of idealobserver"),
    "reproduce": ("studies", "The claims of both sources, computed afresh"),
    "fuse": ("cues.fusing", "How the observer combined the cues"),
    "threshold": ("behaviour.thresholds", "Thresholds"),
    "observer_threshold": ("behaviour.thresholds.observers", "An observer's threshold"),
    "dots_threshold": ("behaviour.thresholds.observers", "Coherence thresholds"),
    "dots": ("dots.stimulus", "Random dots"),
    "dots_predict": ("dots.percepts", "What the slow-and-smooth observer sees"),
    "dots_fit": ("dots.percepts", "The slow-and-smooth observer, fitted"),
    "energy": ("energy", "Filtered noise"),
    "energy_table": ("energy", "Motion energy"),
    "searchlight": ("fmri.searchlights", "Where in the brain the classes differ"),
    "decode": ("fmri.decoding", "What the patterns of activity tell apart"),
}


def plot(result: Result, name: str | None = None) -> Figure:
    """Draw one of a result's figures, by default its main one.

    Parameters
    ----------
    result : Result
    name : str, optional
        The name of one of the report's SVG files. An unknown name lists those that the result has.

    Returns
    -------
    matplotlib.figure.Figure
        It shows in a notebook, and ``savefig`` writes it. pyplot is not involved.
    """
    available = drawings(result)
    if not available:
        raise InputError("Nothing in this result could be measured, so it has no figure. See its warnings.")
    if name is not None and name not in available:
        raise InputError(f"This result has no figure `{name}`. Choose from {listing(available)}.")
    with styled():
        return available[name or next(iter(available))].draw(result)


def report(result: Result, path: str | PathLike[str]) -> Path:
    """Write the report: the finding, figures, tables, warnings, dropped trials and a methods paragraph.

    An earlier report at ``path`` is replaced, unless it was edited. Any other file is refused.
    """
    path = Path(path)
    if path.is_dir() or (path.exists() and path.stat().st_size and not is_unedited_report(path)):
        raise InputError(
            f"`{path}` exists and is not an earlier report as it was written, so it would be lost. "
            "Move it away, or name a new file."
        )
    replace_files(
        path.parent, {path.name: _render(result)[REPORT]}, stale=[path.name] if path.exists() else []
    )
    return path


def save_report(result: Result, folder: str | PathLike[str]) -> Path:
    """Save a result with its report and its figures as SVG, as the command line does.

    Returns the path of the report.
    """
    return result.save(folder, attachments=_render(result)) / REPORT


def _part(result: Result, name: str) -> Any:
    """Import a part only for its own kind of result, so that a table of trials loads no imaging library."""
    if not isinstance(result, Result) or result.kind not in _KINDS:
        raise InputError(f"Figures and reports are made from the result of {listing(_KINDS)}. Give one.")
    module = f"idealobserver.{_KINDS[result.kind][0]}.{name}"
    return import_module(module) if find_spec(module) else None


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures that a result has, the main one first."""
    return dict(figures.drawings(result)) if (figures := _part(result, "figures")) else {}


def _render(result: Result) -> dict[str, bytes]:
    """The report and its figures, by file name."""
    available = drawings(result)
    figures = {}
    with stage("Drawing", len(available)) as advance:
        for name in available:
            figures[name] = to_svg(plot(result, name))
            advance()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["prose"] = _prose
    template = environment.from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8"))
    finding, *facts = result.summary.split("\n\n")[0].splitlines()
    source = "simulated trials" if result.settings.get("simulated") else result.settings.get("table")
    page = template.render(
        result=result,
        title=_KINDS[result.kind][1] + (f": {source}" if source else ""),
        finding=finding,
        facts=facts,
        sections=_part(result, "page").sections(result),
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items()},
        animations={
            name: base64.b64encode(gif).decode()
            for name, gif in result.files.items()
            if name.endswith(".gif")
        },
        captions={name: drawing.caption for name, drawing in available.items()},
        methods=methods.methods(result) if (methods := _part(result, "methods")) else "",
    )
    return {REPORT: sealed(page.encode()), **{f"{name}.svg": svg for name, svg in figures.items()}}


def _prose(text: str) -> Markup:
    """Escape text, and set what is between backticks as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))
