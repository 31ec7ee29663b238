"""One subject or several: analysing each, and gathering their tables, maps and notes into a result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    NotMeasurableError,
    NotMeasurableWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import dropped_table, split_table, stacked
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.maps import Maps, file_prefixes

Source: TypeAlias = Trials | Callable[[], Trials]
Subjects: TypeAlias = Mapping[Any, Source]

_TAKEN = {"region", "task", "contrast", "label", "state", "predicted", "volume", "method", "reason", "status"}


@dataclass(frozen=True)
class Analysed:
    """One subject's tables and maps, with the guesses made and the facts for the methods paragraph."""

    findings: Findings
    maps: Maps | None = None
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


def few_permutations(smallest: Sequence[float]) -> list[IdealObserverWarning]:
    """A warning if any of a subject's tests has a smallest possible p above 0.05."""
    floors = [p for p in smallest if p > 0.05]
    text = (
        f"In {counted(len(floors), 'test')} there are so few distinct permutations that p cannot go below "
        f"{min(floors, default=1):.3g}, however well the classes decode. More runs or blocks would be needed."
    )
    return [IdealObserverWarning(text)] if floors else []


class Study:
    """Every subject's analysis. One who fails gets a status in ``main_table``, and stops no other.

    Attributes
    ----------
    found : Findings
        The subjects' tables, joined.
    maps : dict
        Each subject's maps, by the start of their file names.
    several : bool
        Whether two or more subjects could be analysed.
    """

    def __init__(
        self,
        trials: Trials | Subjects,
        by: str | None,
        analyse: Callable[[Trials, Jobs], Analysed],
        *,
        main_table: str,
        jobs: Jobs,
        inner_jobs: Jobs,
    ) -> None:
        self.lead, names, sources = _subjects(trials, by)
        alone = len(names) == 1
        work = partial(_one, analyse=analyse, jobs=inner_jobs if jobs == 1 or alone else 1, alone=alone)
        found = run_each(work, sources, total=len(names), jobs=jobs, description="Subjects")
        answers = dict(zip(names, found, strict=True))
        self._done = {name: answer for name, answer in answers.items() if isinstance(answer, Analysed)}
        if not self._done:
            raise InputError(f"Nothing could be decoded: {answers[names[0]]}.")
        self.several = len(self._done) > 1
        self.found = (
            self._done[None].findings if self.lead is None else _joined(self.lead, answers, main_table)
        )
        if self.lead is not None and isinstance(trials, Trials) and len(trials.dropped):
            parts = split_table(trials.dropped, [trials.condition(str(by), "by")])
            gone = {name: dropped_table(trials.dropped.index[rows]) for name, rows in parts}
            before = stacked([self.lead], list(gone), list(gone.values()))
            self.found.tables["dropped"] = pd.concat(
                [before, self.found.tables["dropped"]], ignore_index=True
            )
        prefixes = file_prefixes(names) if self.lead else {None: ""}
        self.maps = {prefixes[name]: each.maps for name, each in self._done.items() if each.maps}

    def result(
        self, kind: str, options: Mapping[str, Any], summarise: Callable[[Any, Any], str], seed: int
    ) -> Result:
        """Everything in one result. A note or a setting that differs between subjects is given for each."""
        first, each = next(iter(self._done.values())), self._done.items()
        shared = [note for note in first.notes if all(note in other.notes for _, other in each)]
        own = [
            f"{self.lead} {name}: {note}"
            for name, other in each
            for note in other.notes
            if note not in shared
        ]
        differing = {
            key: {name: other.settings.get(key) for name, other in each}
            for key, value in first.settings.items()
            if any(other.settings.get(key) != value for _, other in each)
        }
        if unlike := [key for key in ("design", "shrink_to", "single_run", "centred") if key in differing]:
            text = (
                f"Subjects were not analysed alike: they differ in {listing(unlike)}. The methods describe "
                "the first."
            )
            self.found.warnings.append(IdealObserverWarning(text))
        settings = {**options, **first.settings, "for_each_subject": differing}
        settings |= {key: None for key in ("scans", "labels", "events", "mask", "atlas") if key in differing}
        settings |= {"by": self.found.by, "notes": shared + own, "map_prefixes": list(self.maps)}
        saved = [maps.saved(prefix) for prefix, maps in self.maps.items()]
        return Result(
            kind,
            summarise(self.found.tables, settings),
            self.found.tables,
            arrays={name: array for arrays, _ in saved for name, array in arrays.items()},
            files={name: content for _, files in saved for name, content in files.items()},
            warnings=self.found.warn(stacklevel=4),
            settings=settings,
            seed=seed,
        )


def _one(
    source: Source, *, analyse: Callable[[Trials, Jobs], Analysed], jobs: Jobs, alone: bool
) -> Analysed | str:
    try:
        return analyse(source() if callable(source) else source, jobs)
    except NotMeasurableError as error:
        return str(error)
    except InputError as error:
        if alone:
            raise
        return str(error).rstrip(".")


def _subjects(trials: Trials | Subjects, by: str | None) -> tuple[str | None, list[Any], Iterable[Source]]:
    """The column that names subjects, if there is one, their names, and each one's trials in turn."""
    if isinstance(trials, Mapping):
        if by is not None or not trials:
            raise InputError(
                "Give a mapping with at least one subject, or one table with `by`, but not both."
            )
        return "subject", list(trials), trials.values()
    if by is None:
        return None, [None], [trials]
    column = trials.condition(by, "by")
    if trials.table[column].isna().any() or not len(trials):
        raise InputError(
            f"Some trials have no `{column}`. Fill those cells, or leave them out with `--where`."
        )
    parts = {name: rows for (name,), rows in split_table(trials.table, [column])}

    def own(rows: Any) -> Trials:
        taken = trials.take(rows)
        taken.dropped = trials.dropped.iloc[:0]
        return taken

    return f"by_{column}" if column in _TAKEN else column, list(parts), map(own, parts.values())


def _joined(lead: str, answers: Mapping[Any, Analysed | str], main_table: str) -> Findings:
    each = {
        name: answer.findings
        if isinstance(answer, Analysed)
        else Findings(
            {main_table: pd.DataFrame({"status": [answer]})},
            [NotMeasurableWarning(f"Not decoded: {answer}.")],
        )
        for name, answer in answers.items()
    }
    tables = {}
    for table in dict.fromkeys(table for found in each.values() for table in found.tables):
        parts = {(name,): found.tables[table] for name, found in each.items() if table in found.tables}
        joined = stacked([lead], list(parts), list(parts.values()))
        tables[table] = joined[sorted(joined.columns, key=lambda column: column == "status")]
    warnings = [
        type(warning)(f"{lead} {name}: {warning}")
        for name, found in each.items()
        for warning in found.warnings
    ]
    return Findings(tables, warnings, [lead])
