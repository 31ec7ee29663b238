import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.behaviour.levels import with_level


def test_na_in_a_level_that_is_found_by_its_name_is_an_empty_cell():
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=400)
    contrast = rng.choice([0.5, 2.0], 400)
    table = pd.DataFrame({"x": (2 * state - 1) * contrast + rng.normal(size=400), "state": state})
    table["contrast"] = np.where(np.arange(400) % 20, contrast, np.nan)
    table["said"] = table["x"] > 0
    levels = []
    for gap in ("", "NA"):
        table.to_csv("t.csv", index=False, na_rep=gap)
        trials = with_level(ido.read_trials("t.csv", features="x", response="said", state="state"))
        assert len(trials.dropped) == 20
        levels.append(trials.level.tolist())
    assert levels[0] == levels[1]
