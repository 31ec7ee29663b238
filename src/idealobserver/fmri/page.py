"""What the reports of all analyses of scans share."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import GAP_SECONDS
from idealobserver.fmri.study import group_columns, group_table_name
from idealobserver.reporting.parts import Columns, Grid, grid


def grids(result: Result, title: str, name: str, columns: Columns) -> list[Grid]:
    """A table, after its version over subjects if there is one."""
    titles = {group_table_name(name): f"{title}, over subjects", name: title}
    return [
        grid(result, words, source, columns, by=group_columns(result))
        for source, words in titles.items()
        if source in result.tables
    ]


def separately(result: Result) -> str:
    """The end of a sentence, if subjects, regions or tasks were analysed apart."""
    table = result.tables["accuracy" if "accuracy" in result.tables else "classes"]
    by = [name for name in group_columns(result) if name in table]
    return f", separately for each {listing(by, quote='')}" if by else ""


def preparation_sentences(settings: Mapping[str, Any]) -> Iterator[str]:
    """How the scans became patterns."""
    design = settings.get("design")
    if design in ("series", "blocks", "trials"):
        n_confounds = len(settings["confound_columns"])
        confounds = f", cleared of {counted(n_confounds, 'confound')}," if n_confounds else ""
        yield f"Within each run, every voxel was linearly detrended{confounds} and z-scored."
    if design == "blocks":
        yield f"Volumes took the label of the block that was on {settings['delay']:g} s earlier."
    if design == "trials":
        yield "Each event's response was estimated in a model of its own, with SPM's response function."
    if settings.get("within"):
        yield f"Patterns were centred, and labels permuted, within each run and `{settings['within']}`."
    elif settings["centred"]:
        yield "Patterns were centred within runs."


def held_out_sentence(settings: Mapping[str, Any]) -> str:
    """What was left out in turn."""
    if settings.get("train"):
        tested = f"those with {_entries(settings['test'])}" if settings["test"] else "the others"
        return (
            f"It was trained on the trials with {_entries(settings['train'])} and tested on {tested}, "
            "on other runs or stretches of time; only the tested trials' labels were permuted."
        )
    if not settings["single_run"]:
        return "Accuracy was measured by leaving out each run in turn."
    return (
        "Accuracy was measured by leaving out each stretch of time in turn, with its neighbouring blocks "
        f"and any within {GAP_SECONDS:g} s."
    )


def _entries(entries: Mapping[str, Any]) -> str:
    """As in `session` 1 or 2 and `task` localiser."""
    parts = [f"`{name}` {' or '.join(map(str, np.atleast_1d(values)))}" for name, values in entries.items()]
    return listing(parts, quote="")
