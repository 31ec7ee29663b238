"""The finding of `template` in a sentence, and a few lines of detail."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from idealobserver.behaviour.internal_noise import internal_noise_line
from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import cause, counted, listing, p_text


def template_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The tests, then the trials, the coding and each group's own test."""
    by, fit = settings["by"], tables["fit"]
    main, *others = (row for _, row in tables["group_tests" if by else "tests"].iterrows())
    unit = "pixel" if len(settings["shape"]) > 1 else "feature"
    lead = f"Over {counted(len(fit), 'group')} pooled, the" if by else "The"
    interval = f" It is taken to mean a choice of the {settings.get('chosen', '`--features`')} interval."
    lines = [
        f"{lead} template {_outcome(main, unit)}.",
        *(
            f"The difference of `{settings['compared'][1]}` from `{settings['compared'][0]}` "
            f"{_outcome(row, unit)}."
            for row in others
        ),
        trials_line(int(fit["n_trials"].sum()), tables["dropped"]),
        f"Positive values favour the response `{settings['positive']}` over `{settings['negative']}`."
        + (interval if settings["n_intervals"] == 2 else ""),
        *_details(tables, settings, unit),
        *settings["notes"],
    ]
    if by:
        own = tables["tests"][tables["tests"]["map"] == "template"]
        lines += ["", *group_lines(own, by, lambda rows: _outcome(rows.iloc[0], unit).removeprefix("was "))]
    return "\n".join(lines)


def _outcome(row: "pd.Series[Any]", unit: str) -> str:
    if row["status"] != OK:
        return f"could not be measured ({cause(row['status'])})"
    peak = f"peak z = {row['peak_z']:.1f}" + (f" at a blur of {row['scale']:g}" if row["scale"] else "")
    if pd.isna(row["p"]):
        return f"was not tested ({peak})"
    clusters = (
        f"{int(row['n_in_clusters']):,} lay in reliable clusters"
        if row["n_in_clusters"]
        else "no cluster was"
    )
    where = (
        f"at {counted(int(row['n_significant']), unit)}" if row["n_significant"] else f"at no single {unit}"
    )
    return f"was reliable {where} ({peak}, corrected {p_text(row['p'], named=True)}); {clusters}"


def _details(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any], unit: str) -> Iterator[str]:
    fit = tables["fit"]
    if "efficiency" in tables and len(measured := tables["efficiency"].dropna(subset="efficiency")):
        parts = [
            f"{rows['efficiency'].mean():.0%} {name}"
            + (f" ({rows['low'].iloc[0]:.0%} to {rows['high'].iloc[0]:.0%})" if len(fit) == 1 else "")
            for name, rows in measured.groupby("measure", sort=False)
        ]
        yield f"{'Mean efficiency' if len(fit) > 1 else 'Efficiency'} was {listing(parts, quote='')}."
    if "internal_noise" in tables:
        yield internal_noise_line(tables["internal_noise"])
    if (fit["noise"] == "correlated").any():
        yield (
            f"The noise is correlated. The template allows for that, but z does not: a {unit} can be "
            "reliable because it goes with one that was used."
        )
        if "state" not in settings["within"] or "level" not in settings["within"]:
            yield "If the stimuli hold a signal that varied, name its `--state` and `--level`."
    if checks := sorted(set(fit["checks"]) - {""}):
        yield f"The noise came in {listing(checks, quote='')} checks, and blurs are counted in those."
    if (n_constant := fit["n_constant"].max()) > 0:
        yield (
            f"Nothing can be measured at {counted(int(n_constant), unit)} without noise. The template and "
            "z are 0 there."
        )
