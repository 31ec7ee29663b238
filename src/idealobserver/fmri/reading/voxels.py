"""Which voxels are read: masks, the atlas, and the foreground of the first volumes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import stage
from idealobserver.fmri.reading.pairing import files
from idealobserver.io.media.images import Series, Space

# The background, and with it the automatic mask, is the mean of this many volumes.
_BACKGROUND_VOLUMES = 20
# An image's bright and dark levels are these quantiles, which a few extreme voxels do not move.
_BRIGHT = 0.98
_DARK = 0.02
# As shares of the bright level: where a raw image's background ends, and the least that its dark level is.
_BACKGROUND_LEVEL = 0.1
_LEAST_RAW_LEVEL = -0.05
# In a scanner's series the median voxel's mean is some 50 times its standard deviation; in estimates, a few.
_LEAST_MEAN_OVER_SD = 10
# How far from whole an atlas's numbers may be, since a file may store them with a scale factor.
_ATLAS_ROUNDING = 0.01


class FirstVolumes:
    """What the first few volumes show.

    Attributes
    ----------
    mean : array, shape (n_voxels,)
    positive : bool
        Whether values are hardly ever negative, as a scanner's intensities are.
    mean_over_sd : float
        That of the median voxel in the foreground, over time.
    """

    def __init__(self, series: Sequence[Series]) -> None:
        batches: list[Floats] = []
        for each in series:
            batches += each.volumes(most=_BACKGROUND_VOLUMES - sum(map(len, batches)))
            # Runs differ in their level, so a second image is read only while there are too few for an SD.
            if each.n_volumes > 1 or len(batches) == _BACKGROUND_VOLUMES:
                break
        volumes = np.concatenate(batches)
        is_known = np.isfinite(volumes).any(axis=1)
        if is_known.any():
            volumes = volumes[is_known]
        with np.errstate(invalid="ignore", divide="ignore"):
            self.mean: Floats = volumes.mean(axis=0, dtype=float)
            known = volumes[0][np.isfinite(volumes[0]) & (volumes[0] != 0)]
            dark, bright = np.quantile(known, [_DARK, _BRIGHT]) if len(known) else (0, 0)
            self.positive = bool(dark > _LEAST_RAW_LEVEL * bright)
            inside = self.foreground(self.positive)
            ratios = self.mean[inside] / volumes[:, inside].std(axis=0)
        ratios = ratios[np.isfinite(ratios)]
        self.mean_over_sd = float(np.median(ratios)) if len(ratios) else 0.0

    @property
    def raw(self) -> bool:
        """Whether the values are a scanner's intensities."""
        return self.positive and self.mean_over_sd > _LEAST_MEAN_OVER_SD

    def foreground(self, by_brightness: bool) -> Bools:
        """In intensities, background is dark. In estimates it is constant, and so is left out later."""
        known = np.isfinite(self.mean) & (self.mean != 0)
        if not by_brightness or not known.any():
            return np.isfinite(self.mean)
        bright = float(np.quantile(self.mean[known], _BRIGHT))
        foreground: Bools = known & (self.mean > _BACKGROUND_LEVEL * bright)
        return foreground


def read_masks(given: Any, space: Space, role: str) -> tuple[list[Floats], list[str]]:
    """The values of masks or atlases in the scans' space, and notes on them. NaN is taken as zero.

    Those of single hemispheres make one together.
    """
    maps = []
    by_side: dict[str | None, Floats] = {}
    halves = {half.side: half for half in space.halves}
    for image in map(Series, files(given)):
        side = image.space.side
        if side in halves:
            if side in by_side:
                raise InputError(f"There is more than one {role} of hemisphere {side}. Give one for each.")
            by_side[side] = _values(image, halves[side], role)
        else:
            maps.append(_values(image, space, role))
    if not by_side:
        return maps, []
    maps.append(np.concatenate([by_side.get(side, np.zeros(half.shape)) for side, half in halves.items()]))
    lacking = [side for side in halves if side not in by_side]
    return maps, [f"Hemisphere {side} has no {role}, and is left out." for side in lacking]


def _values(image: Series, space: Space, role: str) -> Floats:
    if not image.space.same_as(space):
        cure = "Resample it to the scans first, with nearest-neighbour interpolation."
        if space.halves:
            cure = "Give one for each hemisphere, with `hemi-L` or `lh.` and so on in its name."
        raise InputError(
            f"The {role}, {image.name}, is on another grid than the scans: {image.space}, against {space}. "
            f"{cure}"
        )
    if image.n_volumes != 1:
        raise InputError(f"The {role}, {image.name}, has {image.n_volumes} volumes. Give a single one.")
    values: Floats = np.nan_to_num(np.concatenate(list(image.volumes()))[0].astype(float))
    if not values.any():
        raise InputError(f"The {role}, {image.name}, is zero everywhere. Give one that marks some voxels.")
    return values


def choose_voxels(
    mask: Any, atlas: Any, space: Space, foreground: Bools
) -> tuple[Ints, Ints | None, list[str]]:
    """The voxels in every mask and in the atlas, or else in the foreground; their regions; and notes."""
    atlases, atlas_notes = read_masks(atlas, space, "atlas")
    masks, notes = read_masks(mask, space, "mask")
    if len(atlases) > 1:
        raise InputError(f"There are {len(atlases)} atlases. Give one, or one for each hemisphere.")
    regions = _regions(atlases[0]) if atlases else None
    inside = [values != 0 for values in masks]
    if regions is not None:
        inside.append(regions != 0)
    if inside:
        voxels = np.flatnonzero(np.all(inside, axis=0))
    else:
        voxels = np.flatnonzero(foreground)
        notes.append(f"An automatic mask kept {len(voxels):,} of {len(foreground):,} voxels.")
    if not len(voxels):
        raise InputError("No voxel is left: the masks and the atlas have none in common. Check them.")
    if any(((values > 0) & (values < 0.5)).any() for values in masks):
        notes.append("The mask holds fractions. Every voxel that is not zero in it is used.")
    return voxels, None if regions is None else regions[voxels], notes + atlas_notes


def _regions(atlas: Floats) -> Ints:
    if not np.allclose(atlas, atlas.round(), atol=_ATLAS_ROUNDING):
        raise InputError("The atlas holds fractions. Give one with a whole number for each region.")
    return atlas.round().astype(int)


def load(series: Sequence[Series], voxels: Ints) -> Floats:
    """Every volume's values at these voxels. No whole run of a grid is ever held."""
    volumes = np.empty((sum(each.n_volumes for each in series), len(voxels)), dtype=np.float32)
    row = 0
    with stage("Reading scans", len(series)) as advance:
        for each in series:
            for batch in each.volumes():
                volumes[row : row + len(batch)] = batch.take(voxels, axis=1)
                row += len(batch)
            advance()
    return volumes
