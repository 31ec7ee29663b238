"""What a path that a user typed means: a pattern, or a file and a part of it."""

import glob
import os
import re
from os import PathLike
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError

# The formats that hold several sheets or variables.
_WITH_PARTS = (".npz", ".mat", ".xlsx", ".xlsm", ".xls", ".json")


def natural_order(name: str) -> str:
    """A key by which ``run2`` sorts before ``run10``."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def split_name(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the variable or sheet that ``FILE:NAME`` means."""
    whole = os.path.expanduser(source)  # noqa: PTH111 (pathlib's raises for an unknown user)
    file, _, name = whole.rpartition(":")
    if Path(file).suffix.lower() in _WITH_PARTS and not os.path.lexists(whole):
        return Path(file), name
    return Path(whole), None


def expanded(source: str | PathLike[str]) -> list[str]:
    """The files that a pattern matches, in natural order. Any other path stands for itself."""
    path, part = split_name(source)
    is_pattern = any(wildcard in str(path) for wildcard in "*?[")
    if not is_pattern or os.path.lexists(path):
        return [os.fspath(source)]
    # The search starts in the last folder that exists, whose own name may hold brackets.
    folder = next((each for each in path.parents if os.path.lexists(each)), Path())
    hits = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207 (no dot files)
    # Excel keeps a lock file beside a workbook that is open.
    found = [str(folder / name) for name in hits if not Path(name).name.startswith("~$")]
    if not found:
        raise InputError(f"No file matches `{source}`. Check the pattern.")
    return [name if part is None else f"{name}:{part}" for name in sorted(found, key=natural_order)]


def in_numeric_order(source: Any) -> Any:
    """A list of files in a shell's alphabetical order, put in natural order. Any other source is itself."""
    if not isinstance(source, list | tuple) or not all(isinstance(each, str | PathLike) for each in source):
        return source
    names = [os.fspath(each) for each in source]
    natural = sorted(names, key=natural_order)
    # By its locale, a shell sorts by character, or without case and punctuation.
    alphabetical = (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name.casefold())))
    return natural if names in alphabetical and names != natural else source
