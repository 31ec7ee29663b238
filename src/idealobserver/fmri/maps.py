"""Values for each voxel, and the files that they are saved as."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import category, normalize

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.io.media.images import Space

# The kinds of map that hold p-values. They are 1 outside the mask, where 0 would look significant.
_P_MAPS = ("p_corrected", "p_cluster")

_MOST_LETTERS = 48  # of a subject's code: at four bytes each, a file's name stays within 255


@dataclass(frozen=True)
class Maps:
    """The maps of one subject, or of a group.

    Attributes
    ----------
    arrays : dict of arrays, shape (n_maps, n_voxels)
        By kind, such as ``weights`` or ``accuracy``.
    names : list of str
        Each map's name.
    voxels : array, shape (n_voxels,)
        Each voxel's index in the space, in rising order.
    space : Space or None
        As in `Scans`. A table of patterns has none.
    background : array or None
        The mean scan over the whole space, if it shows a head. Otherwise the mask is saved in its place.
    anatomy : dict of arrays
        What a figure needs of a surface or an anatomical image. It is saved once, without a prefix.
    """

    arrays: dict[str, Floats]
    names: list[str]
    voxels: Ints
    space: Space | None = None
    background: Floats | None = None
    anatomy: dict[str, Any] = field(default_factory=dict)

    def saved(self, prefix: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The result's arrays and image files."""
        arrays: dict[str, Any] = dict(self.arrays)
        files: dict[str, bytes] = {}
        if self.space is not None:
            for kind, values in self.arrays.items():
                outside = 1 if kind.endswith(_P_MAPS) else 0
                names = [kind] if kind == "n_subjects" else self.names
                files |= self.space.files(prefix + kind, values, self.voxels, names, fill=outside)
            if self.space.affine is not None:
                background = self.background
                if background is None:
                    background = np.zeros(np.prod(self.space.shape))
                    background[self.voxels] = 1
                arrays["background"] = background.astype(np.float32).reshape(self.space.shape, order="F")
                arrays["affine"] = self.space.in_millimetres
        arrays["voxels"] = self.voxels
        return {prefix + name: values for name, values in arrays.items()} | self.anatomy, files


@dataclass(frozen=True)
class Overlap:
    """Subjects' maps, and the voxels that at least half of them have. `in_common` finds those."""

    subjects: Sequence[Maps]
    voxels: Ints
    n_subjects: Ints

    def placed(self, subject: Maps, values: Any, missing: float) -> Any:
        """A subject's values, whose last axis is of its own voxels, on the group's voxels."""
        columns = np.searchsorted(subject.voxels, self.voxels).clip(max=len(subject.voxels) - 1)
        placed = values.take(columns, axis=-1)
        placed[..., subject.voxels[columns] != self.voxels] = missing
        return placed

    def stacked(self, kind: str) -> Floats:
        """One kind of map, of shape (n_subjects, n_maps, n_voxels). It is NaN where a subject has none."""
        return np.array([self.placed(each, each.arrays[kind], np.nan) for each in self.subjects])

    def maps(self, arrays: dict[str, Floats]) -> Maps:
        """The group's maps, with the count of subjects at each voxel."""
        counts = {"n_subjects": self.n_subjects[None].astype(float)}
        heads = [each.background for each in self.subjects if each.background is not None]
        background = np.mean(heads, axis=0) if heads else None
        return replace(self.subjects[0], arrays=arrays | counts, voxels=self.voxels, background=background)


def in_common(subjects: Sequence[Maps]) -> Overlap | None:
    """The voxels that at least half of the subjects have. None unless all have the same maps in one space."""
    if len(subjects) < 2:
        return None
    first = subjects[0]
    for each in subjects:
        if each.space is None or first.space is None:
            return None
        if each.names != first.names or not each.space.same_as(first.space):
            return None
    counts = np.bincount(np.concatenate([each.voxels for each in subjects]))
    if counts.max() < 2:  # no two subjects share a voxel
        return None
    voxels = np.flatnonzero(2 * counts >= len(subjects))
    if not len(voxels):
        return None
    return Overlap(subjects, voxels, counts[voxels])


def mean_of_known(values: Floats) -> Floats:
    """The mean over the first axis of what is not NaN. Where all is, so is the mean."""
    n_known = np.isfinite(values).sum(axis=0)
    mean: Floats = np.nansum(values, axis=0) / np.where(n_known, n_known, np.nan)
    return mean


def file_prefixes(subjects: Sequence[Any]) -> list[str]:
    """A distinct start for each subject's file names, with the letters and digits of their code."""
    safe = [_in_a_file_name(str(name).removeprefix("sub-"), "") for name in subjects]
    if len({name.casefold() for name in safe}) < len(safe):  # as with 1.1 and 11
        safe = [_in_a_file_name(str(name).removeprefix("sub-"), "-") for name in subjects]
    # Some file systems ignore case. A number would pass for part of the code, so a checksum tells them apart.
    times = Counter(name.casefold() for name in safe)
    for index, name in enumerate(safe):
        if not name or times[name.casefold()] > 1:
            safe[index] += f"+{zlib.crc32(repr(subjects[index]).encode()):08x}"
    return [f"sub-{name}_" for name in safe]


def _in_a_file_name(code: str, instead: str) -> str:
    """The letters, accents and digits of any script, with ``instead`` for each other character."""
    kept = [each if category(each)[0] in "LMN" else instead for each in normalize("NFC", code)]
    return "".join(kept)[:_MOST_LETTERS]
