"""The numbers in a dict that `numpy.save` pickled, read without running anything that the file names."""

import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.io.media.arrays import opening


class _StandIn:
    """What a pickle gets in place of one of NumPy's callables. It only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_StandIn):
    """Its state is a version, the shape, the type, whether the first axis runs fastest, and the bytes."""


class _Scalar(_StandIn):
    """Its arguments are the type and the bytes."""


class _Type(_StandIn):
    """Its first argument is a code such as ``f4``, and the second item of its state is the byte order."""


_STAND_INS = {
    ("numpy", "ndarray"): _StandIn,
    ("numpy", "dtype"): _Type,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): _Scalar,
    ("numpy._core.multiarray", "_reconstruct"): _Array,
    ("numpy._core.multiarray", "scalar"): _Scalar,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_StandIn]:
        if (module, name) not in _STAND_INS:
            raise pickle.UnpicklingError(f"it names `{module}.{name}`, and only plain arrays are read")
        return _STAND_INS[module, name]


def read_pickled(path: Path, keys: Sequence[str]) -> list[NDArray[Any]]:
    """These entries of a saved dict, each of which must be an array or a list of numbers."""
    cure = f"Save a dict of just {' and '.join(f'`{key}`' for key in keys)} with `numpy.save`."
    with opening(path, "a dict of arrays", cure), path.open("rb") as stream:
        np.lib.format.read_magic(stream)
        np.lib.format.read_array_header_1_0(stream)
        [entries] = _Unpickler(stream).load().state[-1]  # an array of one object
        return [_numbers(entries[key]) for key in keys]


def _numbers(value: Any) -> NDArray[Any]:
    if isinstance(value, _Array):
        _, shape, kind, is_fortran, content = value.state
        return _from_bytes(kind, content).reshape(shape, order="F" if is_fortran else "C")
    items = [_from_bytes(*each.arguments).item() if isinstance(each, _Scalar) else each for each in value]
    if not all(isinstance(each, int | float) for each in items):
        raise ValueError("a list holds other things than numbers")
    return np.array(items)


def _from_bytes(kind: _Type, content: bytes) -> NDArray[Any]:
    code = kind.state[1] + kind.arguments[0]
    if not re.fullmatch(r"[<>|=][biuf][1248]", code):
        raise ValueError("an array holds other things than numbers")
    return np.frombuffer(content, dtype=np.dtype(code))
