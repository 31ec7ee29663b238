"""The files of R, Parquet and SPSS, as DataFrames. Nothing in them is run."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.io.extras import optional
from idealobserver.io.media.arrays import check_bytes, check_cells
from idealobserver.io.media.matlab import Unread
from idealobserver.io.tables.cells import MOST_CELLS, check_size

# An R file is unpacked and parsed whole.
_MOST_BYTES = 2**30
_GZIP_START = b"\x1f\x8b"


def read_parquet(path: Path) -> pd.DataFrame:
    """Whole numbers stay whole beside missing ones."""
    parquet = optional("pyarrow.parquet", "Parquet files")
    with path.open("rb") as stream:
        stated = parquet.read_metadata(stream)
        check_size(stated.num_rows, stated.num_columns, f"`{path.name}`")
        groups = map(stated.row_group, range(stated.num_row_groups))
        # A cell can hold a list.
        n_values = sum(
            group.column(index).num_values for group in groups for index in range(group.num_columns)
        )
        check_cells([n_values], f"`{path.name}`", MOST_CELLS)
        return pd.read_parquet(stream, engine="pyarrow", dtype_backend="numpy_nullable")


def read_spss(path: Path) -> pd.DataFrame:
    """The codes, and not their labels. Values that are declared missing are empty."""
    _, stated = optional("pyreadstat", "SPSS files").read_sav(path, metadataonly=True)
    check_size(stated.number_rows or 0, stated.number_columns, f"`{path.name}`")
    frame = pd.read_spss(path, convert_categoricals=False)
    frame.attrs = {}  # which pandas would copy with each column
    return frame


def read_r(path: Path) -> dict[str, Any]:
    """The objects of `save`. The one of `saveRDS` has the file's name, unless it is a named list."""
    import rdata

    check_bytes(_unpacked_size(path), path, _MOST_BYTES)

    def checked(expand: Any, state: Any) -> Any:
        """R stores ``1:n`` as its length, start and step."""
        check_cells([int(state.value[0])], f"A vector in `{path.name}`", MOST_CELLS)
        return expand(state)

    compact = dict(rdata.parser.DEFAULT_ALTREP_MAP)
    for kind in (b"compact_intseq", b"compact_realseq"):
        compact[kind] = partial(checked, compact[kind])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of encodings that are not stated, and classes that add nothing here
        stored = rdata.parser.parse_file(path, altrep_constructor_dict=compact)
        convert = partial(_converted, encoding=stored.extra.encoding)
        link: Any = stored.object
        if link.info.type is not rdata.parser.RObjectType.LIST:
            only = convert(link)
            return only if isinstance(only, dict) else {path.stem: only}

        # A workspace is a chain of objects. rdata fails on some, such as functions, which must stop no other.
        found = {}
        while link.tag is not None:
            name = str(convert(link.tag))
            value, link = link.value
            try:
                found[name] = convert(value)
            except (AssertionError, NotImplementedError, TypeError, ValueError):
                found[name] = Unread(value.info.type.name)
        return found


def _converted(stored: Any, encoding: str | None) -> Any:
    from rdata.conversion import convert

    try:
        return _plain(convert(stored, _R_CLASSES, default_encoding=encoding or "utf-8"))
    except UnicodeDecodeError:  # R before 3.5 states no encoding, and on Windows it was no UTF-8
        return _plain(convert(stored, _R_CLASSES, default_encoding="cp1252"))


def _unpacked_size(path: Path) -> int:
    """R packs with gzip unless told otherwise, and gzip ends with the size."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        if stream.read(2) != _GZIP_START:
            return size
        stream.seek(-4, 2)
        return max(size, int.from_bytes(stream.read(), "little"))


def _plain(value: Any) -> Any:
    """An object from rdata as dicts, lists, arrays and DataFrames, with the labels that `write.csv` gives."""
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bytes):  # text that is not in its stated encoding
        return value.decode("cp1252", "backslashreplace")
    if type(value).__name__ == "DataArray":  # a vector or matrix with names
        if value.ndim == 2 and value.dims[1] in value.coords:
            return pd.DataFrame(_plain(value.values), columns=_plain(value[value.dims[1]].values))
        value = value.values
    if not isinstance(value, np.ndarray):
        return value

    is_missing = np.ma.getmaskarray(value)
    values = np.ma.getdata(value)
    if values.dtype == bool and values.ndim < 2:
        values = np.where(values, "TRUE", "FALSE")
    if values.dtype.kind in "OSU":
        plain = _plain(np.where(is_missing, np.array(None), values.astype(object)).tolist())
    else:
        plain = np.where(is_missing, np.nan, values) if is_missing.any() else values
    # In R a single value is a vector of one.
    return np.ravel(plain).tolist()[0] if value.shape == (1,) else plain


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Unlike rdata's own, this takes columns that are matrices, as `scale` makes them, or lists."""
    if len(columns) < len(attributes.get("names", ())):
        raise InputError("A data frame has several columns of one name. Rename them, as `make.unique` does.")
    fields: dict[str, Any] = {}
    for name, column in dict(_plain(columns)).items():
        if isinstance(column, pd.DataFrame):
            fields |= {f"{name}.{inner}": each.to_numpy() for inner, each in column.items()}
        elif isinstance(column, np.ndarray) and column.ndim == 1:
            fields[name] = column
        elif isinstance(column, dict):  # a list with names
            fields[name] = np.fromiter(column.values(), dtype=object)
        else:
            cells = column if isinstance(column, list | np.ndarray) else [column]
            fields[name] = np.fromiter(cells, dtype=object)
    return pd.DataFrame(fields)


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Any:
    labels = np.array([None, *attributes["levels"].tolist()], dtype=object)
    return labels[np.nan_to_num(_numbers(codes)).astype(int)]


def _times(since_1970: Any, unit: Any) -> Any:
    """As text, in UTC."""
    times = pd.Series(pd.to_datetime(_numbers(since_1970), unit=unit, errors="coerce"))
    return np.where(times.isna(), np.array(None), times.astype(str).to_numpy(object))


def _long_integers(bits: Any, _: Mapping[str, Any]) -> Any:
    """`data.table::fread` keeps long identifiers in the bits of floats. The least stands for NA."""
    numbers = _numbers(bits).view(np.int64)
    return np.where(numbers == np.iinfo(np.int64).min, np.array(None), numbers.astype(object))


def _numbers(vector: Any) -> Any:
    return np.ma.filled(np.ma.asarray(vector).astype(float), np.nan)


_R_CLASSES: dict[str | bytes, Any] = {
    "data.frame": _data_frame,
    "factor": _factor,
    "Date": lambda days, _: _times(days, "D"),
    "POSIXct": lambda seconds, _: _times(seconds, "s"),
    "integer64": _long_integers,
}
