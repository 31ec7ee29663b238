from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.energy import gabor_features, opponent_energy
from idealobserver.io.media.video import lossless_video


def run(command):
    main(command.split())


def rolling(vx, vy):
    """Noise that moves by whole pixels."""
    picture = np.random.default_rng(0).normal(size=(64, 64))
    return np.array([np.roll(picture, (vy * frame, vx * frame), axis=(0, 1)) for frame in range(32)])


def test_the_command_gives_degrees_a_second():
    np.save("movie.npy", rolling(1, -1))
    run(
        "energy velocity movie.npy --window 16 32 32 --pixels-per-degree 30 --frame-rate 60 "
        "--pooling 1 1 1 1 1 1 --out out"
    )
    assert pd.read_csv("out/velocity.csv")[
        ["vx_deg_per_s", "vy_deg_per_s"]
    ].median().tolist() == pytest.approx([2, -2], abs=0.06)


def test_a_video_brings_its_own_frame_rate_and_a_damaged_one_is_refused():
    frames = (128 + 25 * rolling(1, 0)).astype(np.uint8)
    for rate in (24, 60):
        Path(f"v{rate}.mkv").write_bytes(lossless_video(frames, rate))
    main(["energy", "velocity", "v24.mkv", "--pixels-per-degree", "24", "--out", "out"])
    assert pd.read_csv("out/velocity.csv")["vx_deg_per_s"].item() == pytest.approx(1, abs=0.02)
    assert ido.energy.velocity_table(["v60.mkv", "v24.mkv"]).tables["velocity"]["file"].tolist() == [
        "v24.mkv",
        "v60.mkv",
    ]
    with pytest.raises(ido.InputError, match="one rate"):
        ido.energy.feature_table(["v24.mkv", "v60.mkv"])
    Path("cut.mkv").write_bytes(Path("v24.mkv").read_bytes()[:80_000])
    with pytest.raises(ido.InputError, match="cut short"):
        gabor_features("cut.mkv")
    with av.open("gaps.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=30)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 64, 64, "gray"
        for index, grey in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(grey, format="gray")
            frame.pts = index + 5 * (index > 20)
            container.mux(stream.encode(frame))
    with pytest.raises(ido.InputError, match="evenly spaced"):
        gabor_features("gaps.mkv")
    with pytest.raises(ido.InputError, match="colour"):
        opponent_energy(np.zeros((20, 32, 32, 3)), 24)


def test_movies_without_a_velocity_are_counted_by_their_reason():
    blank = np.zeros((32, 64, 64))
    with pytest.warns(ido.IdealObserverWarning, match="in 2 movies: no motion"):
        some = ido.energy.velocity_table(np.array([blank, rolling(1, 0), blank]))
    assert some.summary.startswith("The median velocity of 1 movie was")
    assert some.tables["velocity"]["status"].str.startswith("no motion: ").tolist() == [True, False, True]
    with pytest.warns(ido.IdealObserverWarning, match="in 1 movie: no motion"):
        assert ido.energy.velocity_table(blank).summary == "No velocity could be measured (no motion)."
