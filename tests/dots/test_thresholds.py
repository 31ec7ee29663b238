import numpy as np
import pandas as pd
import pytest
from scipy import stats

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.dots import MatchCounter, RandomDots


def test_thresholds_match_the_reference_and_are_flat_in_the_number_of_dots(capsys):
    sizes = ["10", "50", "100", "200", "500", "1000", "5000"]
    main(
        [
            "dots",
            "threshold",
            "--observer",
            "sdt",
            "bayes",
            "--n-dots",
            *sizes,
            "--positions",
            "10000",
            "--out",
            "out",
        ]
    )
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
    main(
        [
            "threshold",
            "person.csv",
            "--level",
            "c",
            "--correct",
            "k",
            "--n-trials",
            "n",
            "--by",
            "n_dots",
            "--out",
            "person",
        ]
    )
    main(["dots", "threshold", "--n-dots", "100", "500", "--beside", "person", "--out", "out"])
    expected = np.square([0.009625, 0.009996]) / 0.16
    assert ido.load("out").tables["efficiency"]["efficiency"].tolist() == pytest.approx(expected, rel=0.1)
    assert "Against `bayes`, the recorded thresholds have an efficiency of 0.0" in ido.load("out").summary
