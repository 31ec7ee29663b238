"""The result of an analysis, and its saved form."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core import serial
from idealobserver.core.errors import InputError
from idealobserver.core.folder import as_path, save_files
from idealobserver.core.manifest import MANIFEST, is_intact, manifest
from idealobserver.core.staging import WHOLE
from idealobserver.core.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_MOST_WARNINGS = 8  # that are printed
# The fields that result.json holds as they are, with their types.
_FIELDS = {"kind": str, "summary": str, "warnings": list, "settings": dict, "seed": int, "version": str}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What an analysis found, with all that is needed to repeat it.

    Attributes
    ----------
    kind : str
        The analysis, such as ``"credit"``.
    summary : str
        The finding in the first line, then a few lines of detail.
    tables : mapping of str to DataFrame
        The numbers, by table name. Each analysis lists the tables that it gives.
    arrays : mapping of str to array
        Numbers that do not suit a table, such as images.
    files : mapping of file name to bytes
        Images in the input's format, which `save` writes as they are.
    warnings : tuple of str
        Reasons to treat the numbers with care.
    settings : mapping
        The options, and the files and columns that the trials came from.
    seed : int
        The seed of any random draws.
    version : str
        The version of the package that computed it.

    See Also
    --------
    load : Read a saved result.
    save_report : Save one with its report and figures.

    Examples
    --------
    >>> result = Result("example", "One weight was measured.", {"weights": pd.DataFrame({"weight": [0.5]})})
    >>> result
    One weight was measured.
    >>> list(result.tables)
    ['weights']
    """

    kind: str
    summary: str
    tables: Mapping[str, pd.DataFrame]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    version: str = __version__

    def __post_init__(self) -> None:
        tables = {name: serial.worded(table) for name, table in self.tables.items()}
        object.__setattr__(self, "tables", MappingProxyType(tables))
        for name in ("arrays", "files"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))
        object.__setattr__(self, "settings", MappingProxyType(serial.plain(dict(self.settings))))
        object.__setattr__(self, "warnings", tuple(self.warnings))

    def __reduce__(self) -> tuple[Any, ...]:
        # Read-only mappings cannot be copied, or sent back from a user's worker processes.
        values = (dict(item) if isinstance(item, Mapping) else item for item in vars(self).values())
        return type(self), tuple(values)

    def __repr__(self) -> str:
        lines = [self.summary, *(f"Warning: {warning}" for warning in self.warnings[:_MOST_WARNINGS])]
        if len(self.warnings) > _MOST_WARNINGS:
            lines.append(f"The report and result.json list all {len(self.warnings)} warnings.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        page: str = _reporting("notebook").notebook_html(self)
        return page

    def plot(self, name: str | None = None, ax: Any = None) -> "Figure":
        """Draw one of the figures, by default the main one. See `idealobserver.plot`.

        Parameters
        ----------
        name : str, optional
            An unknown name lists those that the result has.
        ax : matplotlib Axes, or a list or array of them, optional
            Where to draw: one for each panel, or one whose space the panels divide.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, or the one that holds ``ax``.

        Examples
        --------
        >>> import idealobserver as ido
        >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
        >>> ido.information(trials, n_permutations=0).plot().savefig("information.png")
        """
        figure: Figure = _reporting("report").plot(self, name, ax)
        return figure

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the report as one HTML file, and give its path. See `idealobserver.report`.

        Examples
        --------
        >>> import idealobserver as ido
        >>> trials = ido.simulate(ido.cues.GaussianTask([1, 0]), ido.LinearObserver([1, 0]), n_trials=200)
        >>> ido.information(trials, n_permutations=0).report("report.html").name
        'report.html'
        """
        written: Path = _reporting("report").report(self, path)
        return written

    def save(self, folder: str | PathLike[str], *, attachments: Mapping[str, bytes] | None = None) -> Path:
        """Write ``result.json``, one CSV per table and one ``.npy`` per array.

        Parameters
        ----------
        folder : path
            A new or empty folder, or one that holds an earlier result, which is replaced whole. Stimuli
            are never replaced.
        attachments : mapping of file name to bytes, optional
            Further files that belong to this result, such as its report.

        Returns
        -------
        Path
            The folder.

        Raises
        ------
        InputError
            If the folder cannot take the result. Where a write failed, or an earlier result could not be
            replaced, this one has been saved beside the folder, and the message says where.
        """
        files = {f"{name}.csv": serial.to_csv(table) for name, table in self.tables.items()}
        files |= {f"{name}.npy": _to_npy(array) for name, array in self.arrays.items()}
        files |= self.files
        files |= attachments or {}
        files[MANIFEST] = manifest(self._record(), files)
        save_files(folder, files)
        return as_path(folder)

    def _record(self) -> dict[str, Any]:
        """What ``result.json`` says of the result."""
        return {
            "format_version": FORMAT_VERSION,
            "version": self.version,
            "kind": self.kind,
            "summary": self.summary,
            "warnings": self.warnings,
            "seed": int(self.seed),
            "settings": dict(self.settings),
            "images": list(self.files),
            "arrays": list(self.arrays),
            "tables": {name: serial.to_records(table) for name, table in self.tables.items()},
        }


def _reporting(module: str) -> ModuleType:
    """Import a module of ``reporting`` when it is needed. It lies above ``core``, and imports this file."""
    return import_module(f"idealobserver.reporting.{module}")


def _to_npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def load(folder: str | PathLike[str]) -> Result:
    """Read back a result that was saved in a folder.

    Tables come from ``result.json``, so editing the CSV files changes nothing. That file, the arrays and the
    images must match their checksums.

    Parameters
    ----------
    folder : path
        A folder written by `Result.save`, `save_report` or the command line.

    Returns
    -------
    Result
        With its tables, arrays, warnings and settings. Its figures can be drawn again.

    Examples
    --------
    >>> Result("example", "Nothing was found.", {}).save("saved").name
    'saved'
    >>> load("saved")
    Nothing was found.
    """
    path = as_path(folder)
    if path.name == MANIFEST:
        path = path.parent
    while True:  # until no other run has saved there while we were reading
        found = _newest(path)
        try:
            result = _read(folder, *found)
        except InputError:
            if _newest(path) == found:
                raise
        else:
            if _newest(path) == found:
                return result


def _newest(folder: Path) -> tuple[Path, bytes | None]:
    """Where in a folder the whole result is, and its manifest."""
    for candidate in (folder / WHOLE, folder, folder / WHOLE):  # a save may begin between two looks
        with suppress(OSError):
            return candidate, (candidate / MANIFEST).read_bytes()
    return folder, None


def _read(folder: str | PathLike[str], path: Path, content: bytes | None) -> Result:
    if content is None:
        raise InputError(
            f"`{folder}` holds no {MANIFEST}, or it cannot be read. "
            "Name the folder that a result was saved in."
        )
    try:
        record = json.loads(content)
        if record["format_version"] <= FORMAT_VERSION:
            return _from_record(record, path)
    except Exception as error:  # a damaged file can make a library raise nearly anything
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"The result in `{folder}` is damaged, or is not one of ours ({cause}). "
            "Restore it from a copy, or run the analysis again."
        ) from error
    raise InputError(
        f"The result in `{folder}` has format version {record['format_version']}, and this release reads "
        f"up to {FORMAT_VERSION}. Upgrade idealobserver."
    )


def _from_record(record: dict[str, Any], folder: Path) -> Result:
    def own_file(name: str) -> Path:
        path = folder / Path(name).name  # a record cannot name a file outside its folder
        if not is_intact(path, record):
            raise InputError(f"`{name}` is missing, or is not the file that was saved")
        return path

    own_file(MANIFEST)
    tables = {name: serial.from_records(table) for name, table in record["tables"].items()}
    arrays = {
        name: np.array(np.lib.format.open_memmap(own_file(f"{name}.npy"), mode="r"))
        for name in record["arrays"]
    }
    files = {name: own_file(name).read_bytes() for name in record["images"]}
    for key, expected in _FIELDS.items():
        if not isinstance(record[key], expected):
            raise TypeError(f"`{key}` is no {expected.__name__}")
    return Result(tables=tables, arrays=arrays, files=files, **{key: record[key] for key in _FIELDS})
