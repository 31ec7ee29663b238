import numpy as np
import pandas as pd
import pytest
from scipy import stats

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.dots import MatchCounter, RandomDots


def test_thresholds_match_the_reference_and_are_flat_in_the_number_of_dots(capsys):
    words = "--observer sdt bayes --n-dots 10 50 100 200 500 1000 5000 --positions 10000 --out out"
    main(["dots", "threshold", *words.split()])
    assert "Warning" not in capsys.readouterr().out
    for _, rows in pd.read_csv("out/thresholds.csv", index_col="n_dots").groupby("observer"):
        expected = [0.050501, 0.012502, 0.009625, 0.009996, 0.018855]
        assert rows["threshold"][[10, 50, 100, 500, 5000]].tolist() == pytest.approx(expected, abs=1e-6)
        assert rows["threshold"][[100, 200, 500, 1000]].tolist() == pytest.approx([0.01] * 4, rel=0.06)


@pytest.mark.parametrize(("task", "d_prime"), [("2afc", 0.9539), ("yes-no", 1.349)])
def test_the_printed_threshold_is_the_slides_formula(task, d_prime):
    with pytest.warns(ido.IdealObserverWarning, match="not ideal"):
        found = ido.dots.threshold(
            RandomDots(500, positions=10_000, task=task), MatchCounter(as_printed=True)
        )
    assert found.tables["thresholds"]["threshold"].item() == pytest.approx(d_prime / 9500**0.5, rel=1e-4)


def test_a_persons_thresholds_are_set_beside_the_ideals():
    rows = [
        (n, c, round(400 * stats.norm.cdf(0.6745 * c / 0.4)), 400)
        for n in (100, 500)
        for c in (0.1, 0.2, 0.4, 0.6, 0.9)
    ]
    pd.DataFrame(rows, columns=["n_dots", "c", "k", "n"]).to_csv("person.csv", index=False)
    words = "threshold person.csv --level c --correct k --n-trials n --by n_dots --out person"
    main(words.split())
    main(["dots", "threshold", "--n-dots", "100", "500", "--beside", "person", "--out", "out"])
    expected = np.square([0.009625, 0.009996]) / 0.16
    assert ido.load("out").tables["efficiency"]["efficiency"].tolist() == pytest.approx(expected, rel=0.1)
    assert "Against `bayes`, the recorded thresholds have an efficiency of 0.0" in ido.load("out").summary


def recorded(**conditions):
    """A person whose threshold is 0.4 in each condition."""
    levels = np.array([0.1, 0.2, 0.4, 0.6, 0.9])
    counts = pd.DataFrame({"c": levels, "k": np.round(400 * stats.norm.cdf(0.6745 * levels / 0.4)), "n": 400})
    table = counts.merge(pd.DataFrame(conditions), how="cross")
    return ido.threshold(table, level="c", correct="k", n_trials="n", by=list(conditions))


def test_a_sweep_is_a_column_and_efficiency_is_given_only_where_the_observer_is_ideal(capsys):
    recorded(n_frames=[2, 5]).save("person")
    words = "--observer sdt --n-dots 500 --signal different --sweep n-frames=5,2 --beside person --out out"
    main(["dots", "threshold", *words.split()])
    found = ido.load("out")
    thresholds = found.tables["thresholds"]
    # d′ grows as the root of the number of steps.
    assert thresholds["threshold"].tolist() == pytest.approx([0.01, 0.005], rel=0.01)
    assert thresholds["n_frames"].tolist() == [2, 5]
    assert thresholds["ideal"].tolist() == [True, False]
    compared = found.tables["efficiency"]
    assert compared["efficiency"].tolist() == pytest.approx([1 / 1600, np.nan], rel=0.1, nan_ok=True)
    assert compared["threshold_ratio"].tolist() == pytest.approx([40, 80], rel=0.05)
    assert "not ideal for some of these stimuli" in capsys.readouterr().out
    assert found.plot("thresholds").axes[0].get_xlabel() == "Number of frames"


@pytest.mark.parametrize(
    ("given", "sweep"),
    [
        ({"speed": 12, "duration": 0.1}, {"frame_rate": [30, 60]}),
        ({"density": 2}, {"size": [5, 10]}),
        ({}, {"interleave": [1, 3], "signal": ["same", "different"]}),
        ({}, {"positions": [400, None]}),
    ],
)
def test_each_row_of_a_sweep_is_the_stimulus_made_with_its_values(given, sweep):
    given = {"positions": 2500} | given
    found = ido.dots.threshold(RandomDots(**given), sweep=sweep)
    rows = found.tables["thresholds"].to_dict("records")
    assert len(rows) == 2 ** len(sweep)
    for row in rows:
        changes = {name: None if row[name] == "none" else row[name] for name in sweep}
        alone = ido.dots.threshold(RandomDots(**given | changes)).tables["thresholds"].iloc[0]
        assert (row["n_dots"], row["threshold"]) == (alone["n_dots"], alone["threshold"])
    assert ido.load(found.save("out")).plot("thresholds").axes[0].has_data()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--sweep frames=2,3", "n_frames"),
        ("--sweep coherence=0.1,0.2", "`--sweep`"),
        ("--sweep n_frames", "NAME=V1,V2"),
        ("--sweep size=big", "`big`"),
        ("--sweep n_frames=1,2", "With n_frames 1"),
        ("--sweep n_frames=2,3 --duration 1", "no effect"),
        ("--sweep density=1,2 --n-dots 5", "Leave out `--n-dots`"),
        ("--sweep task=2afc,report", "right answers"),
    ],
)
def test_a_wrong_sweep_is_named(words, cause, capsys):
    with pytest.raises(SystemExit):
        main(["dots", "threshold", *words.split(), "--out", "out"])
    assert cause in capsys.readouterr().err
