"""Information in one dimension of a Gaussian mixture, by quadrature."""

import numpy as np
from scipy.special import xlogy

from idealobserver.core.arrays import Floats

# Panels end at these multiples of each spread. The tails beyond hold less than 1e-18.
_EDGES = np.arange(-9, 9.25, 0.25)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def panel_edges(centres: Floats, spreads: Floats) -> Floats:
    """Points that lie close together, by its own spread, around each centre."""
    return np.unique(centres[:, None] + spreads[:, None] * _EDGES)


def quadrature(edges: Floats) -> tuple[Floats, Floats]:
    """Gauss and Legendre's nodes and weights, on every panel between these edges."""
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + _NODES)).ravel(), (halves * _WEIGHTS).ravel()


def log_normal(x: Floats, mean: Floats | float, sigma: Floats | float) -> Floats:
    """The log density of a Gaussian."""
    logs: Floats = -0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
    return logs


def joint_information(joint: Floats) -> float:
    """The mutual information, in nats, between the rows and the columns of a table of probabilities."""
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    return max(
        float(xlogy(joint, joint).sum() - xlogy(rows, rows).sum() - xlogy(columns, columns).sum()), 0.0
    )
