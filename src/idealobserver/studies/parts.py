"""The parts of a study, and the one result that holds them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import pandas as pd

import idealobserver as ido
from idealobserver.core.arrays import Floats
from idealobserver.core.parallel import Jobs, stage


class Data(NamedTuple):
    """What a claim was tried on: a word for the summary, and a description for the table of claims.

    A ``stand_in`` takes the place of people, brains or natural scenes, and so can test only the method.
    """

    kind: Literal["exact", "simulated", "real"]
    description: str
    stand_in: bool = False


EXACT = Data("exact", "exact")
SIMULATED = Data("simulated", "simulated")
PLANTED = Data("simulated", "simulated, with the effect built in", stand_in=True)


class Verdict(StrEnum):
    """How a claim fared."""

    HELD = "held"
    FAILED = "did not hold"
    FITTED = "fitted, not tested"
    RECOVERED = "not tested, but recovered in simulation"
    MISSED = "not tested, and missed in simulation"


class Claim(NamedTuple):
    """What a source says, what we find and on what data, what counts as agreeing, and whether they do.

    A claim is ``tuned`` if we chose a setting or a filter so as to meet it. ``model`` names the setting of
    the slow-and-smooth model, where that is judged.
    """

    claim: str
    found: str
    data: Data
    rule: str
    held: bool
    tuned: bool = False
    model: str | None = None

    @property
    def verdict(self) -> Verdict:
        """The outcome. Tuning cannot confirm a claim, but one that fails in spite of it has failed."""
        if self.data.stand_in:
            return Verdict.RECOVERED if self.held else Verdict.MISSED
        if not self.held:
            return Verdict.FAILED
        return Verdict.FITTED if self.tuned else Verdict.HELD

    @property
    def tested(self) -> bool:
        """Whether the outcome counts for or against the source."""
        return self.verdict in (Verdict.HELD, Verdict.FAILED)


@dataclass(frozen=True)
class Exhibit:
    """A figure as plain data, which `studies.figures` draws.

    ``form`` is one of that module's own, such as ``"chart"``, or the name of one of a result's figures.
    """

    form: str
    caption: str = ""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, Floats] = field(default_factory=dict)
    layout: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """One experiment."""

    title: str
    text: str
    exhibits: Sequence[Exhibit]
    claims: Sequence[Claim] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Setup:
    """What every experiment is given. ``haxby`` holds real scans, if the user has them."""

    seed: int
    jobs: Jobs
    haxby: ido.Trials | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The seed and the workers, as an analysis takes them."""
        return {"seed": self.seed, "jobs": self.jobs}


def figure_of(result: ido.Result, name: str, *tables: str, lead: str = "") -> Exhibit:
    """One of a result's own figures, with the tables that it needs: by default all, and the arrays too.

    ``lead`` goes before its caption.
    """
    kept = {each: result.tables[each] for each in tables or result.tables}
    arrays = {} if tables else dict(result.arrays)
    return Exhibit(name, lead, kept, arrays, {"kind": result.kind, "settings": dict(result.settings)})


def chart(table: pd.DataFrame, caption: str, *, x: str, y: str, series: str, **layout: Any) -> Exhibit:
    """Column ``y`` against ``x`` for each ``series``, with any ``low`` and ``high``.

    ``layout`` has ``xlabel`` and ``ylabel``, and may have a ``line`` or ``band`` to mark, and ``log`` axes.
    """
    layout = {"x": x, "y": y, "series": series, **layout}
    return Exhibit("chart", caption, tables={"table": table.reset_index(drop=True)}, layout=layout)


def curves(table: pd.DataFrame, caption: str, **layout: Any) -> Exhibit:
    """Lines of ``y`` against ``x``, from a table that has those columns, and ``series`` and ``xlabel``.

    Each ``xlabel`` gets a panel. ``layout`` has ``ylabel``, and may name the series to draw as ``markers``
    and the ``log_range`` of a logarithmic y axis.
    """
    return Exhibit("curves", caption, tables={"table": table.reset_index(drop=True)}, layout=layout)


Experiment = Callable[[Setup], Part]


def run_experiments(experiments: Sequence[Experiment], setup: Setup) -> dict[str, Part]:
    """Run each experiment in turn. Its part has its function's name."""
    parts = {}
    with stage("Experiments", len(experiments)) as advance:
        for experiment in experiments:
            parts[experiment.__name__] = experiment(setup)
            advance()
    return parts


def gathered(
    kind: str, summary: str, parts: Mapping[str, Part], *, seed: int, claims: pd.DataFrame | None = None
) -> ido.Result:
    """One result that holds every part. The names of a part's tables and arrays begin with its own."""
    tables = {} if claims is None else {"claims": claims}
    arrays: dict[str, Floats] = {}
    described = []
    for name, part in parts.items():
        figures = {}
        for number, exhibit in enumerate(part.exhibits, start=1):
            figure = name if number == 1 else f"{name}_{number}"
            stored = _stored_names(figure, exhibit)
            tables |= {stored[each]: table for each, table in exhibit.tables.items()}
            arrays |= {stored[each]: array for each, array in exhibit.arrays.items()}
            figures[figure] = {
                "form": exhibit.form,
                "caption": exhibit.caption,
                "stored": stored,
                **exhibit.layout,
            }
        described.append({"name": name, "title": part.title, "text": part.text, "figures": figures})
    warnings = tuple(f"{name}: {each}" for name, part in parts.items() for each in part.warnings)
    return ido.Result(
        kind, summary, tables, arrays, warnings=warnings, settings={"parts": described}, seed=seed
    )


def _stored_names(figure: str, exhibit: Exhibit) -> dict[str, str]:
    """The names, in the whole result, of an exhibit's tables and arrays. A chart's table has the figure's."""
    names = [*exhibit.tables, *exhibit.arrays]
    return {each: figure if each == "table" else f"{figure}_{each}" for each in names}
