"""The anatomical image on which a result's maps are drawn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.reading.pairing import files
from idealobserver.fmri.reading.runs import filled
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.study import Study, Subjects
from idealobserver.io.media.images import ImageSource, Series, Space
from idealobserver.io.paths import SUBJECT, names_subject

# At one byte each, a result keeps at most 2 MB: a whole head at about 2 mm.
_MOST_VOXELS = 2**21
_WHITE = 255
_BRIGHTEST = 0.995  # the quantile that becomes white, so that a few bright vessels do not darken the rest
_LEAST_COVERED = 0.1  # of the analysed voxels. It is low, since the image may be a slab of the head
_NO_GRID = "An underlay is for scans on a grid of voxels, and not for a surface or a table of patterns."
_ELSEWHERE = (
    "Most of the analysed voxels lie outside the underlay, so no map can be drawn on it. Give an "
    "image that is registered to the scans."
)


class Volume(NamedTuple):
    """Values on a grid, with the affine from its indices to millimetres."""

    values: NDArray[Any]
    affine: Floats

    def at(self, points_mm: Floats, *, smooth: bool = False) -> Floats:
        """The nearest voxel's value, or an interpolation, at points of shape (..., 3). Outside it is 0."""
        indices = np.moveaxis(transformed(np.linalg.inv(self.affine), points_mm), -1, 0)
        values: Floats = ndimage.map_coordinates(
            self.values, indices, output=np.float64, order=1 if smooth else 0, mode="nearest"
        )
        for index, size in zip(indices, self.values.shape, strict=True):
            values[(index < -0.5) | (index > size - 0.5)] = 0
        return values

    def positions(self) -> Floats:
        """Each voxel's centre in millimetres: shape (*shape, 3)."""
        return transformed(self.affine, np.moveaxis(np.indices(self.values.shape), 0, -1))


def transformed(affine: Floats, points: NDArray[Any]) -> Floats:
    """Points of shape (..., 3), after an affine."""
    moved: Floats = points @ affine[:3, :3].T + affine[:3, 3]
    return moved


class Underlay:
    """The option ``underlay``. Making one checks all that can be checked before the scans are analysed."""

    def __init__(self, source: ImageSource | None, trials: Trials | Subjects) -> None:
        self._source = source
        self._images: dict[Any, Series] = {}
        self._volume: Volume | None = None  # of an image that all subjects share
        if source is None:
            return
        if isinstance(trials, Mapping):
            if names_subject(source):
                self._images = {subject: _opened(filled(source, subject)) for subject in trials}
            else:
                self._volume = _read(_opened(source))
            return
        if not isinstance(trials, Scans) or trials.space.affine is None:
            raise InputError(f"{_NO_GRID} Leave it out.")
        if names_subject(source) and trials.subject is None:
            raise InputError(
                f"{option('underlay')} has `{SUBJECT}` in it, and the scans name no subject. Name the file."
            )
        self._volume = _read(_opened(filled(source, trials.subject)))
        if not _covers(self._volume, trials.space, trials.voxels):
            raise InputError(_ELSEWHERE)

    def add_to(self, study: Study) -> None:
        """Keep the anatomy of the maps that are drawn, which are the group's or else the first subject's."""
        if self._source is None or not study.maps:
            return
        prefix, maps = next(iter(study.maps.items()))
        if maps.space is None or maps.space.affine is None:
            study.found.warnings.append(IdealObserverWarning(f"{_NO_GRID} It was not used."))
            return
        volume = self._volume or self._of_subjects(study, maps)
        if not _covers(volume, maps.space, maps.voxels):
            study.found.warnings.append(IdealObserverWarning(_ELSEWHERE))
            return
        greys = np.round(_WHITE * volume.values).astype(np.uint8)
        study.maps[prefix] = replace(maps, anatomy={"underlay": greys, "underlay_affine": volume.affine})

    def _of_subjects(self, study: Study, maps: Maps) -> Volume:
        """The anatomy of the subject whose maps these are. For a group's, it is the mean of everyone's."""
        own = [key[0] for key, subject in study.subjects.items() if subject.maps is maps]
        first, *others = own or [key[0] for key in study.subjects]
        volume = _read(self._images[first])
        positions = volume.positions()
        total = sum((_read(self._images[name]).at(positions, smooth=True) for name in others), volume.values)
        return Volume(total / (1 + len(others)), volume.affine)


def _opened(source: ImageSource) -> Series:
    found = files(source)
    if len(found) != 1:
        raise InputError(f"{option('underlay')} matches {len(found)} files. Name one anatomical image.")
    image = Series(found[0])
    if image.space.affine is None or image.n_volumes != 1:
        raise InputError(
            f"The underlay, {image.name}, is not a single volume on a grid of voxels. Give an anatomical "
            "image, or the mean of the scans."
        )
    return image


def _read(image: Series) -> Volume:
    """Brightness from 0 to 1, without empty margins, and in few enough voxels to keep."""
    stored = np.concatenate(list(image.volumes()))[0].reshape(image.space.shape, order="F")
    values = np.nan_to_num(stored.astype(np.float32), posinf=0, neginf=0).clip(min=0)
    is_lit = values > 0
    if not is_lit.any():
        raise InputError(f"The underlay, {image.name}, has no value above zero. Give an anatomical image.")
    values = np.minimum(values / np.quantile(values[is_lit], _BRIGHTEST), 1)

    (box,) = ndimage.find_objects(is_lit.astype(np.uint8))
    values = values[box]
    affine = image.space.in_millimetres
    affine[:3, 3] = transformed(affine, np.array([side.start for side in box]))
    while values.size > _MOST_VOXELS:
        sizes_mm = np.linalg.norm(affine[:3, :3], axis=0)
        finest = int(np.where(np.array(values.shape) > 1, sizes_mm, np.inf).argmin())
        values, affine = _halved(Volume(values, affine), finest)
    return Volume(values, affine)


def _halved(volume: Volume, axis: int) -> Volume:
    """The means of pairs of voxels along one axis. Each lies midway between its two."""
    firsts = np.arange(0, volume.values.shape[axis] - 1, 2)
    values = (volume.values.take(firsts, axis) + volume.values.take(firsts + 1, axis)) / 2
    affine = volume.affine.copy()
    affine[:3, 3] += affine[:3, axis] / 2
    affine[:3, axis] *= 2
    return Volume(values, affine)


def _covers(volume: Volume, space: Space, voxels: NDArray[Any]) -> bool:
    """Whether enough of these voxels lie within the image's box."""
    indices = np.column_stack(np.unravel_index(voxels, space.shape, order="F"))
    box = Volume(np.ones(volume.values.shape, dtype=np.uint8), volume.affine)
    return bool(box.at(transformed(space.in_millimetres, indices)).mean() >= _LEAST_COVERED)
