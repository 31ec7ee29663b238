"""What `decode` would read from a study's folder. No scan's voxels are loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode
from idealobserver.core.options import option
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading.bids import SubjectScans, list_subjects
from idealobserver.fmri.reading.first_level import FirstLevel, is_first_level
from idealobserver.fmri.reading.pairing import files
from idealobserver.fmri.reading.plan import check_found, plan_images
from idealobserver.fmri.reading.runs import Reading, Run, file_name, opened
from idealobserver.fmri.reading.tables import with_own_names
from idealobserver.io.paths import names_subject, with_subject

_RUN_COLUMNS = ["subject", "session", "task", "run", "scan", "n_volumes", "events", "confounds"]


@dataclass
class _Account:
    """What is said of one subject's task, and its rows of the table ``runs``."""

    subject: str | None
    task: str | None = None
    lines: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)

    def stop(self, error: InputError) -> None:
        self.lines.append(f"Reading would stop: {error}")


def check_study(
    folders: Sequence[str | PathLike[str]],
    *,
    subject: str | Sequence[str] | None,
    task: str | Sequence[str] | None,
    space: str | None,
    label: str | None,
    tr: float | None,
) -> Result:
    """Describe a BIDS folder, or first-level folders. What stops one subject is said, and stops no other."""
    first = folders[0]
    if len(folders) == 1 and not any(map(is_first_level, files(first))):
        subjects = as_names(subject) or list_subjects(first)
        if not subjects:
            raise InputError(
                f"`{first}` holds no `sub-` folders, and no results of SPM, FEAT or GLMsingle. Name such a "
                "folder, or a file."
            )
        options = Reading(label=label, tr=tr)
        accounts = [
            account
            for name in subjects
            for account in _tasks(with_subject(first, name), name, as_names(task), space, options)
        ]
        kind = "a BIDS folder"
    else:
        subjects = []
        if names_subject(first):
            subjects = as_names(subject) or list_subjects(first)
        accounts = [_first_level(with_subject(list(folders), name), name) for name in subjects]
        if not subjects:
            accounts = [_first_level(list(folders), None)]
        kind = "first-level results"

    whose = f" of {counted(len(subjects), 'subject')}, {listing(subjects)}" if subjects else ""
    lines = [f"{listing(folders, most=2)}: {kind}{whose}."]
    # Subjects of whom the same is said share a paragraph.
    alike: dict[tuple[str | None, ...], list[str | None]] = {}
    for account in accounts:
        alike.setdefault((account.task, *account.lines), []).append(account.subject)
    for (task_name, *said), names in alike.items():
        lines.append("")
        if subjects:
            of_task = f", task `{task_name}`" if task_name else ""
            lines.append(f"Subject{'s' * (len(names) > 1)} {listing(names)}{of_task}:")
        lines += [f"  {line}" for line in said]
    rows = [{"subject": account.subject, **row} for account in accounts for row in account.rows]
    return Result("check", "\n".join(lines), {"runs": pd.DataFrame(rows, columns=_RUN_COLUMNS)})


def _tasks(
    folder: Any, subject: str, tasks: list[str], space: str | None, options: Reading
) -> Iterator[_Account]:
    """Each of a subject's tasks, as it would be read alone."""
    try:
        found = SubjectScans(folder, subject)
    except InputError as error:
        account = _Account(subject)
        account.stop(error)
        yield account
        return
    for task in tasks or found.tasks:
        account = _Account(subject, task)
        spaces = found.spaces(task)
        shown = space
        if space is None and len(spaces) > 1:
            shown = spaces[0]
            account.lines.append(
                f"The spaces are {listing(spaces)}. Choose with {option('space')}. This is the first."
            )
        try:
            _describe(account, *found.runs([task], shown), options)
        except InputError as error:
            account.stop(error)
        yield account


def _describe(account: _Account, runs: list[Run], notes: list[str], options: Reading) -> None:
    account.rows = list(map(_row, runs))
    lengths = listing(sorted({run.series.n_volumes for run in runs}), quote="")
    account.lines += [*notes, f"They have {lengths} volumes of {runs[0].series.space}."]
    if sessions := sorted({run.columns["session"] for run in runs} - {None}):
        account.lines.append(f"Sessions: {listing(sessions)}.")
    check_found(runs, options)
    plan = plan_images(runs, [], options)
    labelled = plan.labelled
    account.lines += labelled.notes
    if plan.confounds is None:
        account.lines.append("No confounds were found.")
    account.lines.append("The folder's brain masks are used." if plan.mask else "No brain mask was found.")
    unit = "volumes" if labelled.trial_events is None else "events"
    account.lines.append(
        f"Labels, from `{labelled.settings['label']}`, in {unit}: {_counts(labelled.table['label'])}."
    )
    if labelled.lost:
        account.lines.append(f"Left out: {_counts(labelled.lost)}.")
    columns = with_own_names(labelled.table.drop(columns="image"))[0]
    account.lines.append(f"Columns: {listing(columns, most=30)}.")


def _row(run: Run) -> dict[str, Any]:
    sources = {"scan": run.series.path, "events": run.events, "confounds": run.confounds}
    names = {role: file_name(source) for role, source in sources.items() if source is not None}
    return {**run.columns, **names, "n_volumes": run.series.n_volumes}


def _first_level(folders: list[Any], subject: str | None) -> _Account:
    account = _Account(subject)
    try:
        found = FirstLevel(files(folders))
        account.lines += found.notes
        if found.program == "GLMsingle":
            account.lines.append("Voxels on a grid need a mask, which says where they lie.")
        else:
            series, _ = opened([path for model in found.models for path in model.files])
            account.lines.append(f"They have {series[0].space}.")
    except InputError as error:
        account.stop(error)
        return account
    if found.table is None:
        account.lines.append("There is no `DESIGNINFO`, so labels and runs must come from a file.")
        return account
    sizes = found.table.groupby(["run", "folder"], as_index=False).size()
    account.rows = [{"run": run, "scan": name, "n_volumes": size} for run, name, size in sizes.to_numpy()]
    account.lines.append(f"Labels, in {counted(len(sizes), 'run')}: {_counts(found.table['label'])}.")
    if found.lost:
        account.lines.append(f"Left out: {_counts(found.lost)}.")
    return account


def _counts(labels: Any) -> str:
    counts = encode(labels).counts
    return listing((f"`{label}` ({count:,})" for label, count in counts.items()), quote="", most=20)
