"""The stored stimuli of many trials: an array, a file of one, or a folder of pictures."""

import re
from collections.abc import Sequence
from math import prod
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Floats, Ints, as_floats, blocks
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.media.arrays import SUFFIXES, check_cells, is_numeric_array, map_array, read_array
from idealobserver.io.media.pictures import MOST_PIXELS, read_image
from idealobserver.io.paths import all_expanded, natural_order, only_match, split_name

StimulusSource = str | PathLike[str] | ArrayLike
_PICTURES = (".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".gif", ".npy")
# Stimuli are copied this many values at a time. More than this in all are kept in single precision.
_MANY_VALUES = 2**22


def read_picture(source: str | PathLike[str]) -> Floats:
    """One stimulus, from an array's file or an image. Colours become their luma."""
    path = split_name(source)[0]
    if path.suffix.lower() in SUFFIXES:
        return np.asarray(read_array(source), dtype=float)
    return read_image(path)


def read_template(source: str | PathLike[str]) -> Floats:
    """A picture of signed weights. An image has none, so the grey of its border is taken as zero."""
    picture = read_picture(source)
    if split_name(source)[0].suffix.lower() in SUFFIXES:
        return picture
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    signed: Floats = picture - np.median(border)
    return signed


class Stimuli:
    """Stimuli that are read only when their trials are known.

    Parameters
    ----------
    n_expected : int or None
        The number of stimuli, if it is known. It finds the array and its axis of trials.

    Attributes
    ----------
    count : int
    shape : tuple of int
        Of one stimulus.
    name : str
        As messages call them.
    notes : list of str
        The guesses that were made.
    """

    def __init__(self, source: StimulusSource, n_expected: int | None) -> None:
        self.notes: list[str] = []
        source = only_match(source)
        self._path = split_name(source)[0] if isinstance(source, str | PathLike) else None
        self._suffix = "" if self._path is None else self._path.suffix.lower()
        self.name = "the array" if self._path is None else f"`{self._path.name}`"
        self._files: list[Path] = []
        matched = [] if self._path is None else [Path(each) for each in all_expanded(source)]
        if self._path is not None and (self._path.is_dir() or len(matched) > 1):
            self._files = self._pictures_among(matched if len(matched) > 1 else list(self._path.iterdir()))
            self.count = len(self._files)
            self.shape = read_picture(self._files[0]).shape
        else:
            given = self._as_array(source, n_expected)
            self._trial_axis = self._find_trial_axis(given.shape, n_expected)
            self._array = np.moveaxis(given, self._trial_axis, 0)
            self.count = len(self._array)
            self.shape = self._array.shape[1:]

    def indices(self, named: "pd.Series[Any]", needed: Ints) -> Ints:
        """The index of the stimulus that each needed row names: by its file's name, or by its number."""
        found = self._by_file_name(named.iloc[needed]) if self._files else self._by_number(named)[needed]
        if (found < 0).any():
            lacking = named.iloc[needed[found < 0]].unique()
            noun = "stimulus file" if self._files else "number"
            raise InputError(
                f"Column `{named.name}` names {counted(len(lacking), noun)} that {self.name} lacks: "
                f"{listing(lacking, most=4)}. Correct them, or leave them out with {option('where')}."
            )
        return found

    def arrange(self, shape: Sequence[int] | None, *, paired: bool) -> None:
        """Read as MATLAB's users mean: a last axis of two is intervals, and columns fill a shape."""
        if self._suffix != ".mat":
            return
        if paired and len(self.shape) > 1 and self.shape[0] != 2 and self.shape[-1] == 2:
            self._array = np.moveaxis(self._array, -1, 1)
        *leading, n_pixels = self._array.shape  # the trials, and perhaps the intervals
        if shape is not None and len(shape) > 1 and len(leading) <= 2 and n_pixels == prod(shape):
            turned = self._array.reshape(*leading, *shape[::-1])
            axes = list(range(turned.ndim))
            self._array = turned.transpose(axes[: len(leading)] + axes[len(leading) :][::-1])
            self.notes.append(f"The pixels of {self.name} are taken column by column.")
        self.shape = self._array.shape[1:]

    def read(self, indices: Ints, interval: int | None = None) -> Floats:
        """These stimuli, or one interval of each. Many are kept in single precision."""
        shape = self.shape if interval is None else self.shape[1:]
        check_cells((len(indices), *shape), self.name)
        check_cells(shape, f"One stimulus of {self.name}", MOST_PIXELS)
        size = prod(shape)
        dtype = np.float32 if len(indices) * size > _MANY_VALUES else float
        found = np.empty((len(indices), *shape), dtype=dtype)
        for rows in blocks(len(indices), 1 if self._files else _MANY_VALUES // size):
            part = self._part(indices[rows])
            found[rows] = part if interval is None else part[:, interval]
        return found

    def _pictures_among(self, paths: list[Path]) -> list[Path]:
        visible = [path for path in paths if not path.name.startswith(".")]
        pictures = [path for path in visible if path.suffix.lower() in _PICTURES]
        if not pictures:
            raise InputError(f"{self.name} holds no images. Name a folder of {listing(_PICTURES)} files.")
        if len({path.parent for path in pictures}) > 1:
            raise InputError(f"{self.name} matches images in several folders. Put them in one.")
        return sorted(pictures, key=lambda path: natural_order(path.name))

    def _as_array(self, source: Any, n_expected: int | None) -> NDArray[Any]:
        def could_be_stimuli(shape: tuple[int, ...]) -> bool:
            is_vector = prod(shape) <= max(shape, default=1)
            return not is_vector and n_expected in (None, shape[0], shape[-1])

        given: NDArray[Any]
        if self._path is None:
            given = source if is_numeric_array(source) else as_floats(source, "stimuli")
        elif self._suffix in SUFFIXES:
            given = read_array(source, could_be_stimuli)
        else:
            raise InputError(f"{self.name} is no folder, and no {listing(SUFFIXES)} file. Check the path.")
        if given.ndim < 2 or not given.size:
            raise InputError(f"{self.name} has shape {given.shape}. Give one row or image per trial.")
        return given

    def _find_trial_axis(self, shape: tuple[int, ...], n_expected: int | None) -> int:
        """NumPy's users put trials first, and MATLAB's often last."""
        is_matlab = self._suffix == ".mat"
        if is_matlab and shape[0] == shape[-1]:
            raise InputError(
                f"{self.name} has shape {shape}, so its trials could be first or last. Save it as "
                ".npy, with trials first."
            )
        if n_expected is None:
            is_last = is_matlab and shape[-1] > shape[0]
        else:
            is_last = shape[0] != n_expected and shape[-1] == n_expected
        if not is_last:
            return 0
        self.notes.append(f"The last axis of {self.name} is taken to count the trials.")
        return -1

    def _by_file_name(self, names: "pd.Series[Any]") -> Ints:
        """Each name's index among the files, or −1. A number means the one file whose name ends in it."""
        index_of = {}
        endings = [re.sub(r".*?0*(\d+)$", r"\1", path.stem) for path in self._files]
        if len(set(endings)) == len(endings):
            index_of = {ending: index for index, ending in enumerate(endings)}
        for index, path in enumerate(self._files):
            index_of[folded(path.stem)] = index
            index_of[folded(path.name)] = index
        # A Windows path may be divided by either slash.
        keys = [folded(PureWindowsPath(str(name)).name) for name in names]
        return np.array([index_of.get(key, -1) for key in keys], dtype=int)

    def _by_number(self, named: "pd.Series[Any]") -> Ints:
        """Each number's index in the array, or −1. The numbers must show whether they count from 0 or 1."""
        numbers = pd.to_numeric(named, errors="coerce")
        if numbers.min() == 0:
            first = 0
        elif numbers.max() == self.count:
            first = 1
        else:
            raise InputError(
                f"Column `{named.name}` runs from {numbers.min():g} to {numbers.max():g}, and {self.name} "
                f"holds {self.count:,} stimuli, so it is unclear whether it counts from 0 or 1. "
                "Give only the stimuli up to the last that was shown."
            )
        self.notes.append(f"Column `{named.name}` is taken to count from {first}.")
        indices = numbers.to_numpy(float) - first
        return np.where(np.isin(indices, np.arange(self.count)), indices, -1).astype(int)

    def _part(self, indices: Ints) -> NDArray[Any]:
        if self._files:
            path = self._files[indices[0]]
            picture = read_picture(path)
            if picture.shape != self.shape:
                raise InputError(
                    f"`{path.name}` has shape {picture.shape}, and `{self._files[0].name}` has "
                    f"{self.shape}. Give all images one size."
                )
            return picture[None]
        if self._path is not None and self._suffix == ".npy":
            # Mapping the file anew lets go of the pages that have been read.
            return np.moveaxis(map_array(self._path), self._trial_axis, 0)[indices]
        return self._array[indices]
