from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.io.media.video import Video


def run(command):
    main(command.split())


def test_made_movies_videos_and_tables_agree_and_feed_credit():
    run(
        "energy make --stimulus planar --energy 400 --size 16 --duration 16 --n-trials 150 --video --out made"
    )
    movies = np.load("made/movies.npy")
    made = pd.read_csv("made/bands.csv")
    np.testing.assert_array_equal(
        next(Video("made/trial_00002_1.mkv").chunks(99)),
        np.clip(np.rint(127.5 * (1 + 0.2 * movies[1, 1])), 0, 255),
    )
    lead = made["second_band_4"] - made["first_band_4"] + np.random.default_rng(0).normal(0, 150, 150)
    made[["trial"]].assign(choice=(lead > 0) * 1).iloc[::-1].to_csv("answers.csv", index=False)
    main(["energy", "bands", "made", "--responses", "answers.csv", "--out", "bands"])
    again = pd.read_csv("bands/bands.csv").iloc[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(again[made.columns], made, rtol=1e-5)
    run(
        "energy bands made/trial_00001_1.mkv made/trial_00001_0.mkv --n-intervals 2 "
        "--velocity 1 0 --out video"
    )
    assert pd.read_csv("video/bands.csv")["second_band_4"].item() / 25.5**2 == pytest.approx(
        made["second_band_4"][0], rel=0.01
    )
    run(
        "credit bands/bands.csv --features second_* --versus first_* --response choice "
        "--state state --resamples 0 --out out"
    )
    assert ido.load("out").tables["weights"]["weight"].idxmax() == 3
    assert Path("out/sphere.svg").exists()
