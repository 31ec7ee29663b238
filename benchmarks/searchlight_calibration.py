"""Family-wise false positives of every map of a searchlight, in per cent.

Usage: python benchmarks/searchlight_calibration.py [N_SIMULATIONS] [STUDY ...]

Scans are simulated on small grids, with noise that is smooth in space and autocorrelated in time.
"""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, signal
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist, squareform
from simulations import report

import idealobserver as ido

AFFINE = np.diag([3.0, 3, 3, 1])
SHAPE = (6, 5, 4)
N_RUNS = 8


def noise(rng, n_trials, memory, shape=SHAPE):
    """Of unit variance, and of shape (*shape, n_trials)."""
    smooth = ndimage.gaussian_filter(rng.normal(size=(*shape, n_trials + 20)), [0.7] * len(shape) + [0])
    slow = signal.lfilter([1], [1, -memory], smooth)[..., 20:]
    return slow / slow.std()


def offsets(rng, runs, shape=SHAPE):
    return 0.7 * noise(rng, runs.max() + 1, 0, shape)[..., runs]


def shuffled(rng, n_classes, n_runs=N_RUNS, repeats=1):
    """Of shape (n_runs, n_classes · repeats)."""
    return rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1)


def read(values, design, mask=None, **columns):
    mask = np.ones(values.shape[:3]) if mask is None else mask
    images = [nib.Nifti1Image(each.astype("f4"), AFFINE) for each in (100 + values, mask)]
    return ido.fmri.read_scans(images[0], labels=pd.DataFrame(columns), mask=images[1], design=design)


def blocks(rng, order, lengths=5):
    """A series with rest around its blocks. ``order`` has a row per run, and ``lengths`` are by class."""
    lengths = np.broadcast_to(lengths, order.max() + 1)
    rows = [
        (label, run)
        for run, codes in enumerate(order)
        for code in codes
        for label in ["rest"] * 2 + [f"c{code}"] * lengths[code]
    ]
    label, run = zip(*rows, strict=True)
    return read(noise(rng, len(rows), 0.6), "series", label=label, run=run)


def estimates(rng, order, patterns=None, mask=None):
    runs = np.repeat(np.arange(len(order)), order.shape[1])
    values = noise(rng, order.size, 0.2) + offsets(rng, runs)
    if patterns is not None:
        values += patterns[..., order.ravel()]
    return read(values, "estimates", mask, label=order.ravel(), run=runs)


def search(rng, scans, **options):
    options = {"radius": 4.3, "permutations": 199, "seed": int(rng.integers(2**31))} | options
    return ido.fmri.searchlight(scans, **options).arrays


def found(arrays, *kinds):
    return {kind: np.nanmin(arrays[kind]) <= 0.05 for kind in kinds or ["p_corrected"]}


def block_design(rng, *, n_classes, n_runs=N_RUNS, repeats=1, lengths=5, **options):
    return found(search(rng, blocks(rng, shuffled(rng, n_classes, n_runs, repeats), lengths), **options))


def trials(rng, *, n_classes, repeats):
    return found(search(rng, estimates(rng, shuffled(rng, n_classes, repeats=repeats))))


def alternating(rng):
    """One run whose order is not random at all."""
    return found(search(rng, blocks(rng, np.arange(20)[None] % 2)))


def one_label_a_run(rng):
    return found(search(rng, estimates(rng, np.repeat(shuffled(rng, 2, 1, 6).T, 4, axis=1))))


def missing_classes(rng):
    """Each run holds three of five classes."""
    while np.bincount((order := shuffled(rng, 5, 10)[:, :3]).ravel(), minlength=5).min() < 2:
        pass
    return found(search(rng, estimates(rng, order)))


def lending(rng):
    """Two classes do not differ, beside two that do."""
    patterns = rng.normal(size=(*SHAPE, 4)) * [0, 0, 1, 1]
    return found(search(rng, estimates(rng, shuffled(rng, 4, repeats=2), patterns), classes=[0, 1]))


def transfer(rng, *, n_classes, same_runs):
    """The training task has a signal, and the test task has none."""
    order = shuffled(rng, n_classes, 2 * N_RUNS, 2)
    task = np.repeat(np.arange(len(order)) % 2, order.shape[1])
    runs = np.arange(order.size) // (order.shape[1] * (1 + same_runs))
    values = noise(rng, order.size, 0.2) + offsets(rng, runs)
    values += rng.normal(size=(*SHAPE, n_classes))[..., order.ravel()] * (task == 0)
    scans = read(values, "estimates", label=order.ravel(), run=runs, part=task)
    return found(search(rng, scans, train={"part": 0}))


def within(rng, *, memory, n_runs=N_RUNS, shared=False, **options):
    """Voxels know only the stimulus, which the response follows. Both may drift, independently."""
    runs = np.arange(320) * n_runs // 320
    stimulus = rng.integers(2, size=320)
    response = 1.4 * (stimulus - 0.5) + noise(rng, 320, memory, ()) + rng.normal(0, 0.3, n_runs)[runs] > 0
    values = noise(rng, 320, memory * (not shared)) + offsets(rng, runs)
    values += rng.normal(size=(*SHAPE, 1)) * stimulus
    if shared:  # all the drift lies along one pattern
        values += rng.normal(size=(*SHAPE, 1)) * noise(rng, 320, memory, ())
    scans = read(values, "estimates", label=response * 1, run=runs, stimulus=stimulus, early=runs < 4)
    return found(search(rng, scans, within="stimulus", **options))


def surface(rng, *, n_subjects=1):
    """A folded sheet of 144 vertices."""
    flat = 2.0 * np.indices((12, 12)).reshape(2, -1).T + rng.normal(0, 0.2, (144, 2))
    points = np.column_stack([flat, 3 * np.sin(flat[:, 0] / 3)]).astype("f4")
    parts = {"pointset": points, "triangle": Delaunay(flat).simplices.astype("i4")}
    mesh = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(each, name) for name, each in parts.items()])

    def subject():
        order = shuffled(rng, 3)
        values = noise(rng, order.size, 0.2, (12, 12)).reshape(144, -1).astype("f4")
        image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(values)])
        labels = np.column_stack([order.ravel(), np.arange(order.size) // 3])
        return ido.fmri.read_scans(image, labels=labels, design="estimates")

    if n_subjects == 1:
        return found(search(rng, subject(), mesh=mesh, radius=5))
    group = {number: subject() for number in range(n_subjects)}
    return found(search(rng, group, mesh=mesh, radius=5, permutations=0), "p_corrected", "p_cluster")


def geometry(rng, n_classes):
    return pd.DataFrame(squareform(pdist(rng.normal(size=(n_classes, 3)), "sqeuclidean")))


def unrelated_region(rng, n_classes):
    patterns = np.zeros((*SHAPE, n_classes))
    patterns[:3] = rng.normal(size=(3, *SHAPE[1:], 3)) @ rng.normal(size=(3, n_classes))
    return patterns


def model(rng, *, n_classes):
    """Half of the grid tells the classes apart, in a way that has nothing to do with the model."""
    scans = estimates(rng, shuffled(rng, n_classes), unrelated_region(rng, n_classes))
    return found(search(rng, scans, model_rdm=geometry(rng, n_classes)), "model_p_corrected")


def choices(rng, *, n_classes=2, n_runs=N_RUNS, length=40, nuisance=1, mask=None):
    """Brain and choices both drift, follow a trend and carry the last stimulus, with no link."""
    order = shuffled(rng, n_classes, n_runs, length // n_classes)
    runs = np.repeat(np.arange(n_runs), order.shape[1])
    shown = np.eye(n_classes)[order]
    last = np.pad(shown, [(0, 0), (1, 0), (0, 0)])[:, :-1]
    trend = np.linspace(-1, 1, order.shape[1])[:, None] * np.eye(n_classes)[0]
    drive = (shown + nuisance * (0.5 * last + 0.7 * trend)).reshape(-1, n_classes)
    values = 0.4 * rng.normal(size=(*SHAPE, n_classes)) @ drive.T + noise(rng, len(runs), 0)
    values += nuisance * (noise(rng, len(runs), 0.9) + offsets(rng, runs))
    wander = signal.lfilter([0.44], [1, -0.9], rng.normal(size=drive.shape), axis=0)
    choice = (1.5 * drive + nuisance * wander + rng.normal(size=drive.shape)).argmax(axis=1)
    return read(values, "estimates", mask, label=order.ravel(), run=runs, choice=choice)


def behaviour(rng, **design):
    return found(
        search(rng, choices(rng, **design), response="choice", permutations=19), "behaviour_p_corrected"
    )


def masks(rng, n_subjects=8):
    """Each subject lacks up to two slices."""
    return [np.indices(SHAPE)[0] >= rng.integers(3) for _ in range(n_subjects)]


def group(rng, *, n_classes):
    subjects = {
        number: estimates(rng, shuffled(rng, n_classes, rng.integers(4, 9)), mask=mask)
        for number, mask in enumerate(masks(rng))
    }
    return found(search(rng, subjects, permutations=0, shrinkage=1), "p_corrected", "p_cluster")


def group_model(rng):
    """Every subject has an unrelated region, with a geometry of its own."""
    subjects = {
        number: estimates(rng, shuffled(rng, 6, 4), unrelated_region(rng, 6), mask)
        for number, mask in enumerate(masks(rng))
    }
    arrays = search(rng, subjects, model_rdm=geometry(rng, 6), permutations=0, shrinkage=1)
    return found(arrays, "model_p_corrected")


def group_behaviour(rng):
    subjects = {number: choices(rng, n_runs=3, mask=mask) for number, mask in enumerate(masks(rng))}
    return found(
        search(rng, subjects, response="choice", permutations=0, shrinkage=1), "behaviour_p_corrected"
    )


def group_patterns(rng):
    """The group maps of `decode`."""
    subjects = {
        number: estimates(rng, shuffled(rng, 2, 3, 2), mask=mask) for number, mask in enumerate(masks(rng))
    }
    return found(ido.fmri.decode(subjects, permutations=0, shrinkage=1).arrays, "group_p_corrected")


STUDIES = {
    "blocks-2": (block_design, {"n_classes": 2, "n_runs": 12}),
    "blocks-8": (block_design, {"n_classes": 8, "n_runs": 4}),
    "blocks-diagonal": (block_design, {"n_classes": 3, "shrinkage": 1}),
    "blocks-unequal": (block_design, {"n_classes": 4, "lengths": (1, 2, 6, 12)}),
    "blocks-unequal-2": (block_design, {"n_classes": 2, "repeats": 3, "lengths": (2, 10)}),
    "trials-2": (trials, {"n_classes": 2, "repeats": 10}),
    "trials-8": (trials, {"n_classes": 8, "repeats": 1}),
    "one-run": (block_design, {"n_classes": 2, "n_runs": 1, "repeats": 10}),
    "one-run-4": (block_design, {"n_classes": 4, "n_runs": 1, "repeats": 6}),
    "one-run-alternating": (alternating, {}),
    "one-label-a-run": (one_label_a_run, {}),
    "missing-classes": (missing_classes, {}),
    "lending": (lending, {}),
    "transfer-same-runs": (transfer, {"n_classes": 2, "same_runs": True}),
    "transfer-other-runs": (transfer, {"n_classes": 4, "same_runs": False}),
    "within": (within, {"memory": 0}),
    "within-drifting": (within, {"memory": 0.8}),
    "within-shared-drift": (within, {"memory": 0.8, "shared": True}),
    "within-one-run": (within, {"memory": 0.8, "n_runs": 1}),
    "within-transfer": (within, {"memory": 0.8, "train": {"early": True}}),
    "surface": (surface, {}),
    "model-5": (model, {"n_classes": 5}),
    "model-10": (model, {"n_classes": 10}),
    "behaviour": (behaviour, {"nuisance": 0}),
    "behaviour-drifting": (behaviour, {}),
    "behaviour-4-runs": (behaviour, {"n_runs": 4, "length": 80}),
    "behaviour-3-classes": (behaviour, {"n_classes": 3}),
    "group-2": (group, {"n_classes": 2}),
    "group-8": (group, {"n_classes": 8}),
    "group-surface": (surface, {"n_subjects": 4}),
    "group-model": (group_model, {}),
    "group-behaviour": (group_behaviour, {}),
    "group-patterns": (group_patterns, {}),
}

if __name__ == "__main__":
    report(STUDIES)
