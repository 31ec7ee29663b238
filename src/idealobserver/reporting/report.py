"""A result's figures, and its report as one HTML file that needs nothing else."""

import re
from base64 import b64encode
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape

from idealobserver.core.errors import InputError
from idealobserver.core.folder import as_path, writing_to
from idealobserver.core.manifest import REPORT, is_unedited_report, sealed
from idealobserver.core.parallel import stage
from idealobserver.core.result import Result
from idealobserver.core.staging import replace_file
from idealobserver.core.wording import listing
from idealobserver.reporting.kinds import drawings_of, kind_of, page_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(result: Result, name: str | None = None, ax: Any = None) -> "Figure":
    """Draw one of a result's figures, by default its main one.

    Parameters
    ----------
    result : Result
        From any analysis, or from `load`.
    name : str, optional
        The name of one of the report's SVG files. An unknown name lists those that the result has.
    ax : matplotlib Axes, or a list or array of them, optional
        Where to draw. For a figure of several panels, give that many axes, or one: it becomes the first
        panel, and the others share its space. Nothing else in your figure is changed.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds ``ax``, or else a new one, which shows in a notebook without pyplot.
        ``savefig`` writes it.

    See Also
    --------
    save_report : Save every figure, with the tables and the report.

    Examples
    --------
    >>> import idealobserver as ido
    >>> from matplotlib.figure import Figure
    >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
    >>> result = ido.information(trials, n_permutations=0)
    >>> figure = Figure(figsize=(7, 3), layout="constrained")
    >>> ido.plot(result, "information", ax=figure.subplots(1, 2)) is figure
    True
    """
    available = drawings_of(result)
    if not available:
        raise InputError("Nothing in this result could be measured, so it has no figure. See its warnings.")
    if name is None:
        name = next(iter(available))
    if not isinstance(name, str):
        raise InputError(
            f"A figure's name is text. Choose from {listing(available)}, and give axes as `ax=`."
        )
    if name not in available:
        raise InputError(f"This result has no figure `{name}`. Choose from {listing(available)}.")
    return available[name].plot(result, ax)


def report(result: Result, path: str | PathLike[str]) -> Path:
    """Write the report: the finding, figures, tables, warnings, dropped trials and a methods paragraph.

    Parameters
    ----------
    result : Result
        From any analysis, or from `load`.
    path : path
        The HTML file to write. An earlier report there is replaced, unless it was edited. Any other file is
        refused.

    Returns
    -------
    Path
        The report.

    See Also
    --------
    save_report : Also saves the tables and the figures.

    Examples
    --------
    >>> import idealobserver as ido
    >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
    >>> ido.report(ido.information(trials, n_permutations=0), "report.html").name
    'report.html'
    """
    path = as_path(path)
    page = _render(result)[REPORT]
    with writing_to(path):
        if not _may_write(path):
            raise InputError(
                f"`{path}` exists and is not an earlier report as it was written, so it would be lost. "
                "Move it away, or name a new file."
            )
        replace_file(path, page)
    return path


def save_report(result: Result, folder: str | PathLike[str]) -> Path:
    """Save a result with its report and its figures as SVG, as the command line does.

    Parameters
    ----------
    result : Result
        From any analysis.
    folder : path
        Where to write, as for `Result.save`.

    Returns
    -------
    Path
        The report.

    See Also
    --------
    load : Read the result back.

    Examples
    --------
    >>> import idealobserver as ido
    >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
    >>> ido.save_report(ido.information(trials, n_permutations=0), "saved").as_posix()
    'saved/report.html'
    """
    attachments = _render(result)
    return result.save(folder, attachments=attachments) / REPORT


def skip_matplotlib_help() -> None:
    """Keep matplotlib from tabulating each artist's properties for its docstrings, which no command shows.

    It does so as each class is defined, for a quarter of its import's time. This lasts as long as the
    process, so it is only for one that is ours.
    """
    from matplotlib import artist

    artist.kwdoc = lambda artist: ""


def _may_write(path: Path) -> bool:
    if path.is_dir():
        return False
    return not path.exists() or path.stat().st_size == 0 or is_unedited_report(path)


def _render(result: Result) -> dict[str, bytes]:
    """The report and its figures, by file name."""
    drawings = drawings_of(result)
    figures = {}
    with stage("Drawing", len(drawings)) as advance:
        for name, drawing in drawings.items():
            figures[name] = drawing.svg(result)
            advance()

    page = page_of(result)
    first_paragraph = result.summary.split("\n\n")[0]
    finding, *facts = first_paragraph.splitlines()
    html = _template().render(
        result=result,
        title=_title(result),
        finding=finding,
        facts=facts,
        sections=list(page.sections(result)),
        figures=figures,
        animations={name: content for name, content in result.files.items() if name.endswith(".gif")},
        captions={name: drawing.caption for name, drawing in drawings.items()},
        methods=" ".join(page.methods(result)),
    )
    return {REPORT: sealed(html.encode()), **{f"{name}.svg": svg for name, svg in figures.items()}}


def _title(result: Result) -> str:
    title = kind_of(result).title
    if result.settings.get("simulated"):
        return f"{title}: simulated trials"
    if result.settings.get("table"):
        return f"{title}: {result.settings['table']}"
    return title


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["prose"] = _prose
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment.from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8"))


def _prose(text: str) -> Markup:
    """Escape text, and set what is between backticks as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))
