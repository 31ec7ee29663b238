"""The options that verbs share, and the way that they all run."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.folder import earlier_files

SEVERAL = Parameter(consume_multiple=True)

Out = Annotated[Path, Parameter(help="A new or empty folder, or one with an earlier result to replace.")]
Seed = Annotated[int, Parameter(help="The seed of everything random.")]
Jobs = Annotated[int, Parameter(help="Workers; -1 is one a core. The result does not depend on it.")]
By = Annotated[
    list[str] | None,
    SEVERAL,
    Parameter(help="One analysis for each group in these columns. Means are taken over the first."),
]
Where = Annotated[list[str] | None, SEVERAL, Parameter(help="Keep only trials that match each COL=V1,V2.")]


def pairs(entries: list[str] | None, flag: str, form: str) -> dict[str, str]:
    """Split ``KEY=VALUE`` entries."""
    found: dict[str, str] = {}
    for entry in entries or []:
        key, _, value = (part.strip() for part in entry.partition("="))
        if not key or not value or key in found:
            raise InputError(f"`{flag}` got `{entry}`. Write each entry as {form}, and name each once.")
        found[key] = value
    return found


def conditions(where: list[str] | None) -> dict[str, list[str]]:
    """Read ``--where``."""
    return {column: values.split(",") for column, values in pairs(where, "--where", "COL=V1,V2").items()}


def run(analysis: Callable[[], ido.Result], out: Path) -> None:
    """Check the folder before the work starts, then analyse, save, and print the summary."""
    earlier_files(out)
    with ido.progress(), warnings.catch_warnings():
        warnings.simplefilter("ignore", IdealObserverWarning)  # the summary lists them
        result = analysis()
        report = ido.save_report(result, out)
    print(f"{result}\n\nReport: {report}")
