"""Searchlights' time and memory beside nilearn's and rsatoolbox's in the same run, on simulated scans.

Usage: python benchmarks/searchlight_speed.py [JOB ...]

The peers are timed on a sample of spheres, and scaled. All start from cleaned scans and use one thread, whose
processor time is taken. `haxby` needs IDEALOBSERVER_DATA.
"""

import os
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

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


def processor_time(work, repeats):
    """The best of a few, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        answer = work()
        times.append(time.process_time() - start)
    return min(times), answer


def simulated(shape, n_classes=2, length=9, each=9):
    """Twelve runs with ``each`` volumes of a class, in blocks of this length. The signal grows along x."""
    rng = np.random.default_rng(0)
    order = rng.permuted(np.tile(np.arange(n_classes * each // length) % n_classes, (12, 1)), axis=1)
    labels = pd.DataFrame({"label": np.repeat(order, length), "run": np.arange(12).repeat(each * n_classes)})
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
        seconds, _ = processor_time(
            lambda: peer.fit(nib.Nifti1Image(volumes, AFFINE), scans.state, groups=scans.groups), 2
        )
    cells = np.nonzero(sample)
    return seconds / sample.sum(), np.ravel_multi_index(cells, shape, order="F"), peer.scores_[cells]


def compare(scans, radius, cases):
    peers = {}
    for name, (estimator, options, repeats) in cases.items():
        kind = type(estimator).__name__
        peer, voxels, scores = peers[kind] = peers.get(kind) or nilearn_map(scans, radius, estimator)
        seconds, result = processor_time(
            partial(ido.fmri.searchlight, scans, radius=radius, **options), repeats
        )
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
PERMUTED = {"1,000 permutations": (LinearDiscriminantAnalysis(), {}, 2)}


def usual():
    yield from compare(scans_of((32, 32, 32)), 6, ONE_MAP | DIAGONAL | PERMUTED)


def estimates():
    yield from compare(scans_of((32, 32, 32), length=1), 6, ONE_MAP | PERMUTED)


def large_spheres():
    yield from compare(scans_of((20, 16, 16)), 9, ONE_MAP | DIAGONAL | PERMUTED)


def eight_classes():
    yield from compare(scans_of((16, 10, 10), n_classes=8), 6, ONE_MAP | DIAGONAL | PERMUTED)


def eight_classes_of_trials():
    yield from compare(scans_of((16, 10, 10), n_classes=8, length=1, each=5), 6, ONE_MAP | PERMUTED)


def distances():
    """Eight classes with one estimate per run. With a diagonal precision, the two must agree."""
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import calc_rdm
    from rsatoolbox.util.searchlight import get_searchlight_RDMs, get_volume_searchlight

    shape = (20, 16, 16)
    scans = scans_of(shape, n_classes=8, length=1, each=1)
    # rsatoolbox numbers voxels with the last axis fastest, and its radius is in voxels and exclusive.
    values = scans.features.reshape(-1, *shape, order="F").reshape(len(scans), -1).astype(float)
    values -= pd.DataFrame(values).groupby(scans.groups).transform("mean").to_numpy()
    values /= values.std(axis=0)
    centres, members = get_volume_searchlight(np.ones(shape), radius=2.01, threshold=1)
    whole = [index for index, own in enumerate(members) if len(own) == 33][::10]  # it needs equal sizes
    centres, members = centres[whole], [members[index] for index in whole]
    peer, _ = processor_time(
        lambda: get_searchlight_RDMs(values, centres, members, scans.state, "crossnobis"), 2
    )
    peer /= len(centres)
    descriptors = {"label": scans.state, "run": scans.groups}
    theirs = [
        calc_rdm(
            Dataset(values[:, own], obs_descriptors=descriptors), "crossnobis", "label", cv_descriptor="run"
        )
        for own in members
    ]
    theirs = np.array([each.dissimilarities.mean() for each in theirs])
    voxels = np.ravel_multi_index(np.unravel_index(centres, shape), shape, order="F")
    model = pd.DataFrame(np.abs(np.subtract.outer(*[np.arange(8)] * 2)))
    cases = {
        "diagonal precision": {"shrinkage": 1, "shrink_to": "total", "permutations": 0},
        "a precision for each sphere and fold": {"permutations": 0},
        "the same with a model and both tests": {"model_rdm": model},
    }
    for name, options in cases.items():
        seconds, result = processor_time(partial(ido.fmri.searchlight, scans, **options), 3)
        each = seconds / len(scans.voxels)
        ours = result.arrays["distance"][0, voxels]
        yield (
            f"{name}: {1e6 * each:,.0f} µs a sphere, {peer / each:.1f}× rsatoolbox's ({1e3 * peer:.2f} ms); "
            f"largest difference {np.abs(ours - theirs).max():.1e}, r = {np.corrcoef(ours, theirs)[0, 1]:.3f}"
        )


def haxby():
    folder = Path(os.environ["IDEALOBSERVER_DATA"], "haxby2001")
    scans = ido.fmri.read_scans(
        folder / "bold.nii.gz", labels=folder / "attributes_literal.txt", mask=folder / "mask.nii.gz"
    )
    for classes in ([], ["face", "house"]):
        seconds, result = processor_time(partial(ido.fmri.searchlight, scans, radius=8, classes=classes), 2)
        row = result.tables["maps"].iloc[0]
        yield f"{row['contrast']}: {row['n_significant']:.0f} of {row['n_spheres']} in {seconds:.2f} s"


def group():
    """Twenty subjects with one estimate per class and run, who are read one at a time."""
    subject = partial(scans_of, (50, 50, 80), length=1, each=1)
    subjects = dict.fromkeys(range(20), subject)
    tracemalloc.start()
    seconds, _ = processor_time(partial(ido.fmri.searchlight, subjects, shrinkage=1, permutations=0), 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield f"20 subjects of 200,000 voxels, diagonal: {seconds:.0f} s, {peak / 1e9:.2f} GB"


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
    report(
        usual,
        estimates,
        large_spheres,
        eight_classes,
        eight_classes_of_trials,
        distances,
        haxby,
        group,
        workers,
        growth,
    )
