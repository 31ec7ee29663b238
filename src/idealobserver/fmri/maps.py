"""Weight and pattern maps: of one subject, and of a group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.layout import Contrast
from idealobserver.fmri.patterns import Coordinates
from idealobserver.io.media.images import Space
from idealobserver.stats.block_permutations import sign_flip_p


@dataclass(frozen=True)
class Maps:
    """Arrays of shape (n_maps, n_voxels) by kind, with each map's name and each voxel's index."""

    arrays: dict[str, Floats]
    names: list[str]
    voxels: Ints
    space: Space | None
    background: Floats | None

    def saved(self, prefix: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The result's arrays and image files."""
        arrays: dict[str, Any] = {f"{prefix}{kind}": values for kind, values in self.arrays.items()}
        files: dict[str, bytes] = {}
        if self.space is not None:
            for kind, values in self.arrays.items():
                files |= self.space.files(
                    f"{prefix}{kind}", values, self.voxels, self.names, fill=kind == "p_corrected"
                )
            if self.space.affine is not None and self.background is not None:
                background = self.background.astype(np.float32).reshape(self.space.shape, order="F")
                arrays |= {f"{prefix}background": background, f"{prefix}affine": self.space.in_millimetres}
        return arrays | {f"{prefix}voxels": self.voxels}, files


def contrast_maps(
    decoder: Decoder, coordinates: Coordinates, among: Floats, contrasts: Sequence[Contrast]
) -> tuple[Floats, Floats]:
    """Weights and patterns of two-class contrasts, from all runs. Positive values favour the first class.

    A weight may only cancel noise. A pattern is each voxel's covariance with the standardised decision
    variable, and shows where the signal is.
    """
    weights = -np.array([rules.weights[0] for rules in decoder.fit(among, contrasts)])
    loadings = np.zeros((len(contrasts), len(decoder.points)))
    for loading, weight, contrast in zip(loadings, weights, contrasts, strict=True):
        rows = decoder.layout.rows(contrast.blocks)[0]
        scores = decoder.points[rows] @ weight
        loading[rows] = (scores - scores.mean()) / (len(rows) * (scores.std() or 1))
    return coordinates.maps(weights, loadings)


def in_common(subjects: Sequence[Maps]) -> list[Maps]:
    """The subjects' maps on the voxels that all have; none unless they are the same maps in one space."""
    spaces = [each.space for each in subjects if each.space is not None and each.names == subjects[0].names]
    if len(spaces) < max(len(subjects), 2) or not all(space.same_as(spaces[0]) for space in spaces):
        return []
    voxels = reduce(np.intersect1d, [each.voxels for each in subjects])
    return [
        replace(
            each,
            voxels=voxels,
            arrays={
                kind: values[:, np.searchsorted(each.voxels, voxels)] for kind, values in each.arrays.items()
            },
        )
        for each in subjects
        if len(voxels)
    ]


def group_maps(subjects: Sequence[Maps], seed: int) -> Maps | None:
    """The mean of the subjects' patterns, each scaled to unit size, with p corrected over voxels and maps.

    None unless the subjects have the same contrasts in the same space.
    """
    if not (subjects := in_common(subjects)):
        return None
    first, patterns = subjects[0], np.array([each.arrays["patterns"] for each in subjects])
    patterns /= np.maximum(np.sqrt(np.mean(patterns**2, axis=2, keepdims=True)), 1e-30)
    p = sign_flip_p(patterns.reshape(len(subjects), -1), two_sided=True, seed=seed)[1]
    arrays = {
        "patterns": patterns.mean(axis=0),
        "p_corrected": p.reshape(patterns.shape[1:]).astype(np.float32),
    }
    return Maps(arrays, first.names, first.voxels, first.space, first.background)


def file_prefixes(subjects: Sequence[Any]) -> list[str]:
    """A safe and distinct start for each subject's file names."""
    safe = [re.sub(r"[^A-Za-z0-9]+", "", str(name).removeprefix("sub-")) for name in subjects]
    if len({name.lower() for name in safe}) < len(safe):  # some file systems ignore case
        safe = [f"{number}{name}" for number, name in enumerate(safe, 1)]
    return [f"sub-{name}_" for name in safe]
