"""Which pixels of a weighted sum of noise stand out, corrected over pixels, clusters and scales."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.behaviour.templates.cosines import Blur, to_cosines
from idealobserver.behaviour.templates.noise import CELLS_IN_CACHE, Noise
from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.parallel import Jobs
from idealobserver.stats.resampling import replicate, share_reaching

# Pixels beyond this z form clusters.
CLUSTER_Z = 2.7
# The SDs, in pixels, of the blurs that are tried by default, while this many of them fit in the longest side.
_BLURS = (1.0, 2.0, 4.0, 8.0)
_BLURS_PER_LONGEST_SIDE = 12
# Along a short axis a blur is narrowed, until this many fit.
_BLURS_PER_SIDE = 8
# Every batch of permutations goes through all the stimuli once, so batches are large.
_PERMUTATIONS_AT_ONCE = 500
# Sums are in single precision. Peaks of z that are this close, and masses within this share, are ties, which
# count against significance.
_PEAK_TIE = 1e-4
_MASS_TIE = 1e-5


class Contrast(NamedTuple):
    """The weights of the sum Σ weightᵢ xᵢ over trials, and what they would be by chance.

    Attributes
    ----------
    weights, null_variances : array, shape (n_trials,)
    draw_null : function
        Given a generator and a size, it gives weights of shape (size, n_trials) under the null hypothesis.
    one_sided : bool
        Whether only a positive sum counts.
    """

    weights: Floats
    null_variances: Floats
    draw_null: Callable[[np.random.Generator, int], Floats]
    one_sided: bool


class PixelTest(NamedTuple):
    """Maps at the scale that has the highest peak. ``clusters`` count from 0, and are −1 elsewhere."""

    scale: float
    z: Floats
    p_corrected: Floats
    p_cluster: Floats
    clusters: Ints


def default_scales(shape: tuple[int, ...]) -> list[float]:
    """No blur, then 1, 2, 4 pixels and so on, up to a twelfth of the longest side, and to 8 at most."""
    return [0.0, *(blur for blur in _BLURS if _BLURS_PER_LONGEST_SIDE * blur <= max(shape))]


class Smoother:
    """Blurs flat images at each scale. No axis is blurred by more than an eighth of its length."""

    def __init__(self, shape: tuple[int, ...], scales: Sequence[float]) -> None:
        self.shape = shape
        self.scales = scales
        widest = np.array(shape) / _BLURS_PER_SIDE
        self._blurs = [Blur(shape, np.minimum(scale, widest)) for scale in scales]

    def each(self, images: Floats) -> Iterator[Floats]:
        """The images at one scale after another."""
        cosines = to_cosines(images, self.shape) if any(self.scales) else images
        for scale, blur in zip(self.scales, self._blurs, strict=True):
            if scale == 0:
                yield images
            else:
                yield blur.of_cosines(cosines)

    def squares(self, noise: Noise, weights: Floats) -> Floats:
        """The weighted sum of the squares of the blurred noise: shape (n_scales, n_pixels)."""
        squares = np.zeros((len(self.scales), noise.n_pixels))
        if any(self.scales):
            for images in noise.bundles(weights):
                squares += [np.einsum("np,np->p", each, each) for each in self.each(images)]
        squares[np.equal(self.scales, 0)] = noise.squares(weights)  # exact, without bundles
        return squares


class _ZMaps:
    """Turns weighted sums of the noise, of shape (n_images, n_pixels), into maps of z at each scale."""

    def __init__(self, noise: Noise, contrast: Contrast, scales: Sequence[float]) -> None:
        self.shape = noise.shape
        self.one_sided = contrast.one_sided
        self.smoother = Smoother(noise.shape, scales)
        variances = self.smoother.squares(noise, contrast.null_variances)
        measured = noise.varies & (variances > 0)
        self.inverse_sds = np.zeros(variances.shape, dtype=np.float32)
        self.inverse_sds[measured] = 1 / np.sqrt(variances[measured])

    def each(self, sums: Floats) -> Iterator[Floats]:
        """The maps at one scale after another."""
        for blurred, inverse_sd in zip(self.smoother.each(sums), self.inverse_sds, strict=True):
            yield blurred * inverse_sd

    def heights(self, z: Floats) -> Floats:
        """How far z goes in a direction that counts."""
        return z if self.one_sided else np.abs(z)

    def extremes(self, sums: Floats) -> Floats:
        """Each image's peak, and its heaviest cluster, at each scale: shape (n_images, 2, n_scales)."""
        n_images, n_pixels = sums.shape
        peaks, masses = np.zeros((2, len(self.inverse_sds), n_images))
        for index, z in enumerate(self.each(sums)):
            heights = self.heights(z)
            peaks[index] = heights.max(axis=1)
            cells, _, cell_masses = _clusters(z, heights, self.shape)
            np.maximum.at(masses[index], cells // n_pixels, cell_masses)
        return np.stack([peaks.T, masses.T], axis=1)


def pixel_test(
    noise: Noise,
    contrasts: Sequence[Contrast],
    *,
    scales: Sequence[float],
    n_permutations: int,
    seed: int,
    jobs: Jobs,
) -> PixelTest:
    """Standardise each contrast's sum at each scale, and set it beside the sums under the null.

    Every permutation is searched over all scales, as the true sum is: fixing the scale that suits the true
    responses would double the false positives. It is searched over all contrasts too, each of which gets
    a flat map.
    """
    z_maps = [_ZMaps(noise, contrast, scales) for contrast in contrasts]
    observed = [noise.summed(contrast.weights)[None].astype(np.float32) for contrast in contrasts]
    pairs = list(zip(z_maps, observed, strict=True))
    observed_extremes = np.max([maps.extremes(sums) for maps, sums in pairs], axis=0)
    observed_peaks, _ = observed_extremes[0]
    best = int(observed_peaks.argmax())
    z = np.vstack([list(maps.each(sums))[best] for maps, sums in pairs])
    heights = z_maps[0].heights(z)
    cells, labels, own_masses = _clusters(z, heights, noise.shape)
    clusters = np.full(z.shape, -1)
    clusters.flat[cells] = labels
    if not n_permutations:
        p_corrected, p_cluster = np.full((2, *z.shape), np.nan)
        return PixelTest(scales[best], z.astype(float), p_corrected, p_cluster, clusters)

    def null_extremes(rng: np.random.Generator, size: int) -> Floats:
        extremes = []
        for maps, contrast in zip(z_maps, contrasts, strict=True):
            sums = noise.sums(contrast.draw_null(deepcopy(rng), size))  # the same permutations for all
            batches = blocks(size, CELLS_IN_CACHE // noise.n_pixels)
            extremes.append(np.concatenate([maps.extremes(sums[rows]) for rows in batches]))
        largest: Floats = np.max(extremes, axis=0)
        return largest

    null = replicate(
        null_extremes,
        n_permutations,
        cells_each=max(noise.n_pixels, noise.n_trials),
        most=_PERMUTATIONS_AT_ONCE,
        seed=seed,
        purpose="Permutations",
        jobs=jobs,
    )
    # The true responses count as one more permutation, which keeps the test exact.
    every = np.concatenate([observed_extremes, null])
    peaks = every[:, 0]
    masses = every[:, 1]
    p_corrected = share_reaching(peaks.max(axis=1), heights - _PEAK_TIE)

    # Masses differ in size between scales, so each is replaced by its rank among that scale's.
    ranks = np.column_stack([np.searchsorted(np.sort(each), each) for each in masses.T])
    own_ranks = np.searchsorted(np.sort(masses[:, best]), own_masses * (1 - _MASS_TIE))
    p_cluster = np.ones(z.shape)
    p_cluster.flat[cells] = share_reaching(ranks.max(axis=1), own_ranks)
    return PixelTest(scales[best], z.astype(float), p_corrected, p_cluster, clusters)


def _clusters(z: Floats, heights: Floats, shape: tuple[int, ...]) -> tuple[Ints, Ints, Floats]:
    """The high cells of a stack of flat maps, each one's cluster, and that cluster's mass (summed height).

    Cells of one sign that share a side form a cluster. They are few, so only they are visited.
    """
    cells = np.flatnonzero(heights > CLUSTER_Z)
    if not len(cells):
        return cells, cells, np.zeros(0)
    positive = z.ravel()[cells] > 0
    strides = np.prod(shape) // np.cumprod(shape)
    links = []
    for side, stride in zip(shape, strides, strict=True):
        # The index in `cells` of each one's next neighbour along this axis, if that is among them.
        neighbours = np.searchsorted(cells, cells + stride).clip(max=len(cells) - 1)
        neighbour_is_high = cells[neighbours] == cells + stride
        at_edge = cells // stride % side == side - 1
        joined = neighbour_is_high & ~at_edge & (positive == positive[neighbours])
        links.append([np.flatnonzero(joined), neighbours[joined]])
    first, second = np.hstack(links)
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(cells), len(cells)))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    masses = np.bincount(labels, heights.ravel()[cells]).astype(float)
    return cells, labels, masses[labels]
