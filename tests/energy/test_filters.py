from pathlib import Path

import av
import moten
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.energy import GaborPyramid, gabor_features, local_velocity, opponent_energy, velocity
from idealobserver.io.media.video import lossless_video

VIDEO = 100 * np.random.default_rng(0).random((70, 36, 48))


def drifting(vx, vy, seed=0, shape=(32, 64, 64)):
    """A window on a larger picture of noise that moves at any velocity."""
    f, picture = np.fft.fftfreq(128), np.fft.fft2(np.random.default_rng(seed).normal(size=(128, 128)))
    phases = np.arange(shape[0])[:, None, None] * (f * vx + f[:, None] * vy)
    return np.fft.ifft2(picture * np.exp(-2j * np.pi * phases)).real[:, : shape[1], : shape[2]]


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
    video, pyramid = VIDEO[:length], GaborPyramid((36, 48), 24, spatial_frequencies=[0, 4])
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


@pytest.mark.parametrize(("direction", "vx", "vy"), [(0, 1, 0), (90, 0, -1), (225, -0.7, 0.7)])
def test_opponent_energy_has_the_sign_of_the_motion(direction, vx, vy):
    movies = np.array([drifting(vx, vy), drifting(-vx, -vy)])
    along, against = opponent_energy(movies, 24, direction_deg=direction)[:, 8:-8]
    assert (along > 0).all() and (against < 0).all()


def test_rendered_dots_become_a_table_for_credit():
    main(
        [
            "dots",
            "make",
            "--task",
            "direction",
            "--coherence",
            "0.8",
            "--displacement",
            "0.2",
            "--n-frames",
            "12",
            "--pixels-per-degree",
            "6",
            "--n-trials",
            "20",
            "--out",
            "dots",
        ]
    )
    flags = "--opponent 0 --spatial-frequencies 8 --temporal-frequencies 10 --n-taps 6 --frames-per-bin 4"
    main(["energy", "features", "dots", *flags.split(), "--out", "out"])
    table = pd.read_csv("out/opponent.csv")
    assert (
        (table.filter(like="opponent_").sum(axis=1) > 0) == table["state"]
    ).all() and "opponent_3" in table


def test_the_velocity_of_drifting_noise_is_found():
    truths = np.random.default_rng(0).uniform(-1.8, 1.8, (9, 2))
    errors = [
        np.hypot(*(velocity(drifting(*truth, seed))[:2] - truth))
        for seed, truth in enumerate([*truths, np.zeros(2)])
    ]
    assert np.median(errors) < 0.005 and max(errors) < 0.02


def test_local_windows_see_each_region_and_own_weights_choose_among_motions():
    movie = np.concatenate([drifting(1, 0.3), drifting(-0.5, -1, 1)], axis=2)
    table = local_velocity(movie, jobs=2)
    for rows, truth in ((table["column"] < 48, [1, 0.3]), (table["column"] > 80, [-0.5, -1])):
        np.testing.assert_allclose(table.loc[rows, ["vx", "vy"]].median(), truth, atol=0.03)
    coarse, fine = (
        ido.energy.FilteredNoise(ido.energy.planar(v, frequency=f), shape=(32, 64, 64)).signal_movies(1)[0]
        for v, f in (((1, 0), 0.07), ((-0.7, 0), 0.2))
    )
    assert (
        velocity(coarse + fine, pooling=lambda f, _: f < 0.11).x > 0.8
        and velocity(coarse + fine, pooling=lambda f, _: f > 0.15).x < -0.5
    )


@pytest.mark.parametrize(
    ("movie", "cause"),
    [
        (np.full((16, 32, 32), 7.1), "no motion"),
        (np.random.default_rng(0).normal(size=(16, 32, 32)), "no motion"),
        (drifting(1, 0)[:, :1].repeat(64, axis=1), "aperture"),
        (drifting(2.6, 0), "too fast"),
        (drifting(7, 0), ("no ", "too fast")),
        (drifting(1, 0) + drifting(-1, 0, 1), "no single"),
        (drifting(1, 0) + drifting(0, 1, 1), "no single"),
    ],
)
def test_a_velocity_that_is_not_determined_is_empty(movie, cause):
    found = velocity(movie)
    assert np.isnan(found.x) and found.status.startswith(cause)


def test_the_command_gives_degrees_a_second():
    np.save("movie.npy", drifting(1, -0.5))
    main(
        [
            "energy",
            "velocity",
            "movie.npy",
            "--window",
            "16",
            "32",
            "32",
            "--pixels-per-degree",
            "30",
            "--frame-rate",
            "60",
            "--pooling",
            *"111111",
            "--out",
            "out",
        ]
    )
    assert pd.read_csv("out/velocity.csv")[
        ["vx_deg_per_s", "vy_deg_per_s"]
    ].median().tolist() == pytest.approx([2, -1], abs=0.06)


@pytest.mark.parametrize("pooling", [[0, 0, 0, 1, 0, 0], [-0.3, 0, 0.3, 1, 0.3, -0.25], [1, 1, 2, 3, 2, 1]])
def test_pooling_weights_give_the_true_velocity_or_none(pooling):
    found = np.array([velocity(drifting(1, 0, seed), pooling=pooling)[:2] for seed in range(3)])
    assert not (np.hypot(found[:, 0] - 1, found[:, 1]) > 0.15).any()
    assert np.isfinite(found).all() or min(pooling) <= 0
    for noise in np.random.default_rng(0).normal(size=(5, 16, 32, 32)):
        assert velocity(noise, pooling=pooling).status.startswith("no motion")


@pytest.mark.parametrize("width", [98, 196, 33])
def test_bands_sum_to_the_energy_at_widths_whose_nyquist_frequency_is_rounded(width):
    movie = np.random.default_rng(0).normal(size=(8, 16, width))
    assert ido.energy.Partition.about((1, 0), movie.shape).energies(movie).sum() == pytest.approx(
        (movie**2).sum(), rel=1e-12
    )


def test_a_video_brings_its_own_frame_rate_and_a_damaged_one_is_refused():
    frames = (128 + 25 * drifting(1, 0)).astype(np.uint8)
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
        for place, grey in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(grey, format="gray")
            frame.pts = place + 5 * (place > 20)
            container.mux(stream.encode(frame))
    with pytest.raises(ido.InputError, match="evenly spaced"):
        gabor_features("gaps.mkv")
    with pytest.raises(ido.InputError, match="colour"):
        opponent_energy(np.zeros((20, 32, 32, 3)), 24)


def test_the_level_check_outlives_levels_without_errors():
    task = ido.energy.FilteredNoise(sum([ido.energy.component()]), [25, 50, 100, 200, 300])
    with pytest.warns(ido.IdealObserverWarning) as doubts:
        ido.credit(
            ido.simulate(task, ido.energy.EnergyDetector(), n_trials=3000), n_permutations=0, n_resamples=0
        )
    assert any("beyond what the features" in str(doubt.message) for doubt in doubts)


@pytest.mark.parametrize("interleave", [1, 3])
def test_the_default_opponent_table_of_dots_gives_a_kernel(interleave):
    dots = ido.dots.RandomDots(
        30,
        0.0,
        task="direction",
        size=4,
        displacement=0.25,
        n_frames=24,
        noise="walk",
        interleave=interleave,
        dot_size=0.25,
    )
    made = ido.dots.make(dots, n_trials=400, pixels_per_degree=8)
    made.save("dots")
    early = made.arrays["positions"][:, 0, :12, :, 0]
    choice = ((early[:, interleave:] - early[:, :-interleave] + 2) % 4 - 2).sum(axis=(1, 2)) > 0
    energy = ido.energy.feature_table("dots", opponent_deg=0).tables["opponent"].filter(like="opponent_")
    kernel = ido.credit(ido.Trials(energy, response=choice), lapse=0, n_permutations=0, n_resamples=0)
    found = (kernel.tables["weights"]["p_corrected"] < 0.01) & (kernel.tables["weights"]["weight"] > 0)
    assert found.tolist() == [True] * (3 // interleave) + [False] * (3 // interleave)
