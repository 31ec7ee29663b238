import numpy as np
import pytest
from scipy.special import logsumexp


def plain_em(x, y, sigma, stiffness, temperature, outlier_cost, *, schedule=(), iterations=20_000):
    """Dense EM, straight from the equations. Gives v, β, the matches with outliers first, and each F."""
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=-1) / (2 * sigma**2))
    steps = y - x[:, None]
    beta = np.zeros_like(x)
    energies = []
    change = np.inf
    for iteration in range(iterations + 1):
        now = schedule[iteration] if iteration < len(schedule) else temperature
        v = kernel @ beta
        costs = np.column_stack([np.full(len(x), outlier_cost), ((steps - v[:, None]) ** 2).sum(axis=-1)])
        log_z = logsumexp(-costs / now, axis=1)
        matches = np.exp(-costs / now - log_z[:, None])
        energies.append(stiffness * np.sum(beta * v) - now * log_z.sum())
        if iteration == iterations or (change < 1e-9 * temperature**0.5 and iteration > len(schedule)):
            return v, beta, matches, np.array(energies)
        system = matches[:, 1:].sum(axis=1)[:, None] * kernel + stiffness * np.eye(len(x))
        beta = np.linalg.solve(system, np.einsum("ia,iak->ik", matches[:, 1:], steps))
        change = np.abs(kernel @ beta - v).max()
    raise AssertionError


@pytest.fixture(scope="session")
def dense_em():
    return plain_em
