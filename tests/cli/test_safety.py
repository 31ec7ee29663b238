import csv
import errno
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
ODD = ["=1+1", r"$\oops$ <b>", "_under"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(0), 900
    x, level, kind = rng.normal(size=(size, 3)), rng.choice([0.1, 0.2, 0.4, 0.8], size), np.arange(size) % 3
    state = x[:, 0] + x[:, 1] + rng.normal(size=size) > 0
    cues = {
        "seen": np.where(kind == 1, np.nan, x[:, 0]),
        "felt": np.where(kind == 0, np.nan, x[:, 0] + rng.choice([-0.5, 0.5], size)),
    }
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(
        **cues,
        level=level,
        state=state,
        said=x[:, 0] + 0.7 * rng.normal(size=size) > 0,
        correct=rng.random(size) < 1 - 0.5 * np.exp(-((level / 0.3) ** 2)),
        who=np.arange(size) // 300,
        run=np.arange(size) // 50 % 6,
    )


@pytest.mark.parametrize(
    "command",
    [
        "credit --features a b c --response said --state state --by who --permutations 19 --resamples "
        "0 --axes 1",
        "template --features a b c --response said --by who --permutations 19",
        "threshold --level level --correct correct --by who",
        "threshold --level level --correct correct --by state who",
        "fuse --cues seen felt --response said --by who",
        "decode --features a b c --label who --run run --permutations 0",
        "check",
    ],
)
def test_labels_stay_text_everywhere(table, command):
    names = {"a": "@a$_$", "seen": "_$^$", "level": "-$^$x"}
    table.assign(who=np.array(ODD)[table["who"]]).rename(columns=names).to_csv("t.csv", index=False)
    verb, *flags = (names.get(word, word) for word in command.split())
    main([verb, "t.csv", *" ".join(flags).replace("--level ", "--level=").split(), "--out", "out"])
    assert "<b>" not in Path("out/report.html").read_text("utf-8")
    for file in Path("out").glob("*.csv"):
        cells = [cell for row in csv.reader(file.read_text("utf-8").splitlines()) for cell in row]
        assert not [cell for cell in cells if cell[:1] in ("=", "@") or cell.startswith("-$")]
    result = ido.load("out")
    assert any("=1+1" in str(cell) for each in result.tables.values() for cell in each.to_numpy().ravel())
    for file in Path("out").glob("*.svg"):
        text = " ".join(ElementTree.parse(file).getroot().itertext())
        assert ("=1+1" in text) == ("_under" in text) == (ODD[1] in text), file
        ido.plot(result, file.stem).savefig("figure.png", dpi=20)


def test_an_input_or_an_edited_file_in_the_folder_is_never_lost(table, capsys):
    ido.Result("example", "", {"trials": table}).save("out")
    before = contents("out")
    with pytest.raises(SystemExit):
        main(["threshold", "out/trials.csv", "--level", "level", "--correct", "correct", "--out", "out"])
    assert "is an input" in capsys.readouterr().err
    with pytest.raises(ido.InputError, match="would delete"):
        ido.threshold(ido.read_levels("out/trials.csv", level="level", correct="correct")).save("out")
    assert contents("out") == before
    for name, words in (("report.html", "no earlier result wrote"), ("trials.csv", "changed after")):
        Path("out", name).write_text("my own work")
        with pytest.raises(ido.InputError, match=words):
            ido.Result("example", "", {}).save("out")
        Path("out", name).unlink()


def test_a_full_disk_leaves_the_earlier_result_and_no_new_folder(table, monkeypatch):
    result = ido.Result("example", "", {"first": table, "second": table})
    before, write = contents(result.save("out")), Path.write_bytes

    def fills_up(path, content):
        write(path, content[:10])
        if "second" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    for folder in ("out", "new"):
        with pytest.raises(ido.InputError, match="No space"):
            result.save(folder)
    assert contents("out") == before and not Path("new").exists()


def conclusions(table, names, positive):
    """The numbers that each verb concludes from, by feature, in units that a feature's scale cancels from."""
    table.to_csv("t.csv", index=False)
    trials = ido.read_trials(
        "t.csv", features=["a", "b", "c"], response="said", state="state", positive=positive
    )
    credit = ido.credit(trials, n_permutations=0, n_resamples=0).tables
    weights, z = (
        credit["weights"].set_index("feature").loc[names],
        ido.template(trials, n_permutations=0).arrays["z"],
    )
    curve = ido.threshold(ido.read_levels("t.csv", level="level", correct="correct")).tables["thresholds"]
    fused = ido.cues.fuse(
        ido.cues.read_cues("t.csv", cues=["seen", "felt"], response="said", positive=positive)
    ).tables["fusion"]
    decoded = ido.fmri.decode(
        ido.fmri.read_patterns("t.csv", features=names, label="state", run="run"),
        permutations=0,
        shrinkage=0.5,
        shrink_to="total",
    )
    exact = [
        *weights["weight"] / weights["se"],
        *z[[trials.names.index(name) for name in names]],
        *curve[["threshold", "low", "high"]].iloc[0],
        *fused["observed_weight"],
        *fused["sigma"],
        *credit["information"].query("target == 'state'").set_index("feature").loc[names, "information_nats"],
    ]
    # Folds and resamples are drawn by place, so these move a little with the order of the rows.
    return exact, [*credit["efficiency"]["efficiency"], *decoded.tables["accuracy"]["accuracy"]]


@settings(max_examples=6)
@given(
    st.integers(0, 99),
    st.sampled_from([1e-4, 3.0, 1e5]),
    st.sampled_from([("z", "a"), (2, 1), ("Left", "Right")]),
)
def test_direction_of_time_scale_and_names_change_no_conclusion(table, seed, scale, labels):
    changed = table.assign(
        b=table["b"] * scale, **{name: np.array(labels)[table[name] * 1] for name in ("said", "state")}
    )
    changed = changed[::-1].sample(frac=1, axis=1, random_state=seed)
    expected, found = (
        conclusions(table, ["a", "b", "c"], True),
        conclusions(changed, ["a", "b", "c"], labels[1]),
    )
    np.testing.assert_allclose(found[0], expected[0], rtol=2e-3, atol=1e-5)
    np.testing.assert_allclose(found[1], expected[1], atol=0.04)
