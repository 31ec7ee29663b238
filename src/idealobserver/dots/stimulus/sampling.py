"""Drawing trials of a display."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import generator
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.motions import signal_motions
from idealobserver.dots.stimulus.trials import MOST_AT_ONCE, DotTrials


class _Plan(NamedTuple):
    """What each trial is to show."""

    state: NDArray[Any]
    table: pd.DataFrame


def sample(dots: Display, n_trials: int, *, seed: int) -> DotTrials:
    """Draw each trial's state and conditions, and then its dots."""
    check_count("n_trials", n_trials, least=1)
    n_positions = np.prod([n_trials, dots.n_intervals, dots.n_frames, dots.n_dots], dtype=float)
    if n_positions > MOST_AT_ONCE:
        raise InputError(
            f"These trials would hold {n_positions:,.0f} dot positions, and at most {MOST_AT_ONCE:,} are "
            "made at once. Draw fewer at a time, each batch with its own seed."
        )
    rng = generator(seed, "random dots")
    plan = _plan(dots, n_trials, rng)
    coherence = _frame_coherence(dots, plan, rng)
    positions, moves = _movies(dots, plan, coherence, rng)
    return DotTrials(
        positions,
        stimulus=dots,
        moves=moves,
        frame_coherence=coherence if dots.coherence_sd else None,
        state=plan.state,
        table=plan.table,
    )


def _plan(dots: Display, n_trials: int, rng: np.random.Generator) -> _Plan:
    direction_index = rng.integers(len(dots.directions), size=n_trials)
    length_index = rng.integers(len(dots.lengths), size=n_trials)
    lengths = dots.lengths[length_index]
    if dots.any_direction:
        directions: Floats = rng.uniform(0, 360, n_trials)
    else:
        directions = dots.directions[direction_index]

    # Every task makes this draw. Leaving it out would change the dots that a seed gives.
    state: NDArray[Any] = rng.integers(2, size=n_trials)
    if dots.task == "direction":
        state = direction_index
    elif dots.task == "report":
        state = directions

    table = {
        "trial": np.arange(1, n_trials + 1),
        "coherence": rng.choice(dots.coherences, n_trials),
        "direction_deg": directions,
        "displacement_deg": lengths,
    }
    return _Plan(state, pd.DataFrame(table))


def _has_signal(dots: Display, state: NDArray[Any]) -> Bools:
    """Which movies have coherent motion: shape (n_trials, n_intervals)."""
    if dots.task == "2afc":
        return np.column_stack([state == 0, state == 1])
    if dots.task == "yes-no":
        return np.column_stack([state == 1])
    return np.ones((len(state), 1), dtype=bool)


def _frame_coherence(dots: Display, plan: _Plan, rng: np.random.Generator) -> Floats:
    """The coherence of the step that leads to each frame: shape (n_trials, n_intervals, n_frames)."""
    mean = plan.table["coherence"].to_numpy()[:, None] * _has_signal(dots, plan.state)
    coherence: Floats = np.repeat(mean[..., None], dots.n_frames, axis=-1)
    if dots.coherence_sd:
        # A movie without signal fluctuates too, about zero, or fluctuation itself would give the answer.
        draw_of_frame = np.arange(dots.n_frames) // dots.coherence_frames
        draws = rng.normal(0, dots.coherence_sd, (*mean.shape, draw_of_frame[-1] + 1))
        coherence = np.clip(coherence + draws[..., draw_of_frame], -1, 1)
    coherence[..., : dots.interleave] = 0  # no step leads to a set's first frame
    return coherence


def _movies(
    dots: Display, plan: _Plan, coherence: Floats, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.int8]]:
    """The ``positions`` and ``moves`` of `DotTrials`."""
    from idealobserver.dots.stimulus import kernels  # numba is slow to import

    # Rounded, so that 0.29 of 100 dots are 29, and not 28.999…
    n_signal = (coherence * dots.n_dots).round(9)
    directions_deg = plan.table["direction_deg"].to_numpy().repeat(dots.n_intervals)
    lengths = plan.table["displacement_deg"].to_numpy().repeat(dots.n_intervals)
    rules = kernels.Rules(
        same_signal=dots.signal == "same",
        noise=kernels.NOISE_CODES[dots.noise],
        lifetime=dots.lifetime or 0,
        lag=int(dots.interleave),
        jitter=float(dots.jitter),
        direction_sd=float(np.radians(dots.direction_sd)),
    )
    movie_shape = (dots.n_frames, dots.n_dots)
    moves = np.zeros((*n_signal.shape, dots.n_dots), dtype=np.int8)
    positions = np.empty((*moves.shape, 2), dtype=np.float32)
    n_cells = np.prod(dots.field.cells) if dots.positions else 0
    kernels.animate(
        positions.reshape(-1, *movie_shape, 2),
        moves.reshape(-1, *movie_shape),
        n_signal.reshape(-1, dots.n_frames),
        signal_motions(dots, directions_deg, lengths),
        dots.field,
        rules,
        np.zeros(n_cells, dtype=np.int32),
        rng,
    )
    return positions, moves
