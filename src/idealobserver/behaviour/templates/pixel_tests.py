"""Which pixels of a weighted sum of noise stand out, corrected over pixels, clusters and scales."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.behaviour.templates.noise import Noise, blur_gains, to_cosines, to_pixels
from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.parallel import Jobs
from idealobserver.stats.resampling import replicate, share_reaching

CLUSTER_Z = 2.7


class PixelTest(NamedTuple):
    """Flat maps at the scale that has the highest peak. ``clusters`` count from 0, and are −1 elsewhere."""

    scale: float
    z: Floats
    p_corrected: Floats
    p_cluster: Floats
    clusters: Ints


def default_scales(shape: tuple[int, ...]) -> list[float]:
    """No blur, then 1, 2, 4 pixels and so on, up to a twelfth of the longest side, and to 8 at most."""
    return [0.0, *(scale for scale in (1.0, 2.0, 4.0, 8.0) if 12 * scale <= max(shape))]


class Smoother:
    """Blurs flat images at each scale. No axis is blurred by more than an eighth of its length."""

    def __init__(self, shape: tuple[int, ...], scales: Sequence[float]) -> None:
        self.shape, self.scales = shape, scales
        self._gains = [
            blur_gains(shape, np.minimum(scale, np.array(shape) / 8)).astype(np.float32) for scale in scales
        ]

    def each(self, images: Floats) -> Iterator[Floats]:
        """The images at one scale after another."""
        cosines = to_cosines(images, self.shape) if any(self.scales) else images
        for scale, gains in zip(self.scales, self._gains, strict=True):
            yield to_pixels(cosines * gains, self.shape) if scale else images


def pixel_test(
    noise: Noise,
    weights: Floats,
    variances: Floats,
    draw: Callable[[np.random.Generator, int], Floats],
    *,
    scales: Sequence[float],
    one_sided: bool,
    n_permutations: int,
    seed: int,
    jobs: Jobs,
) -> PixelTest:
    """Standardise Σ weightᵢ xᵢ at each scale, and set it beside the sums under the null weights of ``draw``.

    ``variances`` are those of the null weights. Every permutation is searched over all scales, as the true
    sum is: fixing the scale that suits the true responses would double the false positives.
    """
    smoother = Smoother(noise.shape, scales)
    squares = np.zeros((len(scales), noise.n_pixels))
    for bundle in noise.bundles(variances) if any(scales) else []:
        squares += [np.einsum("np,np->p", each, each) for each in smoother.each(bundle)]
    squares[np.equal(scales, 0)] = noise.squares(variances)
    measured = noise.varies & (squares > 0)
    inverses = np.where(measured, 1 / np.sqrt(np.where(measured, squares, 1)), 0).astype(np.float32)

    def standardised(images: Floats) -> Iterator[Floats]:
        return (each * inverse for each, inverse in zip(smoother.each(images), inverses, strict=True))

    def heights(z: Floats) -> Floats:
        return z if one_sided else np.abs(z)

    def largest(images: Floats) -> Floats:
        """For each image: its peak at each scale, then its heaviest cluster at each scale."""
        peaks, masses = np.zeros((2, len(scales), len(images)))
        for place, z in enumerate(standardised(images)):
            peaks[place] = (high := heights(z)).max(axis=1)
            cells, _, mass = _clusters(z, high, noise.shape)
            np.maximum.at(masses[place], cells // noise.n_pixels, mass)
        return np.vstack([peaks, masses]).T

    def work(rng: np.random.Generator, size: int) -> Floats:
        images = noise.sums(draw(rng, size))
        return np.vstack([largest(images[rows]) for rows in blocks(size, 2**18 // noise.n_pixels)])

    observed = noise.summed(weights)[None].astype(np.float32)
    every = largest(observed)
    place = int(every[0, : len(scales)].argmax())
    z = list(standardised(observed))[place]
    cells, labels, mass = _clusters(z, heights(z), noise.shape)
    clusters, p = np.full(noise.n_pixels, -1), np.full((2, noise.n_pixels), np.nan)
    clusters[cells] = labels
    if n_permutations:
        cells_each = max(noise.n_pixels, noise.n_trials)
        null = replicate(
            work,
            n_permutations,
            cells_each=cells_each,
            most=500,
            seed=seed,
            purpose="Permutations",
            jobs=jobs,
        )
        peaks, masses = np.hsplit(np.vstack([every, null]), 2)
        p[0], p[1] = share_reaching(peaks.max(axis=1), heights(z)[0] - 1e-4), 1
        # Masses differ in size between scales, so each is replaced by its rank among that scale's.
        ranks = np.column_stack([np.searchsorted(np.sort(each), each) for each in masses.T])
        own = np.searchsorted(np.sort(masses[:, place]), mass * (1 - 1e-5))
        p[1, cells] = share_reaching(ranks.max(axis=1), own)
    return PixelTest(scales[place], z[0].astype(float), p[0], p[1], clusters)


def _clusters(z: Floats, heights: Floats, shape: tuple[int, ...]) -> tuple[Ints, Ints, Floats]:
    """The high cells of a stack of flat maps, each one's cluster, and that cluster's summed height.

    Cells of one sign that share a side form a cluster. They are few, so only they are visited.
    """
    cells = np.flatnonzero(heights > CLUSTER_Z)
    if not len(cells):
        return cells, cells, np.zeros(0)
    signs, links = z.ravel()[cells] > 0, []
    for side, stride in zip(shape, np.prod(shape) // np.cumprod(shape), strict=True):
        beside = np.searchsorted(cells, cells + stride).clip(max=len(cells) - 1)
        joined = (
            (cells[beside] == cells + stride) & (cells // stride % side < side - 1) & (signs == signs[beside])
        )
        links.append([np.flatnonzero(joined), beside[joined]])
    first, second = np.hstack(links)
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(cells),) * 2)
    labels = sparse.csgraph.connected_components(graph, directed=False)[1]
    return cells, labels, np.bincount(labels, heights.ravel()[cells]).astype(float)[labels]
