"""What the report of `threshold` shows."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.behaviour.thresholds import page


def test_a_small_difference_of_thresholds_keeps_its_digits():
    contrasts = np.array([1, 2, 3, 4, 5]) / 1000
    counts = pd.DataFrame(
        {
            "eye": ["left"] * 5 + ["right"] * 5,
            "contrast": [*contrasts, *(1.1 * contrasts)],
            "right": [21, 24, 30, 37, 40] * 2,
            "n": 40,
        }
    )
    result = ido.threshold(counts, level="contrast", correct="right", n_trials="n", by="eye")
    grids = {grid.title: grid for section in page.sections(result) for grid in section.grids}
    (row,) = grids["Differences"].rows
    shown = row[grids["Differences"].header.index("Difference")]
    assert float(shown) == pytest.approx(result.tables["differences"]["difference"].item(), rel=0.005)
