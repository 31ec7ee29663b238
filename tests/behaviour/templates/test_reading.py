from pathlib import Path

import hdf5storage
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

import idealobserver as ido
from idealobserver.cli.main import main

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(256, size=(120, 6, 8), dtype=np.uint8)
SAID = IMAGES[:, 2, 5] + 40 * RNG.normal(size=120) > 128
EXPECTED = ido.template(ido.Trials(IMAGES, response=SAID), n_permutations=0).arrays["template"]


def command(flags, **columns):
    pd.DataFrame(columns or {"said": SAID}).to_csv("t.csv", index=False)
    main(["template", "t.csv", "--response", "said", "--permutations", "19", "--out", "out", *flags.split()])
    return np.load("out/template.npy")


def test_every_kind_of_store_gives_one_template():
    np.save("a.npy", IMAGES)
    np.save("flat.npy", IMAGES.reshape(120, -1))
    np.savez_compressed("a.npz", noise=IMAGES, said=SAID)
    savemat("a.mat", {"run": {"noise": np.moveaxis(IMAGES, 0, -1)}, "other": IMAGES[::-1]})
    hdf5storage.savemat("new.mat", {"noise": np.moveaxis(IMAGES, 0, -1), "said": SAID})
    savemat("flat.mat", {"noise": IMAGES.reshape(120, -1, order="F")})
    Path("pictures").mkdir()
    for place, image in enumerate(IMAGES):
        Image.fromarray(image).convert("RGB" if place % 2 else "L").save(f"pictures/n{place + 1}.png")
    for store in (
        "a.npy",
        "flat.npy --shape 6 8",
        "a.npz",
        "a.mat:run.noise",
        "new.mat",
        "flat.mat --shape 6 8",
        "pictures",
    ):
        np.testing.assert_allclose(command(f"--stimuli {store}"), EXPECTED, atol=1e-6)
    order = RNG.permutation(120)
    for store, names in (
        ("pictures", [f"C:\\x\\N{each + 1}.png" for each in order]),
        ("a.npy", order),
        ("pictures", order + 1),
        ("a.mat:run.noise", order + 1),
    ):
        np.testing.assert_allclose(
            command(f"--stimuli {store} --column shown", said=SAID[order], shown=names), EXPECTED, atol=1e-6
        )
    pixels = {f"p{place}": each for place, each in enumerate(IMAGES.reshape(120, -1).T)}
    np.testing.assert_allclose(command("--features p* --shape 6 8", said=SAID, **pixels), EXPECTED, atol=1e-6)


@pytest.mark.parametrize(
    "labels", [(0, 1), (-1, 1), (1, 2), ("R", "L"), (False, True), ("['right']", "['left']")]
)
def test_every_coding_of_responses_gives_one_image(labels):
    np.save("a.npy", IMAGES)
    np.testing.assert_allclose(
        command(f"--stimuli a.npy --positive {labels[1]}", said=np.array(labels)[SAID * 1]),
        EXPECTED,
        atol=1e-6,
    )


def test_two_intervals_and_correctness_and_dropped_rows():
    other, table = (
        RNG.normal(size=IMAGES.shape),
        pd.DataFrame({"said": SAID * 1.0, "state": np.arange(120) % 2}),
    )
    table["right"] = table["said"] == table["state"]
    table.loc[:9, "said"] = np.nan
    table["right"] = table["right"].where(table["said"].notna())
    paired = ido.read_stimuli(
        table, np.stack([other, IMAGES + other], axis=1), response="said", state="state"
    )
    apart = ido.read_stimuli(table, IMAGES + other, versus=other, response="said")
    scored = ido.read_stimuli(
        table, np.stack([other, IMAGES + other], axis=1), correct="right", state="state"
    )
    for trials in (paired, apart, scored):
        np.testing.assert_allclose(trials.evidence, IMAGES[10:].reshape(110, -1), atol=1e-9)
        assert (trials.response == SAID[10:]).all() and len(trials.dropped) == 10


def test_centres_of_bubbles_come_from_an_array_or_a_table():
    centres = RNG.uniform(0, 1, (400, 5, 2)) * [23, 15]
    centres[::2, 3:] = np.nan
    masks = ido.bubble_masks(centres, (16, 24), 2)
    y, x = np.indices((16, 24))
    np.testing.assert_allclose(
        masks[0],
        np.minimum(sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for a, b in centres[0, :3]), 1),
        atol=1e-6,
    )
    said = np.where(masks[:, 4, 18] + 0.2 * RNG.normal(size=400) > 0.1, "correct", "incorrect")
    np.save("centres.npy", centres)
    pd.DataFrame(centres.reshape(-1, 2), columns=["x", "y"]).assign(
        trial=np.arange(2000) // 5
    ).dropna().to_csv("centres.csv", index=False)
    found = [
        command(
            f"--stimuli centres.{kind} --method bubbles --shape 16 24 --bubble-sigma 2",
            said=said,
            trial=np.arange(400),
        )
        for kind in ("npy", "csv")
    ]
    np.testing.assert_allclose(*found, atol=1e-6)
    assert np.hypot(*np.subtract(np.unravel_index(found[0].argmax(), (16, 24)), (4, 18))) < 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--stimuli short.npy", "120 rows"),
        ("--stimuli two.npz", "two.npz:a"),
        ("--stimuli objects.npz", "not a whole archive"),
        ("--stimuli t.csv", "no folder"),
        ("--stimuli broken.mat", "not a whole MATLAB"),
        ("--stimuli two.npz:a --shape 8 6", "--shape"),
        ("--stimuli two.npz:a --ideal short.npy", "ideal template has shape"),
        ("--stimuli two.npz:a --n-intervals 2", "Two intervals"),
    ],
)
def test_bad_stimuli_get_one_message(flags, words, capsys):
    np.save("short.npy", IMAGES[:100])
    np.savez("two.npz", a=IMAGES, b=IMAGES)
    np.savez("objects.npz", a=IMAGES.astype(object))
    Path("broken.mat").write_bytes(b"MATLAB 5.0" * 30)
    with pytest.raises(SystemExit, match="2"):
        command(flags)
    assert words in capsys.readouterr().err
