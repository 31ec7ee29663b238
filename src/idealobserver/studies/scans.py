"""The scans that the studies decode: simulated ones, or Haxby's."""

from os import PathLike
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, signal

import idealobserver as ido
from idealobserver.core.errors import InputError
from idealobserver.core.seeds import generator

OBJECTS, NOISE = ["chair", "face", "house"], "scrambledpix"
_SHAPE, _BLOCK, _REST = (12, 12, 4), 7, 3
_EARLY = {"matching": 0.4, "passive": 0.1}


def simulated_scans(
    seed: int, tasks: tuple[str, ...] = ("matching",), *, n_blocks: int = 1, overlap: float = 0.0
) -> ido.Trials:
    """24 runs of ``n_blocks`` blocks of each kind, shared among the tasks, like the paper's own.

    Every object drives the same early voxels, more strongly under matching. Each has a weaker pattern of its
    own in the others, whatever the task. With ``overlap``, the chairs' holds that much of what tells houses
    from faces. The noise is smooth in space, and slow.
    """
    rng, labels = generator(seed, "simulated scans"), []
    for run, task in enumerate(tasks * (24 // len(tasks))):
        for label in rng.permutation([*OBJECTS, NOISE] * n_blocks).tolist():
            labels += [("rest", run, task)] * _REST + [(label, run, task)] * _BLOCK
    table = pd.DataFrame(labels, columns=["label", "run", "task"])
    fields = ndimage.gaussian_filter(rng.normal(size=(4 + len(table), *_SHAPE)), (0, 0.6, 0.6, 0.6))
    (early, *own), noise = np.split(fields / fields.std(), [4])
    own[0] = (1 - overlap / 2) * own[0] + overlap * (own[2] - own[1])
    is_early = np.indices(_SHAPE)[1] < 4
    volumes = 0.8 * signal.lfilter([1], [1, -0.6], noise, axis=0)
    for name, pattern in zip(OBJECTS, own, strict=True):
        shown = (table["label"] == name).to_numpy()
        volumes[shown] += 0.2 * pattern * ~is_early + np.multiply.outer(
            table["task"].map(_EARLY).to_numpy()[shown], 2 * early * is_early
        )
    image = nib.Nifti1Image(np.moveaxis(100 + volumes, 0, -1).astype(np.float32), np.diag([3.0, 3, 3, 1]))  # type: ignore[no-untyped-call]
    return ido.fmri.read_scans(
        image, labels=table, task="task" if len(tasks) > 1 else None, tr=3.0, design="series"
    )


def haxby_scans(folder: str | PathLike[str]) -> ido.Trials:
    """The first subject in a folder from nilearn's fetcher, or PyMVPA's single slice."""
    for bold in sorted(Path(folder).expanduser().rglob("bold.nii.gz")):
        for labels, mask in (("labels.txt", "mask4_vt.nii.gz"), ("attributes_literal.txt", "mask.nii.gz")):
            if bold.with_name(labels).is_file():
                return ido.fmri.read_scans(
                    bold, labels=bold.with_name(labels), mask=bold.with_name(mask), tr=2.5
                )
    raise InputError(
        f"`{folder}` holds no bold.nii.gz with labels.txt beside it. Name the folder that "
        "`nilearn.datasets.fetch_haxby` filled."
    )
