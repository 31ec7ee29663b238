"""The parts of a study, and the one result that holds them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.result import Result

EXACT, SIMULATED = "exact", "simulated"
# Data that stand in for people's or brains', and so can test only the method.
PLANTED = "simulated, with the effect built in"


class Claim(NamedTuple):
    """What a source says, what we find and on what data, what counts as agreeing, and whether they do."""

    claim: str
    found: str
    data: str
    rule: str
    held: bool

    @property
    def verdict(self) -> str:
        """The outcome in words. An effect that was built in is no test of the claim."""
        if self.data == PLANTED:
            return f"not tested, {'but recovered' if self.held else 'and missed'} in simulation"
        return "held" if self.held else "did not hold"


@dataclass(frozen=True)
class Exhibit:
    """A figure as plain data, which `reporting.study_figures` draws.

    ``form`` is ``"chart"``, ``"pictures"``, ``"fields"``, or the name of one of a result's own figures.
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
    """What every experiment is given. ``shared`` keeps what several of them need."""

    seed: int
    jobs: Jobs
    shared: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        """The seed and the workers, as an analysis takes them."""
        return {"seed": self.seed, "jobs": self.jobs}


def figure_of(result: Result, name: str, *tables: str, lead: str = "") -> Exhibit:
    """One of a result's own figures, with the tables that it needs: by default all.

    ``lead`` goes before its caption.
    """
    kept = {each: result.tables[each] for each in tables or result.tables}
    arrays = {each: array for each, array in result.arrays.items() if not tables}
    return Exhibit(name, lead, kept, arrays, {"kind": result.kind, "settings": dict(result.settings)})


def chart(table: pd.DataFrame, caption: str, *, x: str, y: str, series: str, **layout: Any) -> Exhibit:
    """Column ``y`` against ``x`` for each ``series``, with any ``low`` and ``high``.

    ``layout`` has ``xlabel`` and ``ylabel``, and may have a ``line`` or ``band`` to mark, and ``log`` axes.
    """
    return Exhibit(
        "chart",
        caption,
        {"table": table.reset_index(drop=True)},
        {},
        {"x": x, "y": y, "series": series, **layout},
    )


def gathered(
    kind: str,
    experiments: Mapping[str, Callable[[Setup], Part]],
    setup: Setup,
    summary: Callable[[Mapping[str, Part]], str],
) -> Result:
    """Run the experiments. Each one's tables and arrays begin with its name."""
    parts, tables, arrays, described = {}, dict[str, pd.DataFrame](), dict[str, Floats](), []
    with stage("Experiments", len(experiments)) as advance:
        for name, experiment in experiments.items():
            parts[name] = experiment(setup)
            advance()
    claims = [
        {"name": name, **claim._asdict(), "verdict": claim.verdict}
        for name, part in parts.items()
        for claim in part.claims
    ]
    tables |= {"claims": pd.DataFrame(claims)} if claims else {}
    for name, part in parts.items():
        figures = {}
        for place, exhibit in enumerate(part.exhibits):
            own = name + f"_{place + 1}" * (place > 0)
            stored = {
                each: own if each == "table" else f"{own}_{each}"
                for each in (*exhibit.tables, *exhibit.arrays)
            }
            tables |= {stored[each]: table for each, table in exhibit.tables.items()}
            arrays |= {stored[each]: array for each, array in exhibit.arrays.items()}
            figures[own] = {
                "form": exhibit.form,
                "caption": exhibit.caption,
                "stored": stored,
                **exhibit.layout,
            }
        described.append({"name": name, "title": part.title, "text": part.text, "figures": figures})
    warnings = tuple(f"{name}: {each}" for name, part in parts.items() for each in part.warnings)
    return Result(
        kind,
        summary(parts),
        tables,
        arrays,
        warnings=warnings,
        settings={"parts": described},
        seed=setup.seed,
    )
