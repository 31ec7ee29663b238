from pathlib import Path

import moten
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.energy import GaborPyramid, gabor_features
from idealobserver.io.media.video import lossless_video

VIDEO = 100 * np.random.default_rng(0).random((70, 36, 48))


@pytest.mark.parametrize(
    ("fps", "ours", "theirs"),
    [
        (24, {}, {}),
        (29, {}, {}),
        (
            60,
            {
                "spatial_frequencies": [3, 6],
                "temporal_frequencies": [5, 0],
                "directions": [180, 240, 0],
                "edges": True,
                "n_taps": 7,
                "spacing": 2,
            },
            {
                "spatial_frequencies": [3, 6],
                "temporal_frequencies": [5, 0],
                "spatial_directions": [0, 60, 180],
                "include_edges": True,
                "filter_temporal_width": 7,
                "filter_spacing": 2,
            },
        ),
    ],
)
def test_features_equal_pymotens_in_its_order(fps, ours, theirs):
    pyramid = moten.get_default_pyramid(VIDEO.shape[1:], fps, **theirs)
    expected = pyramid.project_stimulus_batched(VIDEO, dtype="float64")
    np.testing.assert_allclose(gabor_features(VIDEO, fps, **ours), expected, atol=1e-5)
    single = gabor_features(VIDEO.astype(np.float32), fps, **ours)
    assert single.dtype == np.float32
    np.testing.assert_allclose(np.exp(single), np.exp(expected), atol=1e-5 * np.exp(expected).max())
    names = {
        "x": "centerh",
        "y": "centerv",
        "direction_deg": "direction",
        "temporal_frequency": "temporal_freq",
    }
    labels = pd.DataFrame(pyramid.filters).eval("direction = (direction + 180) % 360")[list(names.values())]
    np.testing.assert_allclose(GaborPyramid(VIDEO.shape[1:], fps, **ours).filters[list(names)], labels)


@pytest.mark.parametrize(("direction", "across", "down"), [(0, 8, 0), (90, 0, -8), (225, -5.7, 5.7)])
def test_a_grating_excites_the_filter_of_its_own_direction(direction, across, down):
    t, y, x = np.ogrid[:48, :64, :64]
    pyramid = GaborPyramid((64, 64), 24)
    best = pyramid.features(np.sin(2 * np.pi * ((across * x + down * y) / 63 - 4 * t / 24)))[24].argmax()
    assert pyramid.filters.loc[
        best, ["direction_deg", "spatial_frequency", "temporal_frequency"]
    ].tolist() == [direction, 8, 4]


@given(st.lists(st.integers(1, 69), max_size=6), st.integers(1, 70))
def test_chunked_equals_whole(cuts, length):
    video = VIDEO[:length]
    pyramid = GaborPyramid((36, 48), 24, spatial_frequencies=[0, 4])
    parts = (part for part in np.split(video, sorted(cuts)) if len(part))
    np.testing.assert_allclose(pyramid.features(parts), pyramid.features(video), atol=1e-9)


def test_files_give_their_arrays_features_at_their_own_rate():
    frames = np.tile(VIDEO, (3, 1, 1)).astype(np.uint8)
    np.save("frames.npy", frames)
    Path("frames.mkv").write_bytes(lossless_video(frames, 29.97))
    expected = gabor_features(frames, 29.97)
    np.testing.assert_array_equal(gabor_features("frames.npy", 29.97), expected)
    main(["energy", "features", "frames.mkv", "--out", "out"])
    np.testing.assert_allclose(np.load("out/features.npy"), expected, atol=1e-3)
    with pytest.raises(ido.InputError, match="fps"):
        gabor_features("frames.npy")
    with pytest.raises(ido.InputError, match="as a video"):
        gabor_features("out/filters.csv")
