"""Reading arrays from NumPy's and MATLAB's files."""

import errno
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import natural_order, split_name

SUFFIXES = (".npy", ".npz", ".mat")
MOST_CELLS = 2**31


def check_cells(shape: Sequence[int], what: str, most: int = MOST_CELLS) -> None:
    """Refuse an array that is too large, before it is made."""
    if math.prod(map(int, shape)) > most:
        raise InputError(
            f"{what} would hold {' × '.join(f'{side:,}' for side in shape)} values, and at most "
            f"{most:,} are allowed. Use a part of them, or a smaller size."
        )


def check_bytes(size: int, path: Path, most: int) -> None:
    """Refuse a file that is too large, before it is read."""
    if size > most:
        raise InputError(
            f"`{path.name}` holds {size / 1e9:.3g} GB, and at most {most / 1e9:.2g} GB are allowed. "
            "Use a part of it, or fewer columns."
        )


@contextmanager
def opening(path: Path, kind: str, cure: str) -> Iterator[None]:
    """Name the file in whatever a library raises for it. A damaged file can raise nearly anything."""
    try:
        path.open("rb").close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not open `{path}`: {getattr(error, 'strerror', error)}. Check the path."
        ) from error
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a library that is written in Rust is no Exception
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError from error
        raise InputError(f"`{path.name}` is not {kind} ({str(error).strip().rstrip('.')}). {cure}") from error


def map_array(path: Path) -> NDArray[Any]:
    """A .npy file of numbers. It is read as it is used, and a header that claims too much is refused."""
    with opening(path, "a whole array of numbers", "Save it again with `numpy.save`."):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def read_array(source: Any, fits: Callable[[tuple[int, ...]], bool] = bool) -> NDArray[Any]:
    """The array in a file. Of several it is the one that is named, or else the only one whose shape fits."""
    path, name = split_name(source)
    if path.suffix.lower() == ".npy":
        found = map_array(path)
    elif path.suffix.lower() == ".npz":
        found = _from_archive(path, name, fits)
    else:
        variables = flattened(read_matlab(path, name, MOST_CELLS))
        arrays = {key: each for key, each in variables if is_numeric_array(each)}
        found = arrays[_chosen(path, {key: each.shape for key, each in arrays.items()}, name, fits)]
    if not is_numeric_array(found):
        raise InputError(f"`{path.name}` holds values of type {found.dtype}. Save real numbers.")
    return found


def is_numeric_array(value: object) -> bool:
    """Whether this is an array of real numbers or truth values."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def read_matlab(path: Path, name: str | None, most: int) -> dict[str, Any]:
    """A MATLAB file's variables, or only the one in which ``name`` lies. Structs become dicts."""
    import h5py
    from pymatreader import read_mat
    from scipy.io import whosmat

    wanted = None if name is None else name.split(".")[0]
    with opening(path, "a whole MATLAB file", "Save it again with `save -v7`."), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of classes that cannot be read, which are named where it matters
        is_hdf5 = h5py.is_hdf5(path)  # as v7.3 is
        shapes: dict[str, tuple[int, ...]] = {}
        if is_hdf5:
            with h5py.File(path) as file:
                file.visititems(lambda key, each: shapes.update({key: getattr(each, "shape", ())}))
        else:
            shapes = {key: shape for key, shape, _ in whosmat(str(path))}
        for key, shape in shapes.items():
            if wanted in (None, key.split("/")[0]):
                check_cells(shape, f"`{key}` in `{path.name}`", most)
        exists = wanted in {key.split("/")[0] for key in shapes}
        found = read_mat(str(path), variable_names=[str(wanted)] if exists else None)
    if is_hdf5:
        found = _by_name(found)
    # The rest are the file's own records, and what stands for objects that cannot be read.
    return {key: each for key, each in found.items() if not key.startswith(("__", "#")) and key != "None"}


def _by_name(struct: dict[str, Any]) -> dict[str, Any]:
    """Sort the fields of a v7.3 file, which pymatreader gives in no fixed order."""
    ordered = {name: struct[name] for name in sorted(struct, key=natural_order)}
    return {name: _by_name(each) if isinstance(each, dict) else each for name, each in ordered.items()}


def flattened(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every variable, and every field of a struct as ``struct.field``."""
    for name, value in variables.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")


def _from_archive(path: Path, name: str | None, fits: Callable[[tuple[int, ...]], bool]) -> NDArray[Any]:
    cure = "Save it again with `numpy.savez`."
    with opening(path, "a whole archive of arrays", cure), zipfile.ZipFile(path) as archive:
        shapes = {entry.removesuffix(".npy"): _stated_shape(archive, entry) for entry in archive.namelist()}
        name = _chosen(path, shapes, name, fits)
        check_cells(shapes[name], f"`{path.name}`")
        with archive.open(f"{name}.npy") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


def _stated_shape(archive: zipfile.ZipFile, entry: str) -> tuple[int, ...]:
    """The shape that an array's header gives, without reading the array."""
    with archive.open(entry) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)[0]
        return np.lib.format.read_array_header_2_0(stream)[0]


def _chosen(
    path: Path, shapes: dict[str, tuple[int, ...]], name: str | None, fits: Callable[[tuple[int, ...]], bool]
) -> str:
    if not shapes:
        raise InputError(
            f"`{path.name}` holds no plain array of numbers. Join a cell array first, as "
            "`cat(3, c{:})` does."
        )
    if name:
        found = [key for key in shapes if key == name]
    else:
        found = [key for key, shape in shapes.items() if len(shapes) == 1 or fits(shape)]
    if len(found) != 1:
        held = listing((f"`{key}` {shape}" for key, shape in shapes.items()), quote="")
        example = next(iter(found or shapes))
        raise InputError(f"`{path.name}` holds {held}. Name one array, as in `{path.name}:{example}`.")
    return found[0]
