"""What a path that a user typed means: a pattern, or a file and a part of it."""

import glob
import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing

# The formats that hold several sheets or variables.
_WITH_PARTS = (".npz", ".mat", ".xlsx", ".xlsm", ".xls", ".json", ".rda", ".rdata", ".rds")
# On a drive of another format, macOS keeps each file's attributes in a companion whose name begins so.
_COMPANION = "._"
# What stands for each subject's name in a path.
SUBJECT = "{subject}"
# Beside a wildcard a name ends at the first punctuation. Elsewhere it may hold some.
_ANY_NAME = r"[^\W_]+|[^/]+?"
# Nor does it start within a number or a word: `roi01` is of subject 01, and `roi101` is not.
_NAME_START = r"(?!(?<=\d)\d|(?<=[^\W\d_])[^\W\d_])"
_NAME_END = r"(?![^\W_])"


def natural_order(name: str) -> str:
    """A key by which ``run2`` sorts before ``run10``."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def absolute(path: str | PathLike[str]) -> Path:
    """A whole path. Links are not followed, since where one lies may say what it is."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def is_folder(source: object) -> bool:
    """Whether a source is the path of a folder."""
    return isinstance(source, str | PathLike) and os.path.isdir(absolute(source))  # noqa: PTH112 (never raises)


def split_name(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the variable or sheet that ``FILE:NAME`` means."""
    whole = os.path.expanduser(source)  # noqa: PTH111 (pathlib's raises for an unknown user)
    file, _, name = whole.rpartition(":")
    if Path(file).suffix.lower() in _WITH_PARTS and not os.path.lexists(whole):
        return Path(file), name
    return Path(whole), None


def expanded(source: str | PathLike[str]) -> list[str]:
    """The files that a pattern matches, in natural order. Any other path stands for itself.

    ``{subject}`` matches any name. A ``._`` companion from macOS stands for nothing.
    """
    path, part = split_name(source)
    if path.name.startswith(_COMPANION):
        return []
    is_pattern = any(wildcard in str(path) for wildcard in (*"*?[", SUBJECT))
    if not is_pattern or os.path.lexists(path):
        return [os.fspath(source)]
    # The search starts in the last folder that exists, whose own name may hold brackets.
    folder = next((each for each in path.parents if os.path.lexists(each)), Path())
    pattern = str(path.relative_to(folder)).replace(SUBJECT, "*")
    hits = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (no dot files)
    # Excel keeps a lock file beside a workbook that is open.
    found = [str(folder / name) for name in hits if not Path(name).name.startswith(("~$", _COMPANION))]
    if not found:
        raise InputError(f"No file matches `{source}`. Check the pattern.")
    return [name if part is None else f"{name}:{part}" for name in sorted(found, key=natural_order)]


def all_expanded(given: Any) -> list[Any]:
    """One source, a list of them or None, as a list with its paths `expanded`. Other sources stay."""
    if given is None:
        return []
    sources = given if isinstance(given, list | tuple) else [given]
    found: list[Any] = []
    for source in sources:
        found += expanded(source) if isinstance(source, str | PathLike) else [source]
    if sources and not found:
        raise InputError(
            f"Only macOS's `._` companions were named, which hold no data: {listing(sources, most=3)}. "
            "Name the files without `._`."
        )
    return found


def all_but_subjects_expanded(paths: Sequence[Any]) -> list[Any]:
    """The paths as a POSIX shell would hand them over, which leaves those with ``{subject}`` as patterns."""
    return list(paths) if any(map(names_subject, paths)) else all_expanded(list(paths))


def only_match(source: Any) -> Any:
    """The path that a pattern matches, if there is just one, as a shell gives it. Else the source itself."""
    found = all_expanded(source) if isinstance(source, str | PathLike) else []
    return found[0] if len(found) == 1 else source


def short_names(paths: Sequence[str | PathLike[str]]) -> list[str]:
    """The paths from the folder that holds them all. Those on different drives stay whole."""
    whole = [Path(path).absolute() for path in paths]
    n_shared = len(os.path.commonprefix([path.parent.parts for path in whole]))  # noqa: RUF071 (of parts)
    return [Path(*path.parts[n_shared:]).as_posix() for path in whole]


def names_subject(source: object) -> bool:
    """Whether this is a path with ``{subject}`` in it."""
    return isinstance(source, str | PathLike) and SUBJECT in os.fspath(source)


def with_subject(source: Any, subject: str) -> Any:
    """A path, or a list of them, with ``{subject}`` filled in. Any other source is itself.

    A pattern that also matches others' files, as ``s1*`` does those of ``s10``, becomes the subject's own.
    """
    if isinstance(source, list | tuple):
        filled = [with_subject(each, subject) for each in source]
        return [path for each in filled for path in (each if isinstance(each, list) else [each])]
    if not names_subject(source):
        return source
    bare = subject.removeprefix("sub-")
    path = os.fspath(source).replace(f"sub-{SUBJECT}", f"sub-{bare}").replace(SUBJECT, subject)
    before = _NAME_START if f"*{SUBJECT}" in os.fspath(source) else ""
    after = _NAME_END if f"{SUBJECT}*" in os.fspath(source) else ""
    if not before and not after:
        return path
    whole_name = f"(?:sub-)?{before}{re.escape(bare)}{after}"
    own = [file for file in expanded(path) if _subject_of(file, source, whole_name)]
    if not own:
        raise InputError(f"No file of subject `{subject}` matches `{source}`. Check the pattern.")
    return own[0] if len(own) == 1 else own


def subjects_matching(source: str | PathLike[str]) -> list[str]:
    """The names that ``{subject}`` stands for in a pattern, in natural order."""
    found = [_subject_of(file, source) for file in expanded(source)]
    return sorted(set(filter(None, found)), key=natural_order)


def _subject_of(file: str, source: str | PathLike[str], name: str = _ANY_NAME) -> str | None:
    """What ``{subject}`` stands for in a file that a pattern matches. ``name`` is a regular expression."""
    name = f"(?P<name>{name})"
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
    expression = ""
    for piece in re.split(r"(\{subject\}|\*\*/|[*?]|\[[^]/]+\])", split_name(source)[0].as_posix()):
        if piece == SUBJECT:
            expression += "(?P=name)" if name in expression else name
        elif piece.startswith("["):  # one of several characters, or part of a folder's own name
            expression += f"(?:{re.escape(piece)}|[^/])"
        else:
            expression += wildcards.get(piece, re.escape(piece))
    match = re.fullmatch(expression, split_name(file)[0].as_posix())
    return match["name"] if match else None


def in_numeric_order(source: Any) -> Any:
    """A list of files in a shell's alphabetical order, put in natural order. Any other source is itself."""
    if not isinstance(source, list | tuple) or not all(isinstance(each, str | PathLike) for each in source):
        return source
    names = [os.fspath(each) for each in source]
    natural = sorted(names, key=natural_order)
    # By its locale, a shell sorts by character, or without case and punctuation.
    alphabetical = (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name.casefold())))
    return natural if names in alphabetical and names != natural else source
