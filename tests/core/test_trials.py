import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core.grouping import usable

TABLE = pd.DataFrame(
    {"x": [1.0, 2.0, np.nan, 4.0, 5.0], "key": ["L", "R", "L", None, "R"], "who": list("aaaab")}
)


def test_trials_that_were_asked_away_are_not_lost():
    trials = ido.read_trials(TABLE, features="x", response="key", where={"who": "a"})
    assert list(trials.dropped.index) == [
        "excluded by --where who",
        "empty response",
        "empty or infinite feature",
    ]
    assert list(usable(trials).lost) == ["empty response", "empty or infinite feature"]


def test_trials_that_were_asked_away_by_a_feature_are_not_lost():
    trials = ido.read_trials(TABLE, features="x", response="key", where={"x": [1, 2]})
    assert len(trials.dropped) == 3
    assert trials.lost.empty


@pytest.mark.parametrize(("column", "advises_a_count"), [("x", True), ("feature_set", False)])
def test_only_missing_features_suggest_a_count(column, advises_a_count):
    table = pd.DataFrame({"x": np.sin(np.arange(200)), "key": np.arange(200) % 2, "feature_set": 1.0})
    table.loc[:49, column] = np.nan
    with pytest.warns(ido.IdealObserverWarning, match="50 of 200 trials were dropped") as caught:
        ido.information(table, features="x", response="key", by="feature_set", n_permutations=0)
    assert ("`count`" in str(caught[0].message)) == advises_a_count
