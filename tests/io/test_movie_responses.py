import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

MOVIES = np.random.default_rng(0).normal(size=(4, 16, 16, 16))
ANSWERS = pd.DataFrame({"shown": [98, 3, 0, 2], "rt": [9, 0.5, 0.7, None], "key": [*"LRLR"]})


@pytest.mark.parametrize(
    ("verb", "table"),
    [
        ("bands --velocity 1 0", "bands"),
        ("features --fps 16 --opponent 0 --spatial-frequencies 2", "opponent"),
    ],
)
def test_responses_are_derived_and_picked_before_they_are_joined(verb, table, capsys):
    np.save("m.npy", MOVIES)
    ANSWERS.to_csv("a.csv", index=False)
    name, *options = verb.split()
    command = ["energy", name, "m.npy", *options]
    main([*command, "--out", "all"])
    main(
        [*command, "--responses", "a.csv", "--derive", "trial=shown+1", "--where", "rt < 2", "--out", "some"]
    )
    assert "2 trials analysed, 2 dropped" in capsys.readouterr().out

    whole = pd.read_csv(f"all/{table}.csv")
    some = pd.read_csv(f"some/{table}.csv")
    pd.testing.assert_frame_equal(some[whole.columns], whole.iloc[[3, 0]].reset_index(drop=True))
    assert some["key"].tolist() == ["R", "L"]
    assert ido.load("some").tables["dropped"]["n_trials"].tolist() == [1, 1]


def test_where_needs_a_table():
    with pytest.raises(ido.InputError, match="act on a table of responses"):
        ido.energy.band_table(MOVIES, velocity=(1, 0), where="trial < 3")
