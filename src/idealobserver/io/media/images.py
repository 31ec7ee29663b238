"""Scans in any format that nibabel reads, as rows of volumes; and maps written back in the same space."""

import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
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
# A hemisphere in a path, as BIDS, FreeSurfer and the Human Connectome Project write it; and in GIFTI.
SIDE_IN_PATH = re.compile(r"hemi-([LRlr])[a-z]*|(?<![^\W_])([lr])h(?![^\W_])|\.([LR])(?=\.)")
# These may also name a condition, such as a hand. So they count only in a series that says nothing else.
_SIDE_AS_WORD = re.compile(r"(?<![^\W_])([LR]H?|(?i:left|right))(?![^\W_])")
# No grid has an axis this long. FreeSurfer folds vertices into n × 1 × k where NIfTI-1 cannot count them.
_LONGEST_AXIS = 10_000
_STRUCTURES = {"CortexLeft": "L", "CortexRight": "R"}
_DAMAGE = (OSError, EOFError, ValueError, ImageFileError, HeaderDataError, ExpatError, zlib.error)


class Hemisphere(NamedTuple):
    """A surface's side, which is ``L``, ``R`` or unknown, and its size."""

    name: str | None
    n_vertices: int


@dataclass(frozen=True)
class Space:
    """Where an image's values lie: a grid of voxels, a surface's vertices, or CIFTI's grey ordinates.

    Voxels are numbered with the first axis running fastest. Only a grid has an affine. The vertices of two
    hemispheres are numbered on, from the left to the right; ``halves`` are then their own spaces.
    """

    shape: tuple[int, ...]
    affine: Floats | None
    image: Any
    side: str | None = None
    halves: tuple["Space", ...] = ()

    @property
    def hemispheres(self) -> list[Hemisphere]:
        """The surfaces, in the order of their vertices. A grid and CIFTI have none."""
        if self.affine is not None or isinstance(self.image, nib.Cifti2Image):
            return []
        return [Hemisphere(half.side, half.shape[0]) for half in self.halves or [self]]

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
        if self.halves and other.halves:
            return self.hemispheres == other.hemispheres
        return self.shape == other.shape and {self.side, other.side} != {"L", "R"}

    def __str__(self) -> str:
        if self.halves:
            return " and ".join(map(str, self.halves))
        if self.affine is None:
            side = f" of hemisphere {self.side}" if self.side else ""
            return f"{self.shape[0]:,} vertices{side}"
        counts = " × ".join(map(str, self.shape))
        sizes = " × ".join(f"{size:.3g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{coordinate:.1f}" for coordinate in self.affine[:3, 3])
        return f"{counts} voxels of {sizes} mm, starting at ({origin})"

    def files(
        self, stem: str, maps: Floats, voxels: Ints, names: list[str], fill: float = 0
    ) -> dict[str, bytes]:
        """Maps of shape (n_maps, n_voxels), as files of this space's format: one, or one per hemisphere.

        AFNI's is written as NIfTI.
        """
        whole = np.full((len(maps), int(np.prod(self.shape))), fill, dtype=np.float32)
        whole[:, voxels] = maps
        with tempfile.TemporaryDirectory() as folder:
            for part in self.halves or [self]:
                own, whole = np.hsplit(whole, [prod(part.shape)])
                image, suffix = part._image(own, names)
                side = f"_hemi-{part.side}" if self.halves else ""
                image.to_filename(Path(folder, stem + side + suffix))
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

        grid = like.shape[:3]  # of a FreeSurfer surface, n × 1 × k
        affine = like.affine if self.affine is None else self.affine
        shape = grid if len(whole) == 1 else (*grid, len(whole))
        volumes = whole.T.reshape(shape, order="F")
        if isinstance(like, nib.MGHImage):
            return formats.MGHImage(volumes, affine), ".mgz"
        if isinstance(like, nib.AnalyzeImage) and not isinstance(like, nib.Nifti1Pair):
            return formats.Spm2AnalyzeImage(volumes, affine), ".img"
        if isinstance(like, nib.Nifti2Pair | nib.Nifti2Image):
            image = formats.Nifti2Image(volumes, affine)
        else:
            image = formats.Nifti1Image(volumes, affine)
        image.header.set_xyzt_units(self._unit())
        if isinstance(like, nib.Nifti1Pair):  # the two transforms may lead to different spaces
            qform, qform_code = like.header.get_qform(coded=True)  # type: ignore[no-untyped-call]
            sform_code = int(like.header["sform_code"])
            image.set_qform(qform, qform_code)
            image.set_sform(affine, sform_code if sform_code or qform_code else _ALIGNED)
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
        self.path = None if isinstance(source, FileBasedImage) else Path(source).expanduser()
        self.name = "an image" if self.path is None else f"`{self.path.name}`"
        with self._reading():
            image = source if self.path is None else nib.load(self.path)
            self._data, shape, affine = self._parts(image)
            _check_claim(self._data, shape, self.name)
        self.n_volumes = int(np.prod(self._data.shape) // np.prod(shape))
        side = None if affine is not None or isinstance(image, nib.Cifti2Image) else self._side(image)
        self.space = Space(tuple(int(size) for size in shape), affine, image, side)

    @property
    def description(self) -> str:
        """The header's line of text, if it has one."""
        image = self.space.image
        if not isinstance(image, nib.AnalyzeImage):
            return ""
        return str(image.header["descrip"].item().decode("latin-1"))

    @property
    def repetition_time(self) -> float | None:
        """Seconds between volumes, as the header gives them."""
        image = self.space.image
        if isinstance(image, nib.Cifti2Image):
            step = getattr(image.header.get_axis(0), "step", None)  # type: ignore[no-untyped-call]
            return None if step is None else float(step)
        if isinstance(image, nib.GiftiImage):
            return None
        zooms = image.header.get_zooms()
        if len(zooms) < 4:
            return None
        if hasattr(image.header, "get_xyzt_units"):
            unit = image.header.get_xyzt_units()[1]
        elif isinstance(image, nib.AnalyzeImage):
            unit = "unknown"
        elif isinstance(image, nib.MGHImage):
            unit = "msec"
        else:
            unit = "sec"
        if unit == "unknown" and zooms[3] == 1:  # what nibabel writes if it is told nothing
            return None
        seconds = zooms[3] * _SECONDS.get(unit, 0)
        return float(f"{seconds:.6g}") or None  # the header's single precision holds six digits

    def volumes(self, most: int | None = None) -> Iterator[Floats]:
        """The volumes, or the first few, in batches of shape (n_volumes, n_voxels)."""
        size = int(np.prod(self.space.shape))
        n_volumes = min(self.n_volumes, most) if most else self.n_volumes
        with self._reading():
            for part in blocks(n_volumes, _VALUES_AT_ONCE // size):
                if len(self._data.shape) == 2:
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
        is_folded = image.shape[0] > _LONGEST_AXIS and image.shape[1] == 1
        if is_folded or image.shape[1:3] == (1, 1):  # FreeSurfer's ways to store a surface's vertices
            return data, (prod(map(int, image.shape[:3])),), None
        return data, image.shape[:3], np.eye(4) if image.affine is None else image.affine

    def _side(self, image: Any) -> str | None:
        """A surface's hemisphere. In a series, and not in a mask, a word such as `left` also says which."""
        side = hemisphere_of(self.path, image, self.name)
        if side is not None or self.path is None or self.n_volumes == 1:
            return side
        sides = {word[0].upper() for word in _SIDE_AS_WORD.findall(self.path.name)}
        return sides.pop() if len(sides) == 1 else None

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


class ArraySeries(Series):
    """An array of shape (x, y, z, n_volumes) or (n_volumes, n_vertices), whose space is known otherwise."""

    def __init__(self, values: Floats, space: Space, path: Path) -> None:
        self.path = path
        self.name = f"`{path.name}`"
        self.space = space
        self.n_volumes = values.size // prod(space.shape)
        self._data = values


class BothHemispheres(Series):
    """The two surfaces of one run, side by side. It goes by the left one's name."""

    def __init__(self, left: Series, right: Series) -> None:
        if left.n_volumes != right.n_volumes:
            raise InputError(
                f"The hemispheres {left.name} and {right.name} have {left.n_volumes:,} and "
                f"{right.n_volumes:,} volumes. Give both of the same run."
            )
        self.path = left.path
        self.name = left.name
        self.n_volumes = left.n_volumes
        n_vertices = left.space.shape[0] + right.space.shape[0]
        self.space = Space((n_vertices,), None, left.space.image, halves=(left.space, right.space))
        self.halves = (left, right)

    def volumes(self, most: int | None = None) -> Iterator[Floats]:
        """The volumes, or the first few, in one batch."""
        yield np.hstack([np.concatenate(list(half.volumes(most))) for half in self.halves])


def hemisphere_of(path: Path | None, image: Any, name: str) -> str | None:
    """A surface's hemisphere, by its file's name or folder, or by GIFTI's own record."""
    sides = set()
    if path is not None:
        named = SIDE_IN_PATH.search(path.name) or SIDE_IN_PATH.fullmatch(path.parent.name)
        if named:
            sides.add("".join(named.groups("")).upper())
    if isinstance(image, nib.GiftiImage):
        structures = {each.meta.get("AnatomicalStructurePrimary") for each in (image, image.darrays[0])}
        sides |= {side for structure, side in _STRUCTURES.items() if structure in structures}
    if len(sides) > 1:
        raise InputError(
            f"The name of {name} and its `AnatomicalStructurePrimary` give different hemispheres. "
            "Correct one of them."
        )
    return sides.pop() if sides else None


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
