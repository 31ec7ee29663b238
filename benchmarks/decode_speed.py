"""Decoding's time and memory beside its peers in the same run, on one thread, with the answers compared.

Usage: python benchmarks/decode_speed.py [JOB ...]

The job `haxby` needs IDEALOBSERVER_DATA. All other data are simulated. Slow peers are timed on a few
resamples or permutations, and scaled.
"""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from mlxtend.evaluate import bootstrap_point632_score
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score, permutation_test_score
from sklearn.pipeline import make_pipeline
from timing import COMMAND, report, run, timed

import idealobserver as ido

MODELS = {"plain PCA": {"model": "pca", "robust": False}, "robust PCA": {"model": "pca"}, "default": {}}


def paper_sized():
    """336 volumes of 12,000 voxels: 12 runs of four blocks, with 30 strong sources of noise."""
    rng, (runs, y) = np.random.default_rng(0), np.divmod(np.arange(336) // 7, 4)
    sources = rng.normal(size=(336, 30)) + np.outer(y % 2, np.full(30, 0.45))
    X = sources @ rng.normal(size=(30, 12_000)) / 4 + rng.normal(size=(336, 12_000))
    X -= X.reshape(12, 28, -1).mean(axis=1)[runs]
    return ido.Trials(X, state=y % 2, groups=runs, table={"block": np.arange(336) // 7})


def pipeline(solver="auto"):
    return make_pipeline(PCA(40, svd_solver=solver, random_state=0), LinearDiscriminantAnalysis())


def against(peer, name, trials, **options):
    times = {}
    for model, settings in MODELS.items():
        times[model], result = timed(partial(ido.fmri.decode, trials, block="block", **settings, **options))
        ratio = (
            f"{peer / times[model]:,.0f}× {name}, {times[model] / times['plain PCA']:.1f}× plain PCA's cost"
        )
        yield (
            f"{model}: {times[model]:.2f} s, {ratio}; accuracy "
            f"{result.tables['accuracy']['accuracy'].item():.4f}"
        )


def bootstrap():
    trials = paper_sized()
    seconds, _ = timed(
        lambda: bootstrap_point632_score(pipeline(), trials.features, trials.state, 20, ".632+"), 1
    )
    yield from against(10 * seconds, "mlxtend", trials, evaluate="632plus", n_resamples=200, permutations=0)
    exact = ido.bootstrap_632plus(pipeline("full"), trials.features, trials.state, groups=trials.groups)
    yield f"scikit-learn's exact pipeline on the same resamples: accuracy {exact.accuracy:.4f}"


def permutations():
    trials = paper_sized()
    splits = list(LeaveOneGroupOut().split(trials.state, groups=trials.groups))
    test = partial(permutation_test_score, X=trials.features, y=trials.state, cv=splits)
    seconds, _ = timed(lambda: test(pipeline(), n_permutations=4), 1)
    yield from against(seconds * 1001 / 5, "permutation_test_score", trials, permutations=1000)
    yield f"scikit-learn's exact pipeline: accuracy {test(pipeline('full'), n_permutations=1)[0]:.4f}"


def haxby():
    if "IDEALOBSERVER_DATA" not in os.environ:
        yield "skipped: IDEALOBSERVER_DATA is not set"
        return
    from nilearn.decoding import Decoder

    image, labels, mask = (
        Path(os.environ["IDEALOBSERVER_DATA"], "haxby2001", name)
        for name in ("bold.nii.gz", "attributes_literal.txt", "mask.nii.gz")
    )
    scans = ido.fmri.read_scans(image, labels=labels, mask=mask)
    ours, result = timed(lambda: ido.fmri.decode(scans))
    table = result.tables["accuracy"]
    yield (
        f"37 contrasts, 1,000 permutations: {ours:.2f} s; pairs {table['accuracy'][:28].mean():.4f}, all "
        f"{table['accuracy'].iloc[-1]:.4f}"
    )

    def nilearn_pair(name):
        rows = np.isin(scans.state, name.split(" vs "))
        volumes = nib.Nifti1Image(scans.features[rows].T[:, None, None], np.eye(4))
        everywhere = nib.Nifti1Image(np.ones((530, 1, 1), dtype=np.uint8), np.eye(4))
        decoder = Decoder(
            mask=everywhere, cv=LeaveOneGroupOut(), scoring="accuracy", screening_percentile=100
        )
        return np.mean(
            next(iter(decoder.fit(volumes, scans.state[rows], groups=scans.groups[rows]).cv_scores_.values()))
        )

    with warnings.catch_warnings(action="ignore"):
        peer, pairs = timed(lambda: [nilearn_pair(name) for name in table["contrast"][:28]], 1)
    yield f"nilearn's Decoder, 28 pairs, no permutations: {peer:.1f} s; pairs {np.mean(pairs):.4f}"
    with tempfile.TemporaryDirectory() as scratch:
        seconds, peak = run(*COMMAND, "decode", image, "--labels", labels, "--mask", mask, "--out", scratch)
    yield f"the whole command: {seconds:.1f} s, {peak:.2f} GB"


def estimates(n_runs, n_classes, n_voxels, repeats=1):
    """Classes in random order within runs, with a signal that leaves the accuracy well below 100%."""
    rng = np.random.default_rng(0)
    y = rng.permuted(np.tile(np.arange(n_classes * repeats) % n_classes, (n_runs, 1)), axis=1).ravel()
    X = 3.5 / np.sqrt(n_voxels) * rng.normal(size=(n_classes, n_voxels))[y] + rng.normal(
        size=(len(y), n_voxels)
    )
    return ido.Trials(X, state=y, groups=np.arange(len(y)) // (n_classes * repeats))


def best_row(result):
    return result.tables["accuracy"]["accuracy"].iloc[-1]


def region():
    trials = estimates(12, 8, 577)
    (ours, result), (total, plain) = (
        timed(partial(ido.fmri.decode, trials, **options)) for options in ({}, {"shrink_to": "total"})
    )
    yield (
        f"96 × 577, 37 contrasts, 1,000 permutations: {ours:.2f} s, {ours / total:.2f}× the time of "
        f"shrinking to "
        f"the total; accuracy {best_row(result):.3f} and {best_row(plain):.3f}"
    )


def many_classes():
    trials = estimates(10, 92, 500)
    splits = list(LeaveOneGroupOut().split(trials.state, groups=trials.groups))
    peers = {
        "LDA": LinearDiscriminantAnalysis(),
        "shrinkage LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5),
    }
    times = {}
    for name, peer in peers.items():
        times[name], scores = timed(
            partial(cross_val_score, peer, trials.features, trials.state, cv=splits), 1
        )
        yield f"scikit-learn's {name}, once: {times[name]:.1f} s; accuracy {scores.mean():.3f}"
    for permutations in (0, 1000):
        ours, result = timed(partial(ido.fmri.decode, trials, permutations=permutations), 1)
        yield (
            f"920 × 500, 4,279 contrasts, {permutations:,} permutations: {ours:.1f} s, "
            f"{ours / min(times.values()):.1f}× the faster; accuracy {best_row(result):.3f}"
        )


def many_trials():
    for n_classes in (2, 6):
        small, large = (
            timed(partial(ido.fmri.decode, estimates(10, n_classes, 50, n_trials // (10 * n_classes))), 2)[0]
            for n_trials in (600, 6000)
        )
        yield f"{n_classes} classes: {small:.2f} s for 600 × 50, and {large / small:.1f}× that for 6,000 × 50"


def growth():
    """One image of ten runs, with four classes and no rest."""
    for n_volumes, depth in ((200, 8), (200, 80), (2000, 80)):
        rng, volume = np.random.default_rng(0), np.arange(n_volumes)
        data = rng.integers(900, 1100, (n_volumes, depth, 50, 50), dtype=np.int16).T
        with tempfile.TemporaryDirectory() as scratch:
            nib.Nifti1Image(data, np.eye(4)).to_filename(f"{scratch}/bold.nii")
            np.savetxt(
                f"{scratch}/labels.txt", np.column_stack([volume // 5 % 4, volume * 10 // n_volumes]), "%d"
            )
            inputs = [f"{scratch}/bold.nii", "--labels", f"{scratch}/labels.txt"]
            seconds, peak = run(*COMMAND, "decode", *inputs, "--out", f"{scratch}/out")
        yield f"the whole command, {n_volumes:,} × {2500 * depth:,}: {seconds:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    report(bootstrap, permutations, haxby, region, many_classes, many_trials, growth)
