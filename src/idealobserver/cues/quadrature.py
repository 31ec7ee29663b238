"""Information in one dimension of a Gaussian mixture, by quadrature."""

import numpy as np
from scipy.special import entr

from idealobserver.core.arrays import Floats

# Panels end at these multiples of each standard deviation. The tails beyond hold less than 1e-18.
_EDGES = np.arange(-9, 9.25, 0.25)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def panel_edges(centres: Floats, sds: Floats) -> Floats:
    """Points about each centre that lie a quarter of its standard deviation apart."""
    return np.unique(centres[:, None] + sds[:, None] * _EDGES)


def quadrature(edges: Floats) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights, on every panel between these edges."""
    half_widths = np.diff(edges)[:, None] / 2
    nodes = edges[:-1, None] + half_widths * (1 + _NODES)
    weights = half_widths * _WEIGHTS
    return nodes.ravel(), weights.ravel()


def log_normal(x: Floats, mean: Floats | float, sigma: Floats | float) -> Floats:
    """The log density of a Gaussian."""
    logs: Floats = -0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
    return logs


def joint_information(joint: Floats) -> float:
    """The mutual information, in nats, between the rows and the columns of a table of probabilities."""
    information = entr(joint.sum(axis=1)).sum() - entr(joint).sum() + entr(joint.sum(axis=0)).sum()
    return max(float(information), 0.0)  # rounding can leave it just below zero
