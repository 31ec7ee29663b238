"""Searchlights' time and memory beside nilearn's in the same run, on simulated scans.

Usage: python benchmarks/searchlight_speed.py [JOB ...]

nilearn is timed on a sample of spheres, and scaled. Both start from cleaned scans, and use one thread.
"""

import tempfile
import warnings
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.decoding import SearchLight
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.naive_bayes import GaussianNB
from timing import COMMAND, report, run, timed

import idealobserver as ido

AFFINE = np.diag([3.0, 3, 3, 1])


def simulated(shape, n_classes=2, length=9):
    """Twelve runs with nine volumes of each class, in blocks of this length. The signal grows along x."""
    rng = np.random.default_rng(0)
    order = rng.permuted(np.tile(np.arange(n_classes * 9 // length) % n_classes, (12, 1)), axis=1)
    labels = pd.DataFrame({"label": np.repeat(order, length), "run": np.arange(12).repeat(9 * n_classes)})
    patterns = rng.normal(size=(*shape, n_classes)) * np.linspace(0, 0.5, shape[0])[:, None, None, None]
    data = 100 + rng.standard_normal((*shape, len(labels)), np.float32)
    data += patterns.astype(np.float32)[..., labels["label"]]
    return nib.Nifti1Image(data, AFFINE), labels


def nilearn_map(scans, radius, estimator):
    """Seconds a sphere, the sampled spheres' indices, and their accuracies. A slab keeps its set-up small."""
    shape, sample = scans.space.shape, np.zeros(scans.space.shape, dtype=np.uint8)
    sample[4:-4, 3:6, 3] = 1
    volumes = scans.features.T.reshape(*shape, -1, order="F")[:, :9, :7]
    masks = (
        nib.Nifti1Image(mask, AFFINE) for mask in (np.ones(volumes.shape[:3], np.uint8), sample[:, :9, :7])
    )
    peer = SearchLight(*masks, radius=radius, estimator=estimator, cv=LeaveOneGroupOut())
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = timed(
            lambda: peer.fit(nib.Nifti1Image(volumes, AFFINE), scans.state, groups=scans.groups), 2
        )
    cells = np.nonzero(sample)
    return seconds / sample.sum(), np.ravel_multi_index(cells, shape, order="F"), peer.scores_[cells]


def compare(scans, radius, cases):
    peers = {}
    for name, (estimator, options, repeats) in cases.items():
        kind = type(estimator).__name__
        peer, voxels, scores = peers[kind] = peers.get(kind) or nilearn_map(scans, radius, estimator)
        seconds, result = timed(partial(ido.fmri.searchlight, scans, radius=radius, **options), repeats)
        each, ours = seconds / len(scans.voxels), result.arrays["accuracy"][0, voxels]
        yield (
            f"{name}: {seconds:.2f} s, {1e6 * each:,.1f} µs a sphere, {peer / each:,.1f}× one map of "
            f"nilearn's {kind} ({1e3 * peer:.1f} ms a sphere); accuracy {ours.mean():.3f} against "
            f"{scores.mean():.3f}, r = {np.corrcoef(ours, scores)[0, 1]:.3f}"
        )


def scans_of(shape, **design):
    image, labels = simulated(shape, **design)
    return ido.fmri.read_scans(image, labels=labels)


ONE_MAP = {"one map": (LinearDiscriminantAnalysis(), {"permutations": 0}, 2)}
DIAGONAL = {"diagonal": (GaussianNB(), {"permutations": 0, "shrinkage": 1}, 5)}
PERMUTED = {"1,000 permutations": (LinearDiscriminantAnalysis(), {}, 1)}


def usual():
    yield from compare(scans_of((32, 32, 32)), 6, ONE_MAP | DIAGONAL | PERMUTED)


def estimates():
    yield from compare(scans_of((32, 32, 32), length=1), 6, ONE_MAP | PERMUTED)


def large_spheres():
    yield from compare(scans_of((20, 16, 16)), 9, ONE_MAP | DIAGONAL | PERMUTED)


def eight_classes():
    yield from compare(scans_of((16, 10, 10), n_classes=8), 6, ONE_MAP | DIAGONAL | PERMUTED)


def workers():
    scans = scans_of((32, 32, 32))
    (one, first), (two, second) = (
        timed(partial(ido.fmri.searchlight, scans, jobs=jobs), 1) for jobs in (1, 2)
    )
    yield f"{one:.1f} s and {two:.1f} s: {one / two:.2f}×; identical maps: {first.files == second.files}"


def growth():
    for shape in ((50, 20, 20), (50, 50, 80)):
        image, labels = simulated(shape)
        with tempfile.TemporaryDirectory() as scratch:
            image.to_filename(f"{scratch}/bold.nii")
            labels.to_csv(f"{scratch}/labels.csv", index=False)
            inputs = [f"{scratch}/bold.nii", "--labels", f"{scratch}/labels.csv", "--jobs", 2]
            seconds, peak = run(*COMMAND, "searchlight", *inputs, "--out", f"{scratch}/out")
        yield f"the whole command, two workers, {np.prod(shape):,} voxels: {seconds:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    report(usual, estimates, large_spheres, eight_classes, workers, growth)
