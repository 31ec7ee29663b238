from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import idealobserver as ido
from idealobserver.cli.main import main

PICTURE = np.arange(48, dtype=np.uint8).reshape(6, 8)


def answered(shape, n_trials=800):
    """Simulated trials of eight people, who use the tenth pixel."""
    rng = np.random.default_rng(0)
    stimuli = rng.normal(size=(n_trials, *shape))
    said = stimuli.reshape(n_trials, -1)[:, 9] + rng.normal(size=n_trials) > 0
    return pd.DataFrame({"said": 1 * said, "who": np.arange(n_trials) % 8}), stimuli


def test_only_reliable_pixels_cover_the_picture():
    table, stimuli = answered((6, 8))
    table[["said"]].to_csv("trials.csv", index=False)
    np.save("noise.npy", stimuli)
    Image.fromarray(PICTURE).save("face.png")
    command = "template trials.csv --stimuli noise.npy --response said --underlay face.png --out out"
    main(command.split())
    result = ido.load("out")
    axes = Figure().add_subplot()
    result.plot(ax=axes)
    picture, template = sorted(axes.images, key=lambda image: image.get_zorder())
    reliable = np.minimum(result.arrays["p_corrected"], result.arrays["p_cluster"]) <= 0.05
    assert reliable[1, 1]
    assert (picture.get_array() == PICTURE).all()
    assert ((template.get_alpha() > 0) == reliable).all()
    assert Path("out/overlay.svg").exists()


def test_the_population_is_drawn_with_its_own_tests_on_every_frame():
    table, stimuli = answered((3, 6, 8))
    result = ido.template(
        table, stimuli=stimuli, response="said", participant="who", underlay=PICTURE, method="average", jobs=1
    )
    assert (result.arrays["underlay"] == PICTURE).all()
    opacity = result.plot().axes[0].images[0].get_alpha()
    assert np.count_nonzero(opacity) == (result.arrays["p_population"] <= 0.05).sum() > 0


def test_the_band_is_the_confidence_interval_over_participants():
    table, stimuli = answered((12,))
    result = ido.template(
        table, stimuli=stimuli, response="said", participant="who", method="average", jobs=1
    )
    x, y = result.plot().axes[0].collections[0].get_paths()[0].vertices.T
    expected = stats.ttest_1samp(result.arrays["each_template"][:, 9], 0).confidence_interval()
    assert (y[x == 9].min(), y[x == 9].max()) == pytest.approx(tuple(expected))


def test_bubbles_bring_their_picture_and_need_no_permutations():
    pictures = np.array([PICTURE, PICTURE[::-1]]) / 48
    observer = ido.TemplateObserver(pictures[1] - pictures[0])
    trials = ido.simulate(ido.Bubbles(pictures, n_bubbles=2, sigma=1), observer, n_trials=300)
    result = ido.template(trials, method="bubbles", n_permutations=0)
    template, picture = result.plot().axes[0].images
    assert np.asarray(picture.get_array()) == pytest.approx(pictures[0])
    assert template.get_alpha().argmax() == np.abs(result.arrays["template"]).argmax()


def test_a_picture_of_another_shape_is_refused():
    table, stimuli = answered((6, 8))
    with pytest.raises(ido.InputError, match=r"shape \(8, 6\), and a stimulus has \(6, 8\)"):
        ido.template(table, stimuli=stimuli, response="said", underlay=PICTURE.T)
