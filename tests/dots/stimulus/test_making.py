import numpy as np
from PIL import Image

from idealobserver.cli.main import main
from idealobserver.dots import BayesObserver, read_dots


def test_made_files_agree_with_each_other_and_read_back():
    words = "dots make --n-dots 30 --coherence 0.1 0.6 --n-frames 6 --n-trials 4 --out out"
    main(words.split())
    trials = read_dots("out")
    frames = np.load("out/frames.npy")
    np.testing.assert_array_equal(trials.positions, trials.stimulus.sample(4).positions)
    for name in ("positions.csv", "positions.npy"):
        again = read_dots(f"out/{name}", stimulus=trials.stimulus)
        np.testing.assert_array_equal(again.positions.astype(np.float32), trials.positions)
        assert (BayesObserver().respond(again) == trials.state).all()
    x, y = trials.positions[2, 1, 3].T
    assert frames.shape == (4, 2, 6, 200, 200)
    assert frames[2, 1, 3][(100 - 20 * y).astype(int), (100 + 20 * x).astype(int)].min() > 190
    with Image.open("out/preview.gif") as preview:
        assert preview.n_frames == 14
