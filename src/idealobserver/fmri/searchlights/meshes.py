"""The triangles of the cortical surface, and which of their vertices each value of the scans lies on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import nibabel as nib
import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import opening
from idealobserver.io.media.images import Hemisphere, Space, hemisphere_of
from idealobserver.io.paths import all_expanded

MeshSource: TypeAlias = str | PathLike[str] | nib.GiftiImage

# Any other file is taken for FreeSurfer's, whose names have no suffix of their own.
_IMAGE_SUFFIXES = {".gii", ".nii", ".mgz", ".mgh"}
# In a file's name or its header's `GeometricType`, these mean that its millimetres are not the cortex's.
_DISTORTED = re.compile(r"(?<![a-z])(infl|(very)?inflated|sphere|spherical|flat)(?![a-z])", re.IGNORECASE)
_CIFTI_SIDES = {"CIFTI_STRUCTURE_CORTEX_LEFT": "L", "CIFTI_STRUCTURE_CORTEX_RIGHT": "R"}


class Mesh(NamedTuple):
    """One hemisphere: its side if known, its vertices in millimetres, and its triangles' corners."""

    name: str
    side: str | None
    coordinates: Floats
    faces: Ints
    is_distorted: bool = False

    @property
    def hemisphere(self) -> Hemisphere:
        """Its side and size."""
        return Hemisphere(self.side, len(self.coordinates))


@dataclass(frozen=True)
class Surface:
    """The hemispheres' meshes as one, with their vertices numbered on.

    Attributes
    ----------
    meshes : list of Mesh
    vertex_of : array
        For each value of a volume of the scans, its vertex, or −1 if it lies on none.
    """

    meshes: list[Mesh]
    vertex_of: Ints

    @property
    def starts(self) -> Ints:
        """Each hemisphere's first vertex."""
        return np.cumsum([0, *(len(mesh.coordinates) for mesh in self.meshes[:-1])])

    @property
    def coordinates(self) -> Floats:
        """Of shape (n_vertices, 3)."""
        return np.vstack([mesh.coordinates for mesh in self.meshes])

    @property
    def faces(self) -> Ints:
        """Of shape (n_triangles, 3)."""
        return np.vstack([mesh.faces + start for mesh, start in zip(self.meshes, self.starts, strict=True)])

    def arrays(self) -> dict[str, Any]:
        """What a result keeps, for its figures."""
        return {
            "mesh_coordinates": self.coordinates.astype(np.float32),
            "mesh_faces": self.faces.astype(np.int32),
            "mesh_starts": self.starts,
            "mesh_sides": np.array([{"L": -1, "R": 1, None: 0}[mesh.side] for mesh in self.meshes]),
            "mesh_vertex_of": self.vertex_of.astype(np.int32),
        }


def read_meshes(sources: MeshSource | Sequence[MeshSource] | None) -> list[Mesh]:
    """Read GIFTI or FreeSurfer surfaces."""
    return [_read_mesh(each) for each in all_expanded(sources)]


def _read_mesh(source: Any) -> Mesh:
    cure = (
        f"Give {option('mesh')} each hemisphere's midthickness, as a `.surf.gii` or in FreeSurfer's format."
    )
    formats: Any = nib  # whose readers lack type annotations
    path = None
    name = "a mesh"
    image = source
    coordinates: Any = np.empty(0)
    faces: Any = np.empty(0)
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        name = f"`{path.name}`"
        with opening(path, "a mesh", cure):
            if _IMAGE_SUFFIXES & set(path.suffixes):
                image = formats.load(path)
            else:
                coordinates, faces = formats.freesurfer.read_geometry(path)
    elif not isinstance(source, nib.GiftiImage):
        raise InputError(f"Give {option('mesh')} as paths of surfaces, or as nibabel's GIFTI images.")
    shapes = [name]
    if isinstance(image, nib.GiftiImage):
        shapes += [each.meta.get("GeometricType", "") for each in image.darrays]
        coordinates, faces = map(np.asarray, formats.GiftiImage.agg_data(image, ("pointset", "triangle")))
    has_triangles = coordinates.shape[1:] == faces.shape[1:] == (3,) and len(faces) > 0
    is_whole = has_triangles and np.isin(faces, range(len(coordinates))).all()
    if not is_whole or not np.isfinite(coordinates).all():
        raise InputError(f"{name} holds no whole mesh of vertices and triangles. {cure}")
    side = hemisphere_of(path, image, name)
    is_distorted = any(map(_DISTORTED.search, shapes))
    return Mesh(name, side, coordinates.astype(float), faces.astype(np.intp), is_distorted)


def distortion_warnings(meshes: list[Mesh]) -> list[IdealObserverWarning]:
    """A warning if any mesh is one for display or registration."""
    names = [mesh.name for mesh in meshes if mesh.is_distorted]
    if not names:
        return []
    text = (
        f"On an inflated, spherical or flat mesh ({listing(names, quote='')}), the radius and the peaks' "
        f"coordinates are not the brain's millimetres. Give {option('mesh')} the midthickness."
    )
    return [IdealObserverWarning(text)]


def on_meshes(space: Space, meshes: list[Mesh]) -> Surface | None:
    """The surface that the scans lie on, or None for a grid of voxels."""
    if space.affine is not None:
        if meshes:
            raise InputError(
                f"The scans lie on a grid of voxels. Leave out {option('mesh')}, or give scans that were "
                "sampled to the surface."
            )
        return None
    if not meshes:
        raise InputError(
            f"The scans lie on a surface, not on a grid of voxels. Give each hemisphere's midthickness as "
            f"{option('mesh')}."
        )
    if not isinstance(space.image, nib.Cifti2Image):
        return Surface(_in_order(meshes, space.hemispheres), np.arange(space.shape[0]))

    header: Any = space.image.header
    axis = header.get_axis(1)
    structures = [name for name in _CIFTI_SIDES if name in axis.nvertices]
    if not hasattr(axis, "vertex") or not structures:
        raise InputError("The scans hold parcels or voxels, and no cortical vertices. Use `decode` for them.")
    hemispheres = [Hemisphere(_CIFTI_SIDES[name], axis.nvertices[name]) for name in structures]
    surface = Surface(_in_order(meshes, hemispheres), np.full(space.shape[0], -1))
    for name, start in zip(structures, surface.starts, strict=True):
        surface.vertex_of[axis.name == name] = start + axis.vertex[axis.name == name]
    return surface


def _in_order(meshes: list[Mesh], hemispheres: list[Hemisphere]) -> list[Mesh]:
    """The mesh of each of the scans' hemispheres. Meshes that name no side are taken left first."""
    for order in (meshes, meshes[::-1]):
        if len(order) == len(hemispheres) and all(map(_fits, order, hemispheres)):
            return [
                mesh._replace(side=mesh.side or side)
                for mesh, (side, _) in zip(order, hemispheres, strict=True)
            ]
    given = listing([f"{mesh.name} has {_described(mesh.hemisphere)}" for mesh in meshes], quote="")
    raise InputError(
        f"The scans have {listing(map(_described, hemispheres), quote='')}, but {given}. Give "
        f"{option('mesh')} one midthickness for each hemisphere, in the space that the scans were sampled to."
    )


def _fits(mesh: Mesh, hemisphere: Hemisphere) -> bool:
    return len(mesh.coordinates) == hemisphere.n_vertices and {mesh.side, hemisphere.name} != {"L", "R"}


def _described(hemisphere: Hemisphere) -> str:
    side = f" of hemisphere {hemisphere.name}" if hemisphere.name else ""
    return f"{hemisphere.n_vertices:,} vertices{side}"
