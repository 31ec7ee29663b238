"""Scans in any format that nibabel reads, as rows of volumes; and maps written back in the same space."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.cifti2.cifti2_axes import BrainModelAxis, ParcelsAxis
from nibabel.filebasedimages import FileBasedImage, ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_cells

ImageSource: TypeAlias = str | PathLike[str] | FileBasedImage

_MOST_VOXELS = 2**26
_MOST_VALUES = 2**33
_VALUES_AT_ONCE = 2**24
# The units that a header may name.
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_SECONDS = {"sec": 1.0, "unknown": 1.0, "msec": 1e-3, "usec": 1e-6}
# Headers round their affines, so two of one grid may differ by this much.
_AFFINE_TOLERANCE = 0.01
# NIfTI's codes: a space aligned to some other image; and the intents of a surface's points and triangles.
_ALIGNED = 2
_GEOMETRY_INTENTS = (1008, 1009)
# gzip cannot shrink anything by a larger factor.
_MOST_COMPRESSION = 1032
_DAMAGE = (OSError, EOFError, ValueError, ImageFileError, HeaderDataError, ExpatError, zlib.error)


@dataclass(frozen=True)
class Space:
    """Where an image's values lie: a grid of voxels, a surface's vertices, or CIFTI's grey ordinates.

    Voxels are numbered with the first axis running fastest.
    """

    shape: tuple[int, ...]
    affine: Floats | None
    image: Any

    @property
    def in_millimetres(self) -> Floats:
        """The affine of a grid, whatever unit its header names."""
        assert self.affine is not None
        scale = _MILLIMETRES.get(self._unit(), 1.0)
        scaled: Floats = self.affine * np.array([[scale], [scale], [scale], [1.0]])
        return scaled

    def _unit(self) -> str:
        header = self.image.header
        return str(header.get_xyzt_units()[0]) if hasattr(header, "get_xyzt_units") else "mm"

    def same_as(self, other: "Space") -> bool:
        """Whether values at the same index lie at the same place."""
        if self.affine is not None and other.affine is not None:
            return self.shape == other.shape and np.allclose(
                self.affine, other.affine, atol=_AFFINE_TOLERANCE
            )
        if isinstance(self.image, nib.Cifti2Image) and isinstance(other.image, nib.Cifti2Image):
            return bool(self._ordinates() == other._ordinates())
        return self.shape == other.shape

    def __str__(self) -> str:
        if self.affine is None:
            return f"{self.shape[0]:,} vertices"
        counts = " × ".join(map(str, self.shape))
        sizes = " × ".join(f"{size:.3g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{coordinate:.1f}" for coordinate in self.affine[:3, 3])
        return f"{counts} voxels of {sizes} mm, starting at ({origin})"

    def files(
        self, stem: str, maps: Floats, voxels: Ints, names: list[str], fill: float = 0
    ) -> dict[str, bytes]:
        """Maps of shape (n_maps, n_voxels), as files of this space's format. AFNI's is written as NIfTI."""
        whole = np.full((len(maps), int(np.prod(self.shape))), fill, dtype=np.float32)
        whole[:, voxels] = maps
        image, suffix = self._image(whole, names)
        with tempfile.TemporaryDirectory() as folder:
            image.to_filename(Path(folder, stem + suffix))
            return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}

    def _image(self, whole: Floats, names: list[str]) -> tuple[Any, str]:
        """An image of the same format as this space's own, and its file's suffix."""
        like: Any = self.image
        formats: Any = nib  # whose constructors lack type annotations
        if isinstance(like, nib.GiftiImage):
            arrays = [
                formats.gifti.GiftiDataArray(row, meta={"Name": name})
                for row, name in zip(whole, names, strict=True)
            ]
            return formats.GiftiImage(darrays=arrays, meta=like.meta), ".func.gii"
        if isinstance(like, nib.Cifti2Image):
            image = formats.Cifti2Image(whole, (formats.cifti2.ScalarAxis(names), self._ordinates()))
            if isinstance(self._ordinates(), ParcelsAxis):
                image.nifti_header.set_intent("ConnParcelScalr")
                return image, ".pscalar.nii"
            image.nifti_header.set_intent("ConnDenseScalar")
            return image, ".dscalar.nii"

        shape = self.shape if len(whole) == 1 else (*self.shape, len(whole))
        volumes = whole.T.reshape(shape, order="F")
        if isinstance(like, nib.MGHImage):
            return formats.MGHImage(volumes, self.affine), ".mgz"
        if isinstance(like, nib.AnalyzeImage) and not isinstance(like, nib.Nifti1Pair):
            return formats.Spm2AnalyzeImage(volumes, self.affine), ".img"
        if isinstance(like, nib.Nifti2Pair | nib.Nifti2Image):
            image = formats.Nifti2Image(volumes, self.affine)
        else:
            image = formats.Nifti1Image(volumes, self.affine)
        image.header.set_xyzt_units(self._unit())
        if isinstance(like, nib.Nifti1Pair):  # keep the codes that say which space this is
            image.set_sform(self.affine, int(like.header["sform_code"]) or _ALIGNED)
            image.set_qform(self.affine, int(like.header["qform_code"]))
        return image, ".nii.gz"

    def _ordinates(self) -> Any:
        return self.image.header.get_axis(1)


class Series:
    """An image as a series of volumes, read from disk only when they are asked for."""

    def __init__(self, source: ImageSource) -> None:
        if not isinstance(source, str | PathLike | FileBasedImage):
            raise InputError(
                "An array has no place in space. Give a path, or a nibabel image with its affine."
            )
        self.name = "an image" if isinstance(source, FileBasedImage) else f"`{Path(source).name}`"
        with self._reading():
            image = source if isinstance(source, FileBasedImage) else nib.load(Path(source).expanduser())
            self._data, shape, affine = self._parts(image)
            _check_claim(self._data, shape, self.name)
        self.space = Space(tuple(int(size) for size in shape), affine, image)
        self.n_volumes = int(np.prod(self._data.shape) // np.prod(shape))

    @property
    def repetition_time(self) -> float | None:
        """Seconds between volumes, as the header gives them."""
        image = self.space.image
        if isinstance(image, nib.Cifti2Image):
            step = getattr(image.header.get_axis(0), "step", None)  # type: ignore[no-untyped-call]
            return None if step is None else float(step)
        if self.space.affine is None:
            return None
        zooms = image.header.get_zooms()
        if len(zooms) < 4:
            return None
        if hasattr(image.header, "get_xyzt_units"):
            unit = image.header.get_xyzt_units()[1]
        else:
            unit = "msec" if isinstance(image, nib.MGHImage) else "sec"
        seconds = zooms[3] * _SECONDS.get(unit, 0)
        return float(f"{seconds:.6g}") or None  # the header's single precision holds six digits

    def volumes(self, most: int | None = None) -> Iterator[Floats]:
        """The volumes, or the first few, in batches of shape (n_volumes, n_voxels)."""
        size = int(np.prod(self.space.shape))
        n_volumes = min(self.n_volumes, most) if most else self.n_volumes
        with self._reading():
            for part in blocks(n_volumes, _VALUES_AT_ONCE // size):
                if self.space.affine is None:
                    yield np.asarray(self._data[part])
                else:
                    batch = self._data[:, :, :, part] if len(self._data.shape) > 3 else self._data[...]
                    yield np.asarray(batch).reshape((size, -1), order="F").T

    def _parts(self, image: Any) -> tuple[Any, tuple[int, ...], Floats | None]:
        """The data, the shape of one volume, and the affine of a grid."""
        if isinstance(image, nib.GiftiImage):
            if not image.darrays or any(array.intent in _GEOMETRY_INTENTS for array in image.darrays):
                raise InputError(
                    f"{self.name} holds a surface's shape, not values on it. Give the `.func.gii`."
                )
            rows = np.vstack([np.asarray(array.data).T for array in image.darrays])
            return rows, rows.shape[1:], None
        if isinstance(image, nib.Cifti2Image):
            first: Any = image.header.get_axis(0)  # type: ignore[no-untyped-call]
            if len(image.shape) != 2 or isinstance(first, BrainModelAxis | ParcelsAxis):
                raise InputError(f"{self.name} holds connectivity, not a series. Give a `.dtseries.nii`.")
            return image.dataobj, image.shape[1:], None
        if not isinstance(image, SpatialImage) or len(image.shape) < 3 or np.prod(image.shape[4:]) > 1:
            raise InputError(
                f"{self.name} has shape {getattr(image, 'shape', None)}. Give a 3-D or 4-D image."
            )
        data: Any = image.dataobj
        if type(data) is nib.arrayproxy.ArrayProxy:  # or a compressed file is unpacked anew for each batch
            layout = (data.shape, data.dtype, data.offset, data.slope, data.inter)
            data = nib.arrayproxy.ArrayProxy(
                data.file_like, layout, order=data.order, keep_file_open=len(data.shape) > 3
            )  # type: ignore[no-untyped-call]
        return data, image.shape[:3], np.eye(4) if image.affine is None else image.affine

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"Could not read {self.name}: {' '.join(str(error).split())}. Check that it is a whole "
                "image, and that a header has its data file beside it."
            ) from error


def _check_claim(data: Any, shape: tuple[int, ...], name: str) -> None:
    """Refuse a header's shape that is beyond our limits, or beyond what its file can hold."""
    if min(data.shape) < 1:
        raise InputError(f"The header of {name} gives the shape {data.shape}. Restore the file from a copy.")
    check_cells(shape, f"A volume of {name}", _MOST_VOXELS)
    check_cells(data.shape, name, _MOST_VALUES)
    file = getattr(data, "file_like", None)
    if not isinstance(file, str) or file.endswith((".bz2", ".zst")):
        return
    room = Path(file).stat().st_size
    if file.lower().endswith((".gz", ".mgz")):
        room *= _MOST_COMPRESSION
    if prod(map(int, data.shape)) * data.dtype.itemsize > room:
        raise InputError(
            f"{name} is too short for the shape {data.shape} that its header gives. Copy the whole "
            "image again."
        )


def read_volume(source: ImageSource, space: Space, role: str) -> Floats:
    """A mask's or an atlas's values, which must lie in the scans' space. NaN is taken as zero."""
    series = Series(source)
    if not series.space.same_as(space):
        raise InputError(
            f"The {role}, {series.name}, is on another grid than the scans: {series.space}, against {space}. "
            "Resample it to the scans first, with nearest-neighbour interpolation."
        )
    if series.n_volumes != 1:
        raise InputError(f"The {role}, {series.name}, has {series.n_volumes} volumes. Give a single one.")
    values: Floats = np.nan_to_num(np.concatenate(list(series.volumes()))[0].astype(float))
    if not values.any():
        raise InputError(f"The {role}, {series.name}, is zero everywhere. Give one that marks some voxels.")
    return values
