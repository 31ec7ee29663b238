"""Which file of one list goes with which of another."""

import os
import re
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import absolute, expanded

_Keys: TypeAlias = list[tuple[Hashable, ...]]

_NUMBERS = r"\d+"
_WORDS_AND_NUMBERS = r"\d+|[^\W\d_]+"
# A word with its value: `ses-pre`, `run-02`, `run_2` or `run2`.
_NAMED_VALUE = re.compile(r"(?<![a-z])(sub|ses|task|acq|ce|dir)-([a-z0-9]+)|([a-z]+)[-_ ]?(\d+)")


def several(given: Any) -> list[Any]:
    """One source, a list of them or None, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def is_path(source: object) -> bool:
    """Whether a source is a file, and not held in memory."""
    return isinstance(source, str | PathLike)


def files(given: Any) -> list[Any]:
    """The sources, with patterns expanded. The hidden files that a listing may include are skipped."""
    found: list[Any] = []
    for source in several(given):
        found += expanded(source) if is_path(source) else [source]
    return [each for each in found if not (is_path(each) and Path(each).name.startswith("."))] or found


def by_number(first: Sequence[Any], second: Sequence[Any]) -> list[int] | None:
    """For each path of the first list, the index of its partner in the second; or None if names do not tell.

    Partners agree in what varies within their own lists, folders included.

    Examples
    --------
    >>> by_number(["run1/bold.nii", "run10/bold.nii", "run2/bold.nii"], ["01.tsv", "02.tsv", "10.tsv"])
    [0, 2, 1]
    """
    if not all(map(is_path, [*first, *second])):
        return None
    paths = [[str(absolute(each)).lower() for each in own] for own in (first, second)]
    attempts: list[Callable[[], list[_Keys]]] = [
        lambda: _named_keys(paths),
        lambda: [_varying(own, _WORDS_AND_NUMBERS) for own in paths],
        lambda: [_varying(own, _NUMBERS) for own in paths],
    ]
    for attempt in attempts:
        keys, partners = attempt()
        if len(set(keys)) == len(first) == len(second) and set(keys) == set(partners):
            return [partners.index(key) for key in keys]
    return None


def _named_keys(lists: list[list[str]]) -> list[_Keys]:
    """The values after the words that both lists have and vary, such as ``ses`` and ``run``, in any order."""
    named = [[_named_values(path) for path in paths] for paths in lists]
    shared = set.intersection(*(set(values) for own in named for values in own))
    words = [word for word in shared if all(len({values[word] for values in own}) > 1 for own in named)]
    return [[tuple(values[word] for word in words) for values in own] for own in named]


def _named_values(path: str) -> dict[str, Hashable]:
    """Each word's value. Of a word that recurs, the last counts."""
    return {
        entity or word: _value(label or number) for entity, label, word, number in _NAMED_VALUE.findall(path)
    }


def _varying(paths: list[str], pattern: str) -> _Keys:
    """The parts in which paths of one build differ. One that only repeats another is left out."""
    parts = [[_value(part) for part in re.findall(pattern, path)] for path in paths]
    if len(set(map(len, parts))) > 1:
        return []
    columns = dict.fromkeys(column for column in zip(*parts, strict=True) if len(set(column)) > 1)
    return list(zip(*columns, strict=True))


def _value(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def ten_before_two(sources: Sequence[Any]) -> list[str]:
    """Two neighbouring paths whose numbers are in alphabetical and not in numeric order, if there are any."""
    for pair in pairwise(os.fspath(each) for each in sources if is_path(each)):
        parts = zip(*(re.findall(_WORDS_AND_NUMBERS, path) for path in pair), strict=False)
        early, late = next((each for each in parts if each[0] != each[1]), ("", ""))
        if early.isdecimal() and late.isdecimal():
            is_alphabetical = early < late or early.startswith(late)
            if is_alphabetical and int(early) > int(late):
                return list(pair)
    return []


def check_order(sources: Sequence[Any], partner: str) -> None:
    """Refuse numbered files in a shell's order, 1, 10, 2, where only their order ties them to something."""
    if pair := ten_before_two(sources):
        raise InputError(
            f"The files are in a shell's order ({listing(short_names(pair))} follow each other), not in that "
            f"of their numbers, so they would not match {partner}. List them by number, for example as "
            "run{1..12}.nii.gz, or quote the pattern."
        )


def short_names(paths: Sequence[str | PathLike[str]]) -> list[str]:
    """The paths from the folder that holds them all."""
    whole = [Path(path).absolute() for path in paths]
    root = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(root).as_posix() for path in whole]
