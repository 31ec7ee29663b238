"""Independent random streams from one seed."""

import zlib

import numpy as np

from idealobserver.core.errors import check_count


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The stream for one purpose and one piece of work, whichever worker runs it."""
    check_count("seed", seed)
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def child_seed(seed: int, purpose: str) -> int:
    """A plain integer seed, to hand to an ensemble or an observer."""
    return int(generator(seed, purpose).integers(2**32))
