"""Two-interval trials of filtered noise."""

from idealobserver.core.arrays import Floats
from idealobserver.core.trials import Trials
from idealobserver.energy.signal_in_noise import SignalInNoise

# The poolings that weigh single bins, and so cannot be worked out from the bands.
POOLINGS = ("ideal", "power")


class EnergyTrials(Trials):
    """Two-interval trials. ``features`` are the second interval's band energies, and ``versus`` the first's.

    Attributes
    ----------
    stimulus : FilteredNoise
        The ensemble that they were drawn from.
    pooled : array, shape (n_trials, 2 intervals, 2 poolings)
        The energy pooled with the ideal's weights at the trial's level, and with the filter's power.
    movies : array, shape (n_trials, 2 intervals, n_frames, n_rows, n_columns), or None
    """

    per_trial = (*Trials.per_trial, "pooled", "movies")
    stimulus: SignalInNoise
    pooled: Floats
    movies: Floats | None
