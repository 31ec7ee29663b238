"""A stated limit holds in every analysis, and before the work."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

ROW = np.arange(4002)
TABLE = pd.DataFrame(
    {"a": np.where(ROW % 3, ROW % 7, np.nan), "b": np.where(ROW % 3 == 1, np.nan, ROW % 5), "x": 1 + ROW % 4}
).assign(said=ROW % 2, pair=ROW // 2)
ANALYSES = [
    (ido.credit, {"features": "x", "response": "said"}),
    (ido.template, {"features": "x", "response": "said"}),
    (ido.threshold, {"level": "x", "correct": "said"}),
    (ido.cues.fuse, {"cues": ["a", "b"], "response": "said"}),
]


@pytest.mark.parametrize(("analysis", "reading"), ANALYSES)
def test_groups_and_controls(analysis, reading):
    for role in ("by", "participant"):
        with pytest.raises(ido.InputError, match="2,001 groups"):
            analysis(TABLE, **reading, **{role: "pair"})
    controls = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 501))).add_prefix("c")
    with pytest.raises(ido.InputError, match="501 weights"):
        analysis(controls.join(TABLE), **reading, control="c*")


def test_groups_that_come_from_no_table():
    subjects = dict.fromkeys(range(2001), pytest.fail)
    for analysis in (ido.fmri.decode, ido.fmri.searchlight):
        with pytest.raises(ido.InputError, match="2,001 groups"):
            analysis(subjects)
    with pytest.raises(ido.InputError, match="2,001 groups"):
        ido.dots.threshold(ido.dots.RandomDots(), n_dots=range(10, 2011))
