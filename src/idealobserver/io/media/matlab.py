"""MATLAB's variables as Python's: numbers, text, arrays, lists for cells, dicts for structs, DataFrames."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core.columns import usual_columns
from idealobserver.io.paths import natural_order

# Refuses a variable, by its name and shape, before it is read.
Check: TypeAlias = Callable[[str, Sequence[int]], None]
# The classes of objects that hold trials. mat-io reads them, and SciPy does not.
_OBJECTS = ("table", "timetable", "string", "categorical")


@dataclass(frozen=True)
class Unread:
    """Stands for an object that was not read. Its kind is its class."""

    kind: str


class StructArray(dict[str, Any]):
    """A list of values for each field. The note says how several axes were put in one order."""

    note = ""

    @property
    def n_rows(self) -> int:
        """The number of elements."""
        return len(next(iter(self.values()), ()))

    def records(self) -> list[dict[str, Any]]:
        """A dict for each element."""
        return [dict(zip(self, row, strict=True)) for row in zip(*self.values(), strict=True)]


def variables(path: Path, wanted: str | None, check: Check, *, objects: bool) -> dict[str, Any]:
    """The variable that is wanted if there is one of that name, and otherwise all. Axes of one are dropped.

    With ``objects``, tables and strings are read too, if mat-io is installed.
    """
    import h5py

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of classes that cannot be read, which are named where it matters
        read = _read_hdf5 if h5py.is_hdf5(path) else _read_before_hdf5
        found = {name: _plain(value) for name, value in read(path, wanted, check)}
        with_objects = [name for name, value in found.items() if objects and needs_library(value)]
        if with_objects:
            with suppress(ImportError):
                found |= _read_objects(path, with_objects, check)
    return found


def needs_library(value: Any) -> bool:
    """Whether a value is, or holds, a table or string that was not read."""
    if isinstance(value, dict | list):
        return any(map(needs_library, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Unread) and value.kind in _OBJECTS


def _read_before_hdf5(path: Path, wanted: str | None, check: Check) -> Iterator[tuple[str, Any]]:
    """Each variable is read as a file of its own, since SciPy lists no file that holds an object."""
    from scipy.io import matlab

    with path.open("rb") as file:
        is_version_4 = matlab.matfile_version(path)[0] == 0
        parts: list[tuple[str, Any]] = [("all", file)]
        if not is_version_4:
            parts = list(matlab.varmats_from_mat(file))
        for name, part in [each for each in parts if each[0] == wanted] or parts:
            if not name:  # the contents of all objects
                continue
            with suppress(TypeError):  # an object has no shape
                for key, shape, _ in matlab.whosmat(part):
                    check(key, shape)
            for key, value in matlab.loadmat(part).items():
                if key == "None":  # before SciPy 1.18, an object's name is its first field
                    key = value[0][0].decode()
                if not key.startswith("__"):
                    yield key, value


def _read_hdf5(path: Path, wanted: str | None, check: Check) -> Iterator[tuple[str, Any]]:
    """The variables of a v7.3 file, in the form that SciPy gives older ones."""
    import h5py

    with h5py.File(path) as file:
        names = [name for name in sorted(file, key=natural_order) if not name.startswith("#")]
        for name in [wanted] if wanted in names else names:
            yield str(name), _from_hdf5(file[name], str(name), check)


def _from_hdf5(node: Any, name: str, check: Check) -> Any:
    """HDF5 holds MATLAB's axes in reverse, and a cell or an element's field as a reference."""
    import h5py

    attributes = node.attrs
    matlab_class = np.bytes_(attributes.get("MATLAB_class", b"")).decode()
    if "MATLAB_object_decode" in attributes or "MATLAB_sparse" in attributes:
        return Unread(matlab_class)
    if attributes.get("MATLAB_empty"):
        return np.empty(0)

    if isinstance(node, h5py.Group):
        fields = {key: _from_hdf5(node[key], name, check) for key in sorted(node, key=natural_order)}
        # The fields of a struct array are references without a class.
        if not fields or any(node[key].attrs.get("MATLAB_class") or _is_no_cell(fields[key]) for key in node):
            return fields
        struct = np.empty(next(iter(fields.values())).shape, [(key, object) for key in fields])
        for key, values in fields.items():
            struct[key] = values
        return struct

    check(name, node.shape[::-1])
    values = np.asarray(node[()]).T
    if values.dtype == object:
        file = node.file
        return _each(values, lambda reference: _from_hdf5(file[reference], name, check))
    if matlab_class == "char":
        rows = np.atleast_2d(values).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
    if values.dtype.names:
        return values["real"] + 1j * values["imag"]
    return values


def _is_no_cell(value: Any) -> bool:
    return not isinstance(value, np.ndarray) or value.dtype != object


def _read_objects(path: Path, names: list[str], check: Check) -> dict[str, Any]:
    import h5py

    # Importing mat-io sets this option of pandas, which is the user's to set.
    with pd.option_context("future.infer_string", pd.get_option("future.infer_string")):
        import matio

        if h5py.is_hdf5(path):  # where the contents of all objects are read together
            with h5py.File(path) as file:
                for node in file.get("#refs#", {}).values():
                    check(names[0], getattr(node, "shape", ())[::-1])
        found = matio.load_from_mat(path, variable_names=names)
    return {name: _plain(found[name]) for name in names}


def _each(cells: NDArray[Any], convert: Callable[[Any], Any]) -> NDArray[Any]:
    return np.fromiter(map(convert, cells.flat), dtype=object, count=cells.size).reshape(cells.shape)


def _plain(value: Any) -> Any:
    """One of SciPy's or mat-io's values, without the axes of one that MATLAB gives everything."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, pd.DataFrame):
        return _plain_table(value)
    if isinstance(value, pd.Categorical):
        value = np.append(value.categories.to_numpy(object), [np.nan])[value.codes]
    if not isinstance(value, np.ndarray):
        return _plain_object(value)
    if type(value).__name__ == "MatlabOpaque":  # SciPy's, whose last field but one is the class
        return Unread(np.bytes_(value.flat[0].item()[-2]).decode())
    if type(value).__name__ == "MatlabFunction":
        return Unread("function_handle")

    if not value.size:
        return np.empty(0)
    array = np.asarray(value).squeeze()
    if array.dtype.names:
        fields = {key: _each(array[key], _plain) for key in array.dtype.names}
        return struct_array(fields) if array.ndim else {key: each.item() for key, each in fields.items()}
    if array.dtype.kind in "OUT":
        cells = _each(array.astype(object), _plain)
        if cells.ndim > 1:
            return _plain_grid(cells)
        return cells.tolist()
    if array.dtype.kind in "mM":
        return array.astype(str).tolist()
    if array.dtype == bool:  # MATLAB writes 0 and 1
        array = array.astype(np.uint8)
    if array.dtype == np.float32 and not array.ndim:  # whose 0.1 would become 0.10000000149
        return float(str(array))
    return array if array.ndim else array.item()


def _plain_grid(cells: NDArray[Any]) -> Any:
    """Cells on several axes. If they hold structs, they are a struct array."""
    structs = [each for each in cells.flat if isinstance(each, dict | pd.DataFrame)]
    n_empty = sum(isinstance(each, np.ndarray) and not each.size for each in cells.flat)
    if not structs or len(structs) + n_empty < cells.size:
        return cells.tolist()
    if any(type(each) is not dict for each in structs):  # a block of trials in each cell
        return struct_array({"data": cells})
    fields: dict[Any, Any] = {key: np.full(cells.shape, None) for struct in structs for key in struct}
    for index, struct in np.ndenumerate(cells):
        for key in struct:
            fields[key][index] = struct[key]
    return struct_array(fields)


def _plain_object(value: Any) -> Any:
    """What is no array. mat-io gives the tables of older releases as their properties."""
    if value is None or isinstance(value, str | int | float | Unread):
        return value
    if type(value).__name__ == "MatlabCanonicalEmpty":
        return np.empty(0)
    if getattr(value, "classname", None) != "table":
        return Unread(type(value).__name__)
    n_rows = int(value.properties["nrows"].item())
    columns = {}
    for name, column in zip(value.properties["varnames"].flat, value.properties["data"].flat, strict=True):
        plain = _plain(column)
        if isinstance(plain, StructArray):
            plain = plain.records()
        columns[name.item()] = [plain] if n_rows == 1 else list(plain)
    return pd.DataFrame(columns)


def _plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """In a table, a cell of 1 × 1 is its value. Rows' names are the column ``Row``, as in `writetable`."""
    for name, column in table.items():
        if column.dtype in (object, bool):
            table[name] = column.map(_plain) if column.dtype == object else column.astype(np.uint8)
    if table.index.dtype.kind == "O":
        return table.rename_axis("Row")
    return table


def struct_array(fields: dict[str, NDArray[Any]]) -> StructArray:
    """Elements in the order of time, as far as it shows. Several axes are numbered in ``index_1`` and on."""
    shape = next(iter(fields.values())).shape
    if len(shape) == 1:
        return StructArray({key: each.tolist() for key, each in fields.items()})

    fastest = _trial_axis(fields, shape)
    axes = [axis for axis in range(len(shape)) if axis != fastest]
    if fastest == 0:  # as in data(trial, block, session)
        axes.reverse()
    axes.append(fastest)
    indices = {f"index_{axis + 1}": np.indices(shape)[axis] + 1 for axis in range(len(shape))}
    columns = {key: each.transpose(axes).ravel().tolist() for key, each in (indices | fields).items()}
    found = StructArray(columns)
    found.note = (
        f"the {' × '.join(map(str, shape))} elements are read with `index_{fastest + 1}` running fastest, "
        "which is taken as the order of time."
    )
    return found


def _trial_axis(fields: dict[str, NDArray[Any]], shape: tuple[int, ...]) -> int:
    """The axis along which a trial's number rises by one, or else the longest. Of equals it is the last."""
    candidates = list(range(len(shape)))
    for key in usual_columns("trial", fields):
        numbers = _each(fields[key], lambda each: each if isinstance(each, int | float) else np.nan)
        steps = [np.diff(numbers.astype(float), axis=axis) for axis in candidates]
        counting = [axis for axis, step in zip(candidates, steps, strict=True) if np.nanmedian(step) == 1]
        candidates = counting or candidates
    return max(candidates, key=lambda axis: (shape[axis], axis))
