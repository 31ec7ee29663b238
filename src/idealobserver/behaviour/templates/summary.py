"""The finding of `template` in a sentence, and a few lines of detail."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from idealobserver.behaviour.covariates import design_lines
from idealobserver.behaviour.internal_noise import internal_noise_line
from idealobserver.behaviour.population.summary import design_sentence, with_population
from idealobserver.behaviour.templates.maps import ALPHA
from idealobserver.behaviour.templates.scores.words import words_of
from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing, p_text, span

_MOST_MAPS = 5  # that the summary speaks of


def template_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The tests, those of the population first, then the trials, the coding and each group's own test."""
    by = settings["by"]
    fit = tables["fit"]
    unit = _unit(settings)
    tests = tables["group_tests"] if by else tables["tests"]
    lines = []
    for _, row in tests.iterrows():
        if row["map"] == "difference":
            earlier, later = settings["compared"]
            subject = f"{'Pooled, the' if by else 'The'} difference of `{later}` from `{earlier}`"
        elif by:
            subject = f"Over {counted(len(fit), 'group')} pooled, the template"
        else:
            subject = "The template"
        verb = " was" if row["status"] == OK else ""
        lines.append(f"{subject}{verb} {_outcome(row, unit)}.")
    lines.append(trials_line(int(fit["n_trials"].sum()), tables["dropped"]))
    lines.append(_coding_line(settings))
    lines += _details(tables, settings, unit)
    lines += settings["notes"]
    if by:
        own = tables["tests"][tables["tests"]["map"] == "template"]
        lines += ["", *group_lines(own, by, lambda rows: _outcome(rows.iloc[0], unit))]
    summary = "\n".join(lines)
    if "population_tests" not in tables:
        return summary
    if "population" in tables:
        summary = with_population(summary, tables, settings)
    else:
        summary = f"{design_sentence(tables, settings)}\n{summary}"
    return "\n".join([*islice(map_sentences(tables, settings), _MOST_MAPS), summary])


def map_sentences(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> Iterator[str]:
    """One for the population's template, and then one for each contrast. Of many, the clearest come first."""
    table = tables["population_tests"]
    contrasts = table.iloc[1:]
    if len(table) > _MOST_MAPS:
        contrasts = contrasts.sort_values("p_corrected", kind="stable")
    yield f"The population's template {_population_outcome(table.iloc[0], settings)}."
    for _, row in contrasts.iterrows():
        yield f"The effect of `{row['map']}` on the template {_population_outcome(row, settings)}."


def _population_outcome(row: "pd.Series[Any]", settings: Mapping[str, Any]) -> str:
    """What a row of ``population_tests`` found."""
    if row["status"] != OK:
        return f"could not be tested ({str(row['status']).partition(':')[0]})"
    unit = _unit(settings)
    position = f"{unit} [{row['peak_at']}]"
    if settings["names"] and len(settings["shape"]) == 1:
        position = f"`{settings['names'][int(row['peak_at'])]}`"
    position += _of_class(row)
    blur = f", with a blur of {row['scale']:g}" if row["scale"] else ""
    peak = f"peak t({row['df']:.1f}) = {row['t']:z.2f} at {position}{blur}"
    people = counted(int(row["n_participants"]), "participant")
    if pd.isna(row["p"]):
        return f"was not tested ({peak}; {people})"
    verdict = "was not reliable"
    if row["p_corrected"] <= ALPHA:
        verdict = f"was reliable at {counted(int(row['n_significant']), unit)}"
    return f"{verdict} ({peak}; corrected {p_text(row['p_corrected'], named=True)}; {people})"


def _of_class(row: "pd.Series[Any]") -> str:
    return f" for `{row['class']}`" if "class" in row else ""


def _unit(settings: Mapping[str, Any]) -> str:
    return "pixel" if len(settings["shape"]) > 1 else "feature"


def _outcome(row: "pd.Series[Any]", unit: str) -> str:
    """What a row of ``tests`` found."""
    if row["status"] != OK:
        return f"could not be measured ({row['status'].cause})"
    peak = f"peak z = {row['peak_z']:.1f}{_of_class(row)}"
    if row["scale"]:
        peak += f" at a blur of {row['scale']:g}"
    if pd.isna(row["p"]):
        return f"not tested ({peak})"
    pixels = f"no single {unit}"
    if row["n_significant"]:
        pixels = counted(int(row["n_significant"]), unit)
    clusters = "no cluster was"
    if row["n_in_clusters"]:
        clusters = f"{int(row['n_in_clusters']):,} lay in reliable clusters"
    return f"reliable at {pixels} ({peak}, corrected {p_text(row['p'], named=True)}); {clusters}"


def _coding_line(settings: Mapping[str, Any]) -> str:
    line = words_of(settings).coding
    interval = f"{settings.get('chosen', option('features'))} interval"
    if settings["n_intervals"] == 2 and settings["response_type"] == "binary":
        line += f" It is taken to mean a choice of the {interval}."
    elif settings["n_intervals"] == 2:
        line += f" The stimulus is the {interval} less the other."
    if settings["response_type"] in ("continuous", "circular") and "state" not in settings["strata"]:
        line += f" If there was a true value, name it with {option('state')}."
    return line


def _details(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any], unit: str) -> Iterator[str]:
    fit = tables["fit"]
    if "efficiency" in tables and tables["efficiency"]["efficiency"].notna().any():
        yield _efficiency_line(tables["efficiency"], n_groups=len(fit))
    lapses = fit.loc[fit["lapse"] > 0, "lapse"]
    if len(lapses):
        where = f" in the {len(lapses)} of {len(fit)} groups that had one" if len(lapses) < len(fit) else ""
        yield f"The lapse rate was {span(lapses, '.1%')}{where}."
    if {"efficiency", "history", "controls"} & set(tables):  # nothing else depends on the trials' order
        effects = tables["efficiency"]["design_effect"].tolist() if "efficiency" in tables else []
        yield from design_lines(tables, settings, effects)
    if "internal_noise" in tables:
        yield internal_noise_line(tables["internal_noise"])
    if (fit["noise"] == "correlated").any():
        yield (
            f"The noise is correlated. The template allows for that, but z does not: a {unit} can be "
            "reliable because it goes with one that was used."
        )
    checks = sorted(set(fit["checks"]) - {""})
    if checks:
        yield f"The noise came in {listing(checks, quote='')} checks, and blurs are counted in those."
    n_constant = fit["n_constant"].max()
    if n_constant > 0:
        yield (
            f"Nothing can be measured at {counted(int(n_constant), unit)} without noise. The template and "
            "z are 0 there."
        )


def _efficiency_line(table: pd.DataFrame, *, n_groups: int) -> str:
    parts = []
    for measure, rows in table.dropna(subset="efficiency").groupby("measure", sort=False):
        part = f"{rows['efficiency'].mean():.0%} {measure}"
        if n_groups == 1:
            part += f" ({rows['low'].iloc[0]:.0%} to {rows['high'].iloc[0]:.0%})"
        parts.append(part)
    subject = "Efficiency" if n_groups == 1 else "Mean efficiency"
    return f"{subject} was {listing(parts, quote='')}."
