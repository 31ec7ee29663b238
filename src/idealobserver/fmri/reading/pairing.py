"""Which file of one list goes with which of another."""

import os
import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import absolute, all_expanded, short_names

# Each holds one part of the paths, such as the run's number, for every path of a list.
_Columns: TypeAlias = list[tuple[Hashable, ...]]

_NUMBERS = r"\d+"
_WORDS_AND_NUMBERS = r"\d+|[^\W\d_]+"
# A word with its value: `ses-pre`, `run-02`, `run_2` or `run2`.
_NAMED_VALUE = re.compile(r"(?<![a-z])(sub|ses|task|acq|ce|dir)-([a-z0-9]+)|([a-z]+)[-_ ]?(\d+)")
_SESSION = re.compile(r"(?<![a-z])sess(ion)?")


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
    found = all_expanded(given)
    return [each for each in found if not (is_path(each) and Path(each).name.startswith("."))] or found


def by_number(first: Sequence[Any], second: Sequence[Any], *, mirrored: bool = False) -> list[int] | None:
    """For each path of the first list, the index of its partner in the second; or None if names do not tell.

    Partners agree in what varies within their own lists, folders included. Parts that nothing but their
    place in the path tells apart are matched in order, or if ``mirrored`` in the opposite order.

    Examples
    --------
    >>> by_number(["run1/bold.nii", "run10/bold.nii", "run2/bold.nii"], ["01.tsv", "02.tsv", "10.tsv"])
    [0, 2, 1]
    """
    if not all(map(is_path, [*first, *second])):
        return None
    paths = [[str(absolute(each)).lower() for each in own] for own in (first, second)]
    named = _named_columns(paths)
    for pattern in (None, _WORDS_AND_NUMBERS, _NUMBERS):
        others = [[], []] if pattern is None else _unnamed_columns(paths, named, pattern, mirrored)
        keys, partners = (
            list(zip(*own, *rest, strict=True)) for own, rest in zip(named, others, strict=True)
        )
        if len(set(keys)) == len(first) == len(second) and set(keys) == set(partners):
            return [partners.index(key) for key in keys]
    return None


def _named_columns(lists: list[list[str]]) -> list[_Columns]:
    """The values after the words that both lists have and vary, such as ``ses`` and ``run``, in any order."""
    named = [[_named_values(path) for path in paths] for paths in lists]
    shared = set.intersection(*(set(values) for own in named for values in own))
    words = [word for word in shared if all(len({values[word] for values in own}) > 1 for own in named)]
    return [[tuple(values[word] for values in own) for word in words] for own in named]


def _named_values(path: str) -> dict[str, Hashable]:
    """Each word's value. Of a word that recurs, the last counts."""
    found = _NAMED_VALUE.findall(_SESSION.sub("ses", path))
    return {entity or word: _value(label or number) for entity, label, word, number in found}


def _unnamed_columns(
    lists: list[list[str]], named: list[_Columns], pattern: str, mirrored: bool
) -> list[_Columns]:
    """The other parts that take the same values in both lists, in one order.

    Parts are matched by their values. Only those with equal values are matched by their place in the path.
    """

    def values(column: tuple[Hashable, ...]) -> tuple[str, ...]:
        return tuple(sorted(map(str, column)))

    varying = [
        [column for column in _varying(paths, pattern) if column not in own]
        for paths, own in zip(lists, named, strict=True)
    ]
    if mirrored:
        varying[1].reverse()
    shared = set.intersection(*(set(map(values, own)) for own in varying))
    return [sorted((column for column in own if values(column) in shared), key=values) for own in varying]


def _varying(paths: list[str], pattern: str) -> _Columns:
    """The parts in which paths of one build differ. One that only repeats another is left out."""
    parts = [[_value(part) for part in re.findall(pattern, path)] for path in paths]
    if len(set(map(len, parts))) > 1:
        return []
    return list(dict.fromkeys(column for column in zip(*parts, strict=True) if len(set(column)) > 1))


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
            f"of their numbers, so they would not match {partner}. List them by number, or put the pattern "
            "in double quotes."
        )
