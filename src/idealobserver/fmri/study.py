"""One subject or several: what an analysis of scans adds to the runner of groups, which is maps and notes."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.columns import matching, usual_columns
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import GroupKey, group_name
from idealobserver.core.grouping import Groups, OnFailure, run_groups, split_trials
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.timeline import Timeline
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.maps import Maps, file_prefixes
from idealobserver.fmri.roles import Selection
from idealobserver.stats.block_permutations import smallest_flip_p

Subjects: TypeAlias = Mapping[Any, Trials | Callable[[], Trials]]
Summariser: TypeAlias = Callable[[Mapping[str, pd.DataFrame], Mapping[str, Any]], str]

# The level at which summaries and tables of peaks call a p-value significant.
ALPHA = 0.05
# Columns that figures and summaries look for. The subjects' column must not pass for one of them.
_RESERVED = ("region", "task", "contrast", "label", "state", "predicted", "volume", "method")
# The settings that the methods paragraph describes, and those that name a subject's own files.
_METHOD_SETTINGS = ("design", "shrink_to", "single_run", "centred", "within")
_FILE_SETTINGS = ("scans", "labels", "events", "mask", "atlas")


@dataclass(frozen=True)
class SubjectFindings(Findings):
    """One subject's tables and maps, with the guesses made and the facts for the methods paragraph."""

    maps: Maps | None = None
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


def group_table_name(name: str) -> str:
    """The name of the table that holds another's means over subjects."""
    return "group" if name == "accuracy" else f"group_{name}"


def group_columns(result: Result) -> list[str]:
    """The columns that may say which subject, region and task a row is of."""
    return [*result.settings["by"], "region", "task"]


def few_permutations(smallest: Sequence[float]) -> list[IdealObserverWarning]:
    """A warning if any of a subject's tests has a smallest possible p above 0.05."""
    floors = [p for p in smallest if p > ALPHA]
    if not floors:
        return []
    text = (
        f"In {counted(len(floors), 'test')} there are so few distinct permutations that p cannot go below "
        f"{min(floors):.3g}, however well the classes decode. More runs or blocks would be needed."
    )
    return [IdealObserverWarning(text)]


def few_subjects(n_subjects: int) -> list[IdealObserverWarning]:
    """A warning if the group's tests cannot reach 0.05."""
    floor = smallest_flip_p(n_subjects)
    if floor <= ALPHA:
        return []
    text = (
        f"With {n_subjects} subjects the group's p cannot go below {floor:.3g}. "
        "Read each subject's own tests."
    )
    return [IdealObserverWarning(text)]


@dataclass
class Study:
    """Every subject's analysis, to which the group's may be added before it becomes a `Result`.

    Attributes
    ----------
    found : Findings
        The subjects' tables, stacked.
    subjects : dict
        The findings of each subject who could be analysed.
    maps : dict
        Each subject's maps, and perhaps the group's, by the start of their file names.
    """

    found: Findings
    subjects: dict[GroupKey, SubjectFindings]
    maps: dict[str, Maps]

    def add(self, group: Findings) -> None:
        """Add tables and warnings that are about all the subjects together."""
        self.found.tables.update(group.tables)
        self.found.warnings.extend(group.warnings)

    def result(self, kind: str, options: Mapping[str, Any], summarise: Summariser, seed: int) -> Result:
        """Everything in one result. A note or a setting that differs between subjects is given for each."""
        differing = self._differing_settings()
        unlike = [name for name in _METHOD_SETTINGS if name in differing]
        if unlike:
            text = (
                f"Subjects were not analysed alike: they differ in {listing(unlike)}. The methods describe "
                "the first."
            )
            self.found.warnings.append(IdealObserverWarning(text))
        settings = {
            **options,
            **self._first.settings,
            "for_each_subject": differing,
            **{name: None for name in _FILE_SETTINGS if name in differing},
            "by": self.found.by,
            "notes": self._notes(),
            "map_prefixes": list(self.maps),
        }
        arrays: dict[str, Any] = {}
        files: dict[str, bytes] = {}
        for prefix, maps in self.maps.items():
            own_arrays, own_files = maps.saved(prefix)
            arrays |= own_arrays
            files |= own_files
        return Result(
            kind,
            summarise(self.found.tables, settings),
            self.found.tables,
            arrays=arrays,
            files=files,
            warnings=self.found.warn(stacklevel=4),
            settings=settings,
            seed=seed,
        )

    @property
    def _first(self) -> SubjectFindings:
        return next(iter(self.subjects.values()))

    def _notes(self) -> list[str]:
        """The notes that all subjects share, and then each subject's own."""
        everyone = self.subjects.values()
        shared = [note for note in self._first.notes if all(note in each.notes for each in everyone)]
        own = [
            f"{group_name(self.found.by, key)}: {note}"
            for key, subject in self.subjects.items()
            for note in subject.notes
            if note not in shared
        ]
        return shared + own

    def _differing_settings(self) -> dict[str, dict[Any, Any]]:
        """Each subject's value of the settings that are not the same for all."""
        differing = {}
        for name, first in self._first.settings.items():
            if any(subject.settings.get(name) != first for subject in self.subjects.values()):
                differing[name] = {key[0]: each.settings.get(name) for key, each in self.subjects.items()}
        return differing


def with_subjects(
    trials: Trials | Subjects, by: str | None, choice: Selection
) -> tuple[Trials | Subjects, str | None]:
    """The trials and their column of subjects. Pooled brains share no voxels, so one is found by its name."""
    if by == "none":
        return trials, None
    if by is not None or not isinstance(trials, Trials):
        return trials, by
    in_use = [trials.source.get("label"), choice.task, choice.block, choice.within, *(choice.train or ())]
    if "by" in trials.source:
        named = [trials.source["by"]]
    else:
        named = usual_columns("participant", trials.table.columns)
    for name in named:
        people = trials.table[name]
        # Where each subject is a run, the user means to decode across subjects.
        has_runs = combined(len(trials), people, trials.groups).max() > combined(len(trials), people).max()
        if people.nunique() > 1 and has_runs and not matching(name, [each for each in in_use if each]):
            trials = copy(trials)
            trials.notes += (f"Each `{name}` is decoded alone. To pool them, give {option('by', 'none')}.",)
            return trials, name
    return trials, None


def analyse_subjects(
    trials: Trials | Subjects,
    by: str | None,
    analyse: Callable[[Trials, Jobs], SubjectFindings],
    jobs: Jobs,
    *,
    main_table: str,
    in_turn: bool = False,
) -> Study:
    """Analyse each subject. One who fails gets a status in ``main_table``, and stops no other."""
    groups = _subjects(trials, by)
    found, subjects = run_groups(
        groups,
        analyse,
        jobs,
        on_failure=OnFailure(main_table, "decoded"),
        in_turn=in_turn,
        reserved=_RESERVED,
        description="Subjects",
    )
    prefixes = file_prefixes([key[0] for key in groups.keys]) if groups.by else [""]
    prefix_of = dict(zip(groups.keys, prefixes, strict=True))
    maps = {prefix_of[key]: subject.maps for key, subject in subjects.items() if subject.maps is not None}
    return Study(found, subjects, maps)


def _subjects(trials: Trials | Subjects, by: str | None) -> Groups[Trials]:
    if isinstance(trials, Mapping):
        if by is not None or not trials:
            raise InputError(
                f"Give a mapping with at least one subject, or one table with {option('by')}, but not both."
            )
        return Groups.of(["subject"], {(name,): own for name, own in trials.items()})
    if by is None:
        return Groups.of([], {(): trials})
    column = trials.condition(by, "by")
    if trials.table[column].isna().any() or not len(trials):
        raise InputError(
            f"Some trials have no `{column}`. Fill those cells, or leave them out with {option('where')}."
        )
    if trials.timeline is None:  # so that each subject's trials remember their rows in the whole table
        trials = copy(trials)
        trials.timeline = Timeline(trials.table, trials.response, trials.state, np.arange(len(trials)))
    return split_trials(trials, [column], keep_empty=False)
