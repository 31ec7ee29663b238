"""The scans that the studies decode: simulated ones, or Haxby's."""

from os import PathLike
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, signal

import idealobserver as ido
from idealobserver.core.seeds import generator

# The labels are those of Haxby's scans, so that the same experiments run on both.
OBJECTS = ["chair", "face", "house"]
NOISE = "scrambledpix"

_N_RUNS = 24
_SHAPE = (12, 12, 4)  # voxels
_BLOCK_VOLUMES = 7
_REST_VOLUMES = 3  # before each block
_EARLY_ROWS = 4  # along the second axis: the voxels that every object drives alike
_SMOOTHING = 0.6  # the standard deviation of the blur in space, in voxels
_AUTOCORRELATION = 0.6  # of the noise in successive volumes
# Amplitudes of random fields of unit variance.
_NOISE_AMPLITUDE = 0.8
_OWN_AMPLITUDE = 0.2
_EARLY_AMPLITUDE = {"matching": 0.8, "passive": 0.2}

# The labels and the mask that lie beside the scans: from nilearn's fetcher, and in PyMVPA's single slice.
_HAXBY_FILES = [("labels.txt", "mask4_vt.nii.gz"), ("attributes_literal.txt", "mask.nii.gz")]
_HAXBY_TR = 2.5  # seconds


def simulated_scans(
    seed: int, tasks: tuple[str, ...] = ("matching",), *, n_blocks: int = 1, overlap: float = 0.0
) -> ido.Trials:
    """24 runs of ``n_blocks`` blocks of each kind, shared among the tasks, like the paper's own.

    Every object drives the same early voxels, more strongly under matching. Each has a weaker pattern of its
    own in the others, whatever the task. With ``overlap``, the chairs' holds that much of what tells houses
    from faces. The noise is smooth in space, and slow.
    """
    rng = generator(seed, "simulated scans")
    table = _design(rng, tasks, n_blocks)

    # One smooth field for the early voxels, one for each object, and then one for each volume's noise.
    n_patterns = 1 + len(OBJECTS)
    fields = rng.normal(size=(n_patterns + len(table), *_SHAPE))
    fields = ndimage.gaussian_filter(fields, (0, _SMOOTHING, _SMOOTHING, _SMOOTHING))
    fields /= fields.std()
    early, chair, face, house = fields[:n_patterns]
    chair = (1 - overlap / 2) * chair + overlap * (house - face)

    volumes = _NOISE_AMPLITUDE * signal.lfilter([1], [1, -_AUTOCORRELATION], fields[n_patterns:], axis=0)
    is_early = np.indices(_SHAPE)[1] < _EARLY_ROWS
    early_amplitude = table["task"].map(_EARLY_AMPLITUDE).to_numpy()
    for name, pattern in zip(OBJECTS, (chair, face, house), strict=True):
        shown = (table["label"] == name).to_numpy()
        own_response = _OWN_AMPLITUDE * pattern * ~is_early
        early_response = np.multiply.outer(early_amplitude[shown], early * is_early)
        volumes[shown] += own_response + early_response

    series = np.moveaxis(100 + volumes, 0, -1).astype(np.float32)  # (x, y, z, time), about a baseline
    image = nib.Nifti1Image(series, np.diag([3.0, 3, 3, 1]))  # type: ignore[no-untyped-call]
    task_column = "task" if len(tasks) > 1 else None
    return ido.fmri.read_scans(image, labels=table, task=task_column, tr=3.0, design="series")


def _design(rng: np.random.Generator, tasks: tuple[str, ...], n_blocks: int) -> pd.DataFrame:
    """Each volume's label, run and task. Runs take the tasks in turn, and blocks are in random order."""
    rows = []
    for run, task in enumerate(tasks * (_N_RUNS // len(tasks))):
        for label in rng.permutation([*OBJECTS, NOISE] * n_blocks).tolist():
            rows += [("rest", run, task)] * _REST_VOLUMES
            rows += [(label, run, task)] * _BLOCK_VOLUMES
    return pd.DataFrame(rows, columns=["label", "run", "task"])


def haxby_scans(folder: str | PathLike[str]) -> ido.Trials:
    """The first subject in a folder from nilearn's fetcher, or PyMVPA's single slice."""
    for bold in sorted(Path(folder).expanduser().rglob("bold.nii.gz")):
        for labels, mask in _HAXBY_FILES:
            if bold.with_name(labels).is_file():
                return ido.fmri.read_scans(
                    bold, labels=bold.with_name(labels), mask=bold.with_name(mask), tr=_HAXBY_TR
                )
    raise ido.InputError(
        f"`{folder}` holds no bold.nii.gz with labels.txt beside it. Name the folder that "
        "`nilearn.datasets.fetch_haxby` filled."
    )
