"""Distances beside rsatoolbox's, and orientations beside BrainIAK's inverted encoding model, in the same run.

Usage: python benchmarks/representation_speed.py [JOB ...]

All data are simulated, and everything uses one thread.
"""

import warnings
from functools import partial

import numpy as np
from link_calibration import tuned
from timing import report, timed

import idealobserver as ido
from idealobserver.fmri.estimating.posteriors import nested_folds, posteriors
from idealobserver.fmri.estimating.ridge import Ridge
from idealobserver.fmri.estimating.scales import Angle
from idealobserver.fmri.patterns import target_scales
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.selection import select


def distances():
    """With one over each voxel's total variance as the precision, which both can be given."""
    from rsatoolbox.data import Dataset, prec_from_measurements
    from rsatoolbox.rdm import calc_rdm

    for n_classes, n_voxels in ((8, 530), (92, 500)):
        rng = np.random.default_rng(0)
        runs, state = np.divmod(np.arange(12 * n_classes), n_classes)
        X = 0.2 * rng.normal(size=(n_classes, n_voxels))[state] + rng.normal(size=(len(state), n_voxels))
        X -= X.reshape(12, n_classes, -1).mean(axis=1)[runs]
        options = {"contrasts": "all", "shrinkage": 1, "shrink_to": "total", "permutations": 0}
        ours, result = timed(partial(ido.fmri.decode, ido.Trials(X, state=state, groups=runs), **options))
        data = Dataset(X, obs_descriptors={"state": state, "run": runs})
        precision = np.diag(1 / X.var(axis=0))
        peer, theirs = timed(partial(calc_rdm, data, "crossnobis", "state", precision, cv_descriptor="run"))
        gap = np.abs(result.tables["distances"]["distance"] - theirs.dissimilarities[0]).max()
        estimating, _ = timed(partial(prec_from_measurements, data, "state"))
        yield (
            f"{n_classes} classes: they differ by at most {gap:.1g}; the whole of decode takes "
            f"{1e3 * ours:.0f} ms, "
            f"and rsatoolbox {1e3 * peer:.0f} for the distances and {1e3 * estimating:.0f} for a precision"
        )


def inverted_encoding(trials):
    """Its mean error with one run left out, on patterns centred within runs. It refuses full centring."""
    from brainiak.reconstruct.iem import InvertedEncoding1D

    X = trials.features.copy()
    for run in np.unique(trials.groups):
        X[trials.groups == run] -= 0.95 * X[trials.groups == run].mean(axis=0)
    estimates = np.empty(len(X))
    for run in np.unique(trials.groups):
        tested = trials.groups == run
        model = InvertedEncoding1D()
        model.fit(X[~tested], np.floor(trials.state[~tested]))
        estimates[tested] = model.predict(X[tested])
    return np.abs((estimates - trials.state + 90) % 180 - 90).mean()


def estimates_alone(trials):
    """A call that does the peer's job and no more: no checks of the input, no tables and no summary."""
    selected = select(trials, Selection((), ()), seed=0, has_classes=False)
    patterns, layout = selected.patterns, selected.layout

    def work():
        ridge = Ridge(patterns, target_scales(patterns, "total", layout.block_of))
        return posteriors(ridge, Angle(trials.state, 180), trials.state, layout, nested_folds(layout, 0, 0))

    return work


def orientations():
    for n, n_voxels, signals in ((25, 300, (0, 0.08, 0.15, 0.3, 1)), (100, 2000, (0.1,))):
        for signal in signals:
            rows = []
            for seed in range(20 if n_voxels < 1000 else 3):
                trials = tuned(np.random.default_rng(seed), signal, n=n, n_voxels=n_voxels)
                decode = partial(ido.fmri.decode, trials, label_type="circular", period=180, permutations=0)
                ours, result = timed(decode, 2)
                with warnings.catch_warnings(action="ignore"):
                    peer, error = timed(partial(inverted_encoding, trials), 2)
                alone, _ = timed(estimates_alone(trials), 2)
                rows.append(
                    [ours, alone, peer, error, *result.tables["accuracy"].loc[0, ["mean_error", "coverage"]]]
                )
            ours, alone, peer, theirs, error, coverage = np.mean(rows, axis=0)
            yield (
                f"{8 * n} × {n_voxels}, signal {signal}: error {error:.1f}° against {theirs:.1f}°, coverage "
                f"{coverage:.1%}; {1e3 * ours:.1f} ms, {peer / ours:.1f}× the inverted encoding model, and "
                f"the "
                f"estimates alone {peer / alone:.1f}×"
            )


if __name__ == "__main__":
    report(distances, orientations)
