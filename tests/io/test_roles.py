"""What all readers of trials share."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.io.tables import cells

TABLE = pd.DataFrame(
    {
        "trial": [1, 2, 3, 4, 5],
        "x": [0.5, 1.5, 2.5, 3.5, "rest"],
        "Key": ["L", "R", "NA", "R", "L"],
        "who": ["ann", "ann", "ann", "bob", "pilot"],
    }
)
POSITIONS = pd.DataFrame({"trial": np.repeat([1, 2, 3, 4, 5], 2), "frame": [1, 2] * 5, "x": 0.0, "y": 0.0})
READERS = {
    "trials": lambda table, **where: ido.read_trials(table, features="x", response="key", **where),
    "levels": lambda table, **where: ido.read_levels(table, level="x", response="key", **where),
    "stimuli": lambda table, **where: ido.read_stimuli(table, np.ones((5, 3)), response="key", **where),
    "cues": lambda table, **where: ido.cues.read_cues(table, cues="x", response="key", **where),
    "patterns": lambda table, **where: ido.fmri.read_patterns(
        table, features="x", label="key", run="who", **where
    ),
    "dots": lambda table, **where: ido.dots.read_dots(POSITIONS, table=table, response="key", **where),
}


@pytest.mark.parametrize("name", READERS)
def test_every_reader_counts_notes_and_records_alike(name, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False, sep=";")
    trials = READERS[name](tmp_path / "t.csv", where={"WHO": ["ann", "bob"]})
    assert len(trials) + len(trials.dropped) == len(TABLE)
    assert trials.dropped.loc[["excluded by --where who"], "trial"].tolist() == [5]
    assert trials.notes[0] == "`t.csv` is separated by semicolons."
    assert trials.source["where"] == {"who": ["ann", "bob"]}
    assert "Key" in trials.source.values()


def test_a_column_is_encoded_once(monkeypatch):
    lengths = []

    def encode(values, original=cells.encode):
        lengths.append(len(values))
        return original(values)

    monkeypatch.setattr(cells, "encode", encode)
    table = pd.DataFrame({"x": np.arange(100.0), "key": ["L", "R"] * 50, "side": ["w", "e", "NA", "e"] * 25})
    trials = ido.read_trials(
        table,
        features="x",
        response="key",
        state="side",
        state_map={"w": "L", "e": "R"},
        where={"key": ["L", "R"], "side": ["w", "e", "NA"]},
    )
    assert lengths.count(len(table)) == 2
    assert trials.state.tolist() == ["L", "R", "R"] * 25
