"""Values for each voxel, and the files that they are saved as."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.io.media.images import Space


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
    space, background
        As in `Scans`. A table of patterns has neither.
    """

    arrays: dict[str, Floats]
    names: list[str]
    voxels: Ints
    space: Space | None = None
    background: Floats | None = None

    def of_voxels(self, voxels: Ints) -> Self:
        """The same maps on some of their voxels."""
        columns = np.searchsorted(self.voxels, voxels)
        arrays = {kind: values[:, columns] for kind, values in self.arrays.items()}
        return replace(self, arrays=arrays, voxels=voxels)

    def saved(self, prefix: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The result's arrays and image files."""
        arrays: dict[str, Any] = dict(self.arrays)
        files: dict[str, bytes] = {}
        if self.space is not None:
            for kind, values in self.arrays.items():
                outside = 1 if kind == "p_corrected" else 0  # a p of 0 would look significant
                files |= self.space.files(prefix + kind, values, self.voxels, self.names, fill=outside)
            if self.space.affine is not None and self.background is not None:
                arrays["background"] = self.background.astype(np.float32).reshape(self.space.shape, order="F")
                arrays["affine"] = self.space.in_millimetres
        arrays["voxels"] = self.voxels
        return {prefix + name: values for name, values in arrays.items()}, files


def in_common(subjects: Sequence[Maps]) -> list[Maps]:
    """The subjects' maps on the voxels that all have; none unless they are the same maps in one space."""
    if len(subjects) < 2:
        return []
    first = subjects[0]
    for each in subjects:
        if each.space is None or first.space is None:
            return []
        if each.names != first.names or not each.space.same_as(first.space):
            return []
    voxels = reduce(np.intersect1d, [each.voxels for each in subjects])
    if not len(voxels):
        return []
    return [each.of_voxels(voxels) for each in subjects]


def file_prefixes(subjects: Sequence[Any]) -> list[str]:
    """A safe and distinct start for each subject's file names."""
    safe = [re.sub(r"[^A-Za-z0-9]+", "", str(name).removeprefix("sub-")) for name in subjects]
    if len({name.lower() for name in safe}) < len(safe):  # some file systems ignore case
        safe = [f"{number}{name}" for number, name in enumerate(safe, 1)]
    return [f"sub-{name}_" for name in safe]
