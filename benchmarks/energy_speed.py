"""Speed and memory of motion energy. Name jobs on the command line to run only those."""

import sys
import tempfile

import moten
import MotionClouds
import numpy as np
from timing import COMMAND, report, run, timed

import idealobserver as ido


def against_pymoten():
    for shape in ((300, 96, 128), (600, 144, 256)):
        video = 100 * np.random.default_rng(0).random(shape)
        exact = moten.get_default_pyramid(shape[1:], 24).project_stimulus_batched(video, dtype="float64")
        for frames in (video, video.astype(np.float32)):
            theirs, _ = timed(
                lambda frames=frames: moten.get_default_pyramid(
                    frames.shape[1:], 24
                ).project_stimulus_batched(frames),
                1,
            )
            ours, found = timed(lambda frames=frames: ido.energy.gabor_features(frames, 24))
            gaps = (
                np.abs(found - exact).max(),
                np.abs(np.exp(found) - np.exp(exact)).max() / np.exp(exact).max(),
            )
            yield (
                f"{shape}, {frames.dtype}: {ours:.3f} s, {theirs / ours:.0f}x; log error {gaps[0]:.1g}, "
                f"amplitude error {gaps[1]:.1g}"
            )


def long_video():
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (1, 10):
            video = np.lib.format.open_memmap(
                f"{folder}/video.npy", "w+", np.uint8, (1440 * minutes, 144, 256)
            )
            video.reshape(minutes, -1)[:] = np.random.default_rng(0).integers(
                256, size=video.size // minutes, dtype=np.uint8
            )
            video.flush()
            code = f"import idealobserver as ido; ido.energy.gabor_features('{folder}/video.npy', 24)"
            for name, command in {
                "Python": [sys.executable, "-c", code],
                "command": [
                    *COMMAND,
                    "energy",
                    "features",
                    f"{folder}/video.npy",
                    "--fps",
                    24,
                    "--out",
                    f"{folder}/out",
                ],
            }.items():
                seconds, peak = run(*command)
                yield f"{minutes} min of 144 x 256, {name}: {seconds:.1f} s, {peak:.2f} GB with its output"


def against_motion_clouds():
    for side, n_movies in ((32, 200), (128, 6)):
        task = ido.energy.FilteredNoise(ido.energy.planar(), side**3, shape=(side,) * 3)
        half = np.zeros((side,) * 3)
        half[..., : side // 2 + 1] = task.power
        envelope = np.fft.fftshift(np.sqrt(np.maximum(half, np.roll(np.flip(half), 1, axis=(0, 1, 2)))))
        ours, movies = timed(lambda task=task, size=n_movies: task.signal_movies(size))
        theirs, clouds = timed(
            lambda envelope=envelope, size=n_movies: [
                MotionClouds.random_cloud(envelope) for _ in range(size)
            ]
        )
        shares = [
            (energies := task.partition.energies(each).mean(axis=0)) / energies.sum()
            for each in (movies, np.array(clouds))
        ]
        yield (
            f"{side}^3: {1000 * ours / n_movies:.2f} ms, {theirs / ours:.1f}x; band shares differ by "
            f"{np.abs(shares[0] - shares[1]).max():.3f}"
        )


def simulated_trials():
    for signal in (ido.energy.component, ido.energy.planar):
        task = ido.energy.FilteredNoise(signal())
        direct, through = (
            timed(lambda task=task: task.sample(50_000))[0] / 50_000,
            timed(lambda task=task: task.sample_movies(300))[0] / 300,
        )
        yield f"{signal.__name__}: {1e6 * direct:.1f} µs a trial, {through / direct:.0f}x"


def velocities():
    rng, f, errors, times = np.random.default_rng(0), np.fft.fftfreq(128), [], []
    for vx, vy in rng.uniform(-1.5, 1.5, (100, 2)):
        turns = np.exp(-2j * np.pi * np.arange(32)[:, None, None] * (f * vx + f[:, None] * vy))
        movie = np.fft.ifft2(np.fft.fft2(rng.normal(size=(128, 128))) * turns).real[:, :64, :64]
        seconds, found = timed(lambda movie=movie: ido.energy.velocity(movie), 1)
        errors.append(np.hypot(found.x - vx, found.y - vy))
        times.append(seconds)
    yield (
        f"32 x 64 x 64: {1000 * np.median(times):.0f} ms; error median {np.median(errors):.4f}, at most "
        f"{max(errors):.4f}"
    )
    for n_frames in (48, 480):
        seconds, table = timed(
            lambda size=n_frames: ido.energy.local_velocity(rng.normal(size=(size, 144, 256))), 1
        )
        yield (
            f"{len(table):,} windows of white noise: {seconds:.1f} s, {table['vx'].notna().sum()} given a "
            "velocity"
        )


if __name__ == "__main__":
    report(against_pymoten, long_video, against_motion_clouds, simulated_trials, velocities)
