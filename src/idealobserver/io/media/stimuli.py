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
from idealobserver.core.wording import counted, listing
from idealobserver.io.media.arrays import SUFFIXES, check_cells, map_array, opening, read_array
from idealobserver.io.paths import natural_order, split_name

StimulusSource = str | PathLike[str] | ArrayLike
_PICTURES = (".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".gif", ".npy")
_MOST_PIXELS = 2**22


def read_picture(source: str | PathLike[str]) -> Floats:
    """One stimulus, from an array's file or an image. Colours become their luma."""
    from PIL import Image

    path = split_name(source)[0]
    if path.suffix.lower() in SUFFIXES:
        return np.asarray(read_array(source), dtype=float)
    with opening(path, "a whole image", "Save it again as PNG."), Image.open(path) as image:
        check_cells(image.size, f"`{path.name}`", _MOST_PIXELS)
        return np.asarray(image.convert("F"))


def read_template(source: str | PathLike[str]) -> Floats:
    """A picture of signed weights. An image has none, so the grey of its border is taken as zero."""
    picture = read_picture(source)
    if split_name(source)[0].suffix.lower() in SUFFIXES:
        return picture
    signed: Floats = picture - np.median(np.concatenate([*picture[[0, -1]], *picture.T[[0, -1]]]))
    return signed


class Stimuli:
    """Stimuli that are read only when their trials are known.

    Parameters
    ----------
    n_expected : int or None
        The number of stimuli, if it is known. It finds the array and its axis of trials.
    """

    def __init__(self, source: StimulusSource, n_expected: int | None) -> None:
        self.notes: list[str] = []
        self._files: list[Path] = []
        self._path = split_name(source)[0] if isinstance(source, str | PathLike) else None
        self.name = "the array" if self._path is None else f"`{self._path.name}`"
        self.is_matlab = self._path is not None and self._path.suffix.lower() == ".mat"
        if self._path is not None and self._path.is_dir():
            found = (
                each
                for each in self._path.iterdir()
                if each.suffix.lower() in _PICTURES and each.name[0] != "."
            )
            self._files = sorted(found, key=lambda path: natural_order(path.name))
            if not self._files:
                raise InputError(f"{self.name} holds no images. Name a folder of {listing(_PICTURES)} files.")
            self.count, self.shape = len(self._files), read_picture(self._files[0]).shape
            return
        if self._path is None:
            given: NDArray[Any] = (
                source
                if isinstance(source, np.ndarray) and source.dtype.kind in "biuf"
                else as_floats(source, "stimuli")
            )
        elif self._path.suffix.lower() in SUFFIXES:
            given = read_array(
                source,
                lambda shape: (
                    prod(shape) > max(shape, default=1) and n_expected in (None, shape[0], shape[-1])
                ),
            )
        else:
            raise InputError(f"{self.name} is no folder, and no {listing(SUFFIXES)} file. Check the path.")
        if given.ndim < 2 or not given.size:
            raise InputError(f"{self.name} has shape {given.shape}. Give one row or image a trial.")
        self._axis = self._trial_axis(given.shape, n_expected)
        self._array = np.moveaxis(given, self._axis, 0)
        self.count, self.shape = len(self._array), self._array.shape[1:]

    def places(self, named: "pd.Series[Any]", needed: Ints) -> Ints:
        """The place of the stimulus that each needed row names: by its file's name, or by its number."""
        numbers = pd.to_numeric(named, errors="coerce")
        if self._files:
            known = {
                folded(key): place for place, path in enumerate(self._files) for key in (path.stem, path.name)
            }
            # A number stands for the one file whose name ends in it.
            ends = pd.Series([re.sub(r".*?0*(\d+)$", r"\1", path.stem) for path in self._files])
            known = {end: place for place, end in enumerate(ends) if ends.is_unique} | known
            found = np.array(
                [known.get(folded(PureWindowsPath(str(name)).name), -1) for name in named.iloc[needed]],
                dtype=int,
            )
        else:
            if (first := numbers.min()) != 0 and numbers.max() != self.count:
                raise InputError(
                    f"Column `{named.name}` runs from {first:g} to {numbers.max():g}, and {self.name} "
                    f"holds {self.count:,} stimuli, so it is unclear whether it counts from 0 or 1. "
                    "Give only the stimuli up to the last that was shown."
                )
            self.notes.append(f"Column `{named.name}` is taken to count from {int(first != 0)}.")
            counted_from_zero = numbers.to_numpy(float)[needed] - (first != 0)
            found = np.where(np.isin(counted_from_zero, np.arange(self.count)), counted_from_zero, -1).astype(
                int
            )
        if (found < 0).any():
            lacking = named.iloc[needed[found < 0]].unique()
            raise InputError(
                f"Column `{named.name}` names "
                f"{counted(len(lacking), 'stimulus file' if self._files else 'number')} that "
                f"{self.name} lacks: {listing(lacking, most=4)}. Correct them, or leave them out with "
                "`--where`."
            )
        return found

    def arrange(self, shape: Sequence[int] | None, *, paired: bool) -> None:
        """Read as MATLAB's users mean: a last axis of two is intervals, and columns fill a shape."""
        if not self.is_matlab:
            return
        if paired and len(self.shape) > 1 and self.shape[0] != 2 == self.shape[-1]:
            self._array = np.moveaxis(self._array, -1, 1)
        if (
            shape is not None
            and len(shape) > 1
            and self._array.ndim < 4
            and self._array.shape[-1] == prod(shape)
        ):
            lead = self._array.ndim - 1
            turned = self._array.reshape(*self._array.shape[:-1], *shape[::-1])
            self._array = turned.transpose(*range(lead), *range(turned.ndim - 1, lead - 1, -1))
            self.notes.append(f"The pixels of {self.name} are taken column by column.")
        self.shape = self._array.shape[1:]

    def read(self, places: Ints, interval: int | None = None) -> Floats:
        """These stimuli, or one interval of each. Many are kept in single precision."""
        shape = self.shape if interval is None else self.shape[1:]
        check_cells((len(places), *shape), self.name)
        check_cells(shape, f"One stimulus of {self.name}", _MOST_PIXELS)
        size = prod(shape)
        found = np.empty((len(places), *shape), dtype=np.float32 if len(places) * size > 2**22 else float)
        for rows in blocks(len(places), 1 if self._files else 2**22 // size):
            part = self._part(places[rows])
            found[rows] = part if interval is None else part[:, interval]
        return found

    def _part(self, places: Ints) -> NDArray[Any]:
        if self._files:
            if (picture := read_picture(path := self._files[places[0]])).shape != self.shape:
                raise InputError(
                    f"`{path.name}` has shape {picture.shape}, and `{self._files[0].name}` has "
                    f"{self.shape}. Give all images one size."
                )
            return picture[None]
        if self._path is not None and self._path.suffix.lower() == ".npy":
            # Mapping the file anew lets go of the pages that have been read.
            return np.moveaxis(map_array(self._path), self._axis, 0)[places]
        return self._array[places]

    def _trial_axis(self, shape: tuple[int, ...], n_expected: int | None) -> int:
        """NumPy's users put trials first, and MATLAB's often last."""
        if (matlab := self.is_matlab) and shape[0] == shape[-1]:
            raise InputError(
                f"{self.name} has shape {shape}, so its trials could be first or last. Save it as "
                ".npy, with trials first."
            )
        last = shape[-1] > shape[0] and matlab if n_expected is None else shape[0] != n_expected == shape[-1]
        self.notes += [f"The last axis of {self.name} is taken to count the trials."] * last
        return -1 if last else 0
