"""What a scan's name says: its BIDS entities, and which version of a run it is."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import short_names

# Entities that tell one acquisition from another, and not one version of it from another.
_RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "dir", "run")
# SPM marks each step of preprocessing by letters before the name, as in `swrsub-01_…_bold.nii`.
_SPM_PREFIX = re.compile(r"^[^\W_]+(?=sub-.*_bold\.)")
_VERSION = re.compile(r"_rec-[^\W_]+|_echo-?\d+|_part-(mag|phase|real|imag)|_desc-[^\W_]+(?=_bold\.)")
# As BIDS writes it, or as in `sub01`, `Subj_1` and `subject01`.
_SUBJECT = re.compile(r"(?<![^\W_])sub(?:-|(?:j|ject)?[-_]?(?=\d))([^\W_]+)", re.IGNORECASE)


def entities(path: Path) -> dict[str, str]:
    """The pairs in a file's name, such as ``{"sub": "01", "run": "2"}``."""
    found = {}
    for part in _SPM_PREFIX.sub("", path.name).split(".")[0].split("_"):
        key, dash, value = part.partition("-")
        if dash:
            found[key] = str(int(value)) if key == "run" and value.isdecimal() else value  # run-01 is run-1
    return found


def acquisition(path: Path) -> tuple[str | None, ...]:
    """What a BIDS name says of the run that it belongs to."""
    return tuple(map(entities(path).get, _RUN_ENTITIES))


def without_version(path: Path) -> Path:
    """The path that all versions of a named scan share."""
    return path.with_name(_VERSION.sub("", _SPM_PREFIX.sub("", path.name)))


def bids_columns(path: Path) -> dict[str, Any]:
    """The session, task and run in a BIDS name. A scan without a number is the first run."""
    named = entities(path)
    run = named.get("run", "1")
    return {
        "session": named.get("ses"),
        "task": named.get("task"),
        "run": int(run) if run.isdecimal() else run,
    }


def subjects_in(paths: Sequence[Path]) -> list[str]:
    """The subjects that these paths name with ``sub-`` or the like."""
    return sorted({name for path in paths for name in _SUBJECT.findall(str(path))[-1:]})


def best_versions(paths: Sequence[Path], run_of: Callable[[Path], Hashable]) -> tuple[list[Path], list[str]]:
    """Leave out single echoes beside their combination, and phases beside a magnitude; and note that."""

    def is_echo(path: Path) -> bool:
        return "_echo" in path.name

    def is_phase(path: Path) -> bool:
        return entities(path).get("part", "mag") != "mag"

    kept = list(paths)
    for is_lesser in (is_phase, is_echo):
        have_better = {run_of(path) for path in kept if not is_lesser(path)}
        kept = [path for path in kept if not (is_lesser(path) and run_of(path) in have_better)]
    others = [path.name for path in paths if path not in kept]
    if not others:
        return kept, []
    return kept, [f"Of each run the combined echo and the magnitude are read, not {listing(others, most=2)}."]


def check_one_version(paths: Sequence[Path], run_of: Callable[[Path], Hashable]) -> None:
    """Refuse several scans of one run, each of which would be the other's training data."""
    versions = defaultdict(list)
    for path in paths:
        versions[run_of(path)].append(path)
    for own in versions.values():
        if len(own) > 1:
            first, second = map(entities, own[:2])
            differing = [f"{key}-" for key in first | second if first.get(key) != second.get(key)]
            how = f", which differ in {listing(differing)}" if differing else ""
            raise InputError(
                f"One run has several scans: {listing(short_names(own), most=2)}{how}. They are not "
                "independent. Name the files of one version, or combine the echoes first."
            )
