"""Reading arrays from NumPy's and MATLAB's files."""

import errno
import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media import matlab
from idealobserver.io.paths import split_name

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


def read_matlab(path: Path, name: str | None, most: int, *, objects: bool = False) -> dict[str, Any]:
    """A MATLAB file's variables, or only the one in which ``name`` lies. See `matlab.variables`."""

    def check(key: str, shape: Sequence[int]) -> None:
        check_cells(shape, f"`{key}` in `{path.name}`", most)

    with opening(path, "a whole MATLAB file", "Save it again with `save -v7`."):
        return matlab.variables(path, name and name.split(".")[0], check, objects=objects)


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
