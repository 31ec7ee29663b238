"""Weight and pattern maps: of one subject, and of a group."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.layout import Contrast
from idealobserver.fmri.maps import Maps, in_common, mean_of_known
from idealobserver.fmri.patterns import on_voxels
from idealobserver.stats.block_permutations import sign_flip_p
from idealobserver.stats.design import TINY_SINGLE


def contrast_maps(decoder: Decoder, among: Floats, contrasts: Sequence[Contrast]) -> tuple[Floats, Floats]:
    """Weights and patterns of two-class contrasts, from all runs. Positive values favour the first class.

    A weight may only cancel noise. A pattern is each voxel's covariance with the standardised decision
    variable, and shows where the signal is. Both have shape (n_contrasts, n_voxels).
    """
    decoder = decoder.held(among)
    assert decoder.scales is not None
    classifiers = decoder.fit(among, contrasts)
    weights = -np.array([classifiers.axis(index) for index in range(len(contrasts))])
    loadings = np.zeros((len(contrasts), len(classifiers.points)))
    for index, contrast in enumerate(contrasts):
        rows, _ = decoder.layout.rows(contrast.blocks)
        scores = classifiers.points[rows] @ weights[index]
        spread = scores.std()
        if spread:
            loadings[index, rows] = (scores - scores.mean()) / (len(rows) * spread)
    voxel_weights = on_voxels(decoder.patterns, decoder.scales, classifiers.points, weights)
    return voxel_weights, decoder.patterns.sums(loadings)


def group_maps(subjects: Sequence[Maps], seed: int) -> Maps | None:
    """The mean of the subjects' patterns, each scaled to unit size, with p corrected over voxels and maps.

    It covers the voxels that half of the subjects have. None unless they have the same contrasts in the
    same space.
    """
    overlap = in_common(subjects)
    if overlap is None:
        return None
    patterns = overlap.stacked("patterns")  # (n_subjects, n_maps, n_voxels)
    sizes = np.sqrt(mean_of_known(patterns.T**2).T[..., None])
    patterns /= np.maximum(sizes, TINY_SINGLE)
    # A subject who lacks a voxel adds zero there, under every flip.
    _, p = sign_flip_p(np.nan_to_num(patterns).reshape(len(subjects), -1), two_sided=True, seed=seed)
    return overlap.maps(
        {
            "patterns": mean_of_known(patterns).astype(np.float32),
            "p_corrected": p.reshape(patterns.shape[1:]).astype(np.float32),
        }
    )
