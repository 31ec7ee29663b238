"""Motion energy from positions, beside rendering and convolving in the same run. All dots are simulated.

Usage: python benchmarks/dots_energy_speed.py [JOB ...]
"""

import tempfile
from math import factorial

import numpy as np
from scipy import fft
from timing import COMMAND, report, run, timed

import idealobserver as ido

RATE, PIXEL, N_PIXELS = 75, 0.025, 200


def rendered(movie, size=(240, 240)):
    """Dots of one pixel, convolved by FFT in a picture of this size, and by a matrix in time."""
    frames = np.zeros((len(movie), *size), np.float32)
    cells = np.rint(movie / PIXEL).astype(int) + N_PIXELS // 2
    np.add.at(frames, (np.arange(len(movie))[:, None], cells[..., 1], cells[..., 0]), 1)
    y, x = np.meshgrid(*(fft.fftfreq(n, 1 / n) * PIXEL for n in size), indexing="ij")
    spatial = (1 - 1j * x / 0.35) ** -4 * np.exp(-(y**2) / (2 * 0.05**2))
    filtered = fft.ifft2(fft.fft2(frames) * fft.fft2(spatial.astype(np.complex64))).reshape(len(movie), -1)
    u = 60 * np.subtract.outer(np.arange(len(movie) + 22), np.arange(len(movie))) / RATE
    u = np.where((u >= 0) & (u <= 18), u, 0)
    fast, slow = (
        (u**n * np.exp(-u) * (1 / factorial(n) - u**2 / factorial(n + 2))).astype(np.float32)
        @ filtered.view(np.float32)
        for n in (3, 5)
    )
    crossed = np.einsum("tp,tp->t", fast[:, 1::2], slow[:, ::2]) - np.einsum(
        "tp,tp->t", fast[:, ::2], slow[:, 1::2]
    )
    return -4 * crossed * PIXEL**2


def against_rendering():
    for n_dots in (4, 100):
        dots = ido.dots.RandomDots(
            n_dots, 0.25, task="direction", size=5, frame_rate=RATE, speed=5, duration=1, interleave=3
        )
        movies = np.rint(dots.sample(200).positions[:, 0] / PIXEL) * PIXEL
        ours, energy = timed(lambda movies=movies: ido.dots.motion_energy(movies, RATE))
        alone, _ = timed(lambda movies=movies: ido.dots.motion_energy(movies[0], RATE), 20)
        peer, _ = timed(lambda movies=movies: rendered(movies[0]))
        expected = rendered(movies[0], (256, 640))  # so wide that nothing wraps round
        yield (
            f"{n_dots} dots, 1 s: {1e3 * ours / len(movies):.2f} ms a trial, "
            f"{peer * len(movies) / ours:,.0f}× rendering "
            f"({1e3 * peer:.0f} ms), and {peer / alone:,.0f}× for a single trial; they differ by "
            f"{np.abs(energy[0] - expected).max() / np.abs(expected).max():.1g} of the peak"
        )


def growth():
    for n_trials, n_dots in ((10_000, 4), (100_000, 4), (20_000, 40)):
        with tempfile.TemporaryDirectory() as scratch:
            positions = 5 * np.random.default_rng(0).random((n_trials, RATE, n_dots, 2), np.float32)
            np.save(f"{scratch}/dots.npy", positions)
            display = ["--frame-rate", RATE, "--speed", 5]
            seconds, peak = run(
                *COMMAND, "dots", "energy", f"{scratch}/dots.npy", *display, "--out", f"{scratch}/out"
            )
        size = f"{n_trials:,} trials of {n_dots} dots ({positions.nbytes / 1e9:.2f} GB)"
        yield f"the whole command, {size}: {seconds:.1f} s, {peak:.2f} GB"


def opponent_signs():
    """`energy features --opponent` with its default filters, on movies whose stimulus it does not know."""
    for rate, sets, speed in (
        (75, 3, 5),
        (60, 3, 4),
        (60, 3, 8),
        (60, 1, 5),
        (120, 3, 5),
        (120, 1, 10),
        (30, 1, 3),
    ):
        display = {
            "frame_rate": rate,
            "interleave": sets,
            "speed": speed,
            "density": 16.7 / rate,
            "duration": 0.5,
        }
        trials = ido.dots.RandomDots(
            coherence=0.512, task="direction", size=5, signal="different", **display
        ).sample(40)
        movies = ido.dots.render(trials.positions[:, 0], size=5, pixels_per_degree=20)
        right = np.mean((ido.energy.opponent_energy(movies, rate).sum(axis=1) > 0) == trials.state)
        yield f"{rate} Hz, {sets} sets, {speed}°/s: {right:.0%} right"


if __name__ == "__main__":
    report(against_rendering, growth, opponent_signs)
