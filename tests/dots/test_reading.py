import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.dots import BayesObserver, RandomDots, read_dots


def test_recorded_rows_may_be_shuffled_ragged_and_in_pixels():
    rows = pd.DataFrame(
        {"Trial": [7, 7, 7, 9, 9], "Frame": [10, 11, 10, 12, 13], "x_pix": [20, 40, 60, 80, 100], "y_pix": 0}
    )
    answers = pd.DataFrame({"trial": [9, 7, 9, None], "key": ["L", "R", "R", "L"]})
    trials = read_dots(rows.iloc[[4, 0, 1, 3, 2]], pixels_per_degree=20, table=answers, response="key")
    np.testing.assert_array_equal(
        trials.positions[:2, 0, :, :, 0], [[[4, np.nan], [5, np.nan]], [[1, 3], [2, np.nan]]]
    )
    assert trials.response.tolist() == ["L", "R", "R"]
    assert len(trials.dropped) == 1
    with pytest.raises(ido.InputError, match="without a stimulus"):
        read_dots(rows, table=answers.assign(trial=8))
    with pytest.raises(ido.InputError, match="missing"):
        BayesObserver().respond(read_dots(rows, stimulus=RandomDots(2, task="yes-no")))
