"""Several first-level folders as the runs of one subject."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading import models
from idealobserver.fmri.reading.hemispheres import joined
from idealobserver.fmri.reading.names import subjects_in
from idealobserver.fmri.reading.pairing import files, ten_before_two
from idealobserver.fmri.reading.runs import opened
from idealobserver.io.media.images import SIDE_IN_PATH, ArraySeries, Series, Space
from idealobserver.io.paths import SUBJECT, absolute, is_folder, natural_order, short_names

_READERS = {"SPM": models.read_spm, "FEAT": models.read_feat, "GLMsingle": models.read_glmsingle}


def is_first_level(source: Any) -> bool:
    """Whether a source is a folder of SPM's, FEAT's or GLMsingle's estimates."""
    return is_folder(source) and models.program_of(absolute(source)) is not None


class FirstLevel:
    """The estimates in some folders, of which no voxel has been read.

    Attributes
    ----------
    table : DataFrame or None
        Each estimate's ``label``, ``run`` and ``folder``. Runs are numbered on from folder to folder.
    lost : list of str
        The reason for each estimate that is left out.
    """

    def __init__(self, named: Sequence[Any]) -> None:
        for each in named:
            if not is_first_level(each):
                raise InputError(
                    f"`{each}` is not a folder of SPM, FEAT or GLMsingle. Name only such folders, or only "
                    "images, or read one BIDS folder."
                )
        self.folders = [absolute(each) for each in named]
        if ten_before_two(self.folders):
            self.folders.sort(key=lambda folder: natural_order(str(folder)))
        self.names = short_names(self.folders)
        self._check_one_subject()
        programs = [str(models.program_of(folder)) for folder in self.folders]
        self.program = programs[0]
        self.models = [_READERS[name](folder) for name, folder in zip(programs, self.folders, strict=True)]
        origin = self.models[0].origin
        for name, model in zip(self.names, self.models, strict=True):
            if model.origin != origin:
                raise InputError(
                    f"`{self.names[0]}` holds {origin}, but `{name}` holds {model.origin}. Analyse all runs "
                    "alike, or name only the folders that were."
                )
        self.table = self._table()
        self.lost = [models.NO_CONDITION] * sum(model.n_others for model in self.models)
        self.notes = [f"The patterns are {origin}, from {counted(len(self.folders), 'folder')}."]
        self.notes += dict.fromkeys(note for model in self.models for note in model.notes)

    def _check_one_subject(self) -> None:
        if len(subjects := subjects_in(self.folders)) > 1:
            raise InputError(
                f"Several folders are further runs, but these are of subjects {listing(subjects, most=3)}. "
                f'Name them with one quoted pattern, such as "sub-{SUBJECT}/model".'
            )
        # FEAT adds a + to the name of a folder that exists.
        plain = [name.replace("+.feat", ".feat").replace("+", "") for name in self.names]
        repeated = [name for name, own in zip(self.names, plain, strict=True) if plain.count(own) > 1]
        if repeated:
            raise InputError(f"{listing(repeated, most=2)} are analyses of the same run. Name one of each.")

    def _table(self) -> pd.DataFrame | None:
        tables = []
        n_runs = 0
        for name, model in zip(self.names, self.models, strict=True):
            if model.table is None:
                return None
            tables.append(model.table.assign(run=model.table["run"] + n_runs, folder=name))
            n_runs = tables[-1]["run"].max()
        return pd.concat(tables, ignore_index=True)

    def series(self, mask: Any) -> list[Series]:
        """The images of the estimates. GLMsingle's lie in the space of the mask."""
        paths = [path for model in self.models for path in model.files]
        if self.program == "GLMsingle":
            series = self._glmsingle(paths, mask)
        else:
            series, _ = opened(paths)
        sideless = {SIDE_IN_PATH.sub("", name) for name in self.names}
        if series[0].space.hemispheres and (len(sideless) < len(self.names) or len(series) < len(paths)):
            raise InputError(
                f"Several folders are further runs, but {listing(self.names, most=2)} hold the two "
                "hemispheres of the same runs. Name those of one hemisphere at a time."
            )
        return series

    def _glmsingle(self, paths: list[Path], mask: Any) -> list[Series]:
        masks = joined([Series(each) for each in files(mask)])
        series = [_placed(path, masks[0].space if masks else None) for path in paths]
        for each, model in zip(series, self.models, strict=True):
            if not each.space.same_as(series[0].space):
                raise InputError(
                    f"`{each.path}` has {each.space}, and the first folder {series[0].space}. Name only "
                    "folders of one space and hemisphere."
                )
            if model.table is not None and len(model.table) != each.n_volumes:
                raise InputError(
                    f"`{each.path}` has {each.n_volumes:,} trials, and its `DESIGNINFO` "
                    f"{len(model.table):,}. Copy both from the same analysis."
                )
        return series

    def correct(self, patterns: Floats, runs: Ints) -> None:
        """Undo the contrasts' weights, and mark what was not estimated as missing, in place."""
        if self.program == "FEAT":
            patterns /= np.concatenate([model.weights for model in self.models])[:, None]
        # These programs write zeros for a condition without trials, and outside a run's own mask.
        patterns[~np.nan_to_num(patterns).any(axis=1)] = np.nan
        for run in np.unique(runs):
            rows = np.flatnonzero(runs == run)
            outside = np.flatnonzero(~np.nan_to_num(patterns[rows]).any(axis=0))
            patterns[np.ix_(rows, outside)] = np.nan


def _placed(path: Path, space: Space | None) -> Series:
    """GLMsingle's betas in a space. A plain list of vertices or voxels needs none."""
    betas = models.glmsingle_betas(path)
    shape = [size for size in betas.shape[:-1] if size > 1]
    if space is None:
        if len(shape) > 1:
            raise InputError(
                f"GLMsingle does not record where its voxels lie. Give a {option('mask')} on the grid of the "
                f"scans, which is {' × '.join(map(str, betas.shape[:-1]))}."
            )
        space = Space((prod(shape),), None, nib.GiftiImage())  # type: ignore[no-untyped-call]
    if shape != [size for size in space.shape if size > 1]:
        raise InputError(
            f"The betas in `{path}` have the shape {betas.shape[:-1]}, but the mask has {space}. Give a "
            f"{option('mask')} of the shape of the data that GLMsingle was given."
        )
    values = betas.reshape(*space.shape, -1)
    return ArraySeries(values.T if space.affine is None else values, space, path)
