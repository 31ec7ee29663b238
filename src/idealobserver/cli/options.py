"""The options that verbs share, and the way that they all run."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.folder import earlier_files
from idealobserver.core.wording import listing
from idealobserver.io.paths import expanded, split_name

SEVERAL = Parameter(consume_multiple=True)

Out = Annotated[Path, Parameter(help="A new or empty folder, or one with an earlier result to replace.")]
Tables = Annotated[
    list[Path],
    Parameter(help="CSV or other text, .xlsx, .mat or .json. Several files, or a pattern, are stacked."),
]
Seed = Annotated[int, Parameter(help="The seed of everything random.")]
Words = Annotated[list[str] | None, SEVERAL]
Numbers = Annotated[list[float] | None, SEVERAL]
Cluster = Annotated[str | None, Parameter(help="The address of a dask scheduler whose workers do the work.")]
Jobs = Annotated[
    int | None, Parameter(help="Workers: by default 1, and -1 is one a core. The result is the same.")
]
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


def given(**options: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None}


def refuse(options: dict[str, Any], what: str) -> None:
    """Stop at options that would silently do nothing."""
    if options:
        flags = listing(f"--{name.replace('_', '-')}" for name in options)
        raise InputError(f"{flags} would have no effect with {what}. Leave that out.")


def protect_inputs(arguments: dict[str, Any]) -> None:
    """Refuse an ``--out`` whose earlier result, which would be replaced, is an input of this command."""
    if (out := arguments.get("out")) is None:
        return
    values = [value for name, value in arguments.items() if name != "out"]
    while values:
        value = values.pop()
        if isinstance(value, list) or is_dataclass(value):
            values += value if isinstance(value, list) else vars(value).values()
        elif isinstance(value, Path) or (isinstance(value, str) and os.sep in value):
            paths = [
                Path(os.path.realpath(split_name(each)[0]))
                for each in (expanded(value) if isinstance(value, Path) else [value])
            ]
            if any(Path(os.path.realpath(out)) in (path, path.parent) for path in paths):
                raise InputError(
                    f"`{value}` is an input, and lies in `{out}`. Name a new or empty folder for the "
                    "result (`--out`)."
                )


def run(analysis: Callable[[], ido.Result], out: Path, cluster: str | None, *, stimuli: bool = False) -> None:
    """Check the folder before the work starts, then analyse, save, and print the summary."""
    earlier_files(out, for_stimuli=stimuli)
    with ido.progress(), warnings.catch_warnings():
        warnings.simplefilter("ignore", IdealObserverWarning)  # the summary lists them
        with nullcontext() if cluster is None else ido.cluster(cluster):
            result = analysis()
        report = ido.save_report(result, out)
    print(f"{result}\n\nReport: {report}")
