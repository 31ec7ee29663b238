"""Section 5 of Schrater's paper: moving noise, and the bands of its energy that an observer uses."""

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from scipy.special import ndtr, ndtri

import idealobserver as ido
from idealobserver.core.wording import listing
from idealobserver.studies.parts import (
    EXACT,
    PLANTED,
    Claim,
    Data,
    Exhibit,
    Part,
    Setup,
    chart,
    curves,
    figure_of,
)

# A person as the paper describes them: too broad about band 4, and against the orthogonal and the reverse.
_COMPONENT_WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
# For the Planar stimulus: all of its plane, and against the reverse.
_PLANAR_WEIGHTS = np.array([0.5, 0.6, 0.8, 1, 0.7, 0.6, 0, 0, 0, 0, 0, 0, -0.3])
# Each of the paper's stimuli, and the weights of the person who is simulated on it.
_EXPERIMENTS = {
    "Component": (ido.energy.component(), _COMPONENT_WEIGHTS),
    "Planar": (ido.energy.planar(), _PLANAR_WEIGHTS),
}
_ENERGIES = [25, 50, 100, 200, 300]
# Two computed thresholds count as equal within this relative difference.
_ROUNDING = 1e-6
# Figure 5 shows seven bands without naming them. Ours are those of the plane, and the reverse motion's.
_TRACED_BANDS = [f"band_{band}" for band in (1, 2, 3, 4, 5, 6, 13)]
_N_TRACED_TRIALS = 60
# An observer who needs under a tenth more energy than the best weights do is nearly ideal.
_NEARLY_IDEAL = 1.1
# A curve fits if it is never this far from the accuracy. That is one standard error of 2,000 trials.
_FITS = 0.01
_MODEL_OBSERVER = Data("exact", "exact, for a model observer in place of people", stand_in=True)


def stimuli(setup: Setup) -> Part:
    """The Component and Planar stimuli, and the bands that hold their energy: figure 4."""
    component = ido.energy.FilteredNoise(ido.energy.component())
    tasks = {"Component": component, "Planar": ido.energy.FilteredNoise(ido.energy.planar())}
    shares = pd.concat(
        pd.DataFrame({"stimulus": name, "band": np.arange(1, 14), "share": task.shares[1:]})
        for name, task in tasks.items()
    )
    inside = shares[shares["band"] <= 6].groupby("stimulus")["share"].sum()  # the bands of the plane
    ideal = _energy_threshold(component, ido.energy.EnergyDetector("ideal"))
    power = _energy_threshold(component, ido.energy.EnergyDetector("power"))
    claims = [
        Claim(
            "All the energy of both stimuli lies in bands 1 to 6, and the Component's in band 4.",
            f"Those bands held {inside['Component']:.1%} and {inside['Planar']:.1%}, and band 4 held "
            f"{component.shares[4]:.1%} of the Component.",
            EXACT,
            "Each of these shares is over 99.9%.",
            bool(min(inside.min(), component.shares[4]) > 0.999),
            tuned=True,
        ),
        Claim(
            "Weighting energy by the filter's power is ideal.",
            f"It is nearly so. It needs an energy of {power:.2f} to find the Component in 75% of "
            f"trials, and the likelihood ratio {ideal:.2f}.",
            EXACT,
            "Both thresholds are exact, so they must be equal.",
            bool(power <= ideal * (1 + _ROUNDING)),
        ),
    ]
    figure = chart(
        shares,
        "The share of each signal's energy in each band.",
        x="band",
        y="share",
        series="stimulus",
        xlabel="Band",
        ylabel="Share of the energy",
        line=0,
    )
    return Part(
        "Component and Planar stimuli",
        "The paper's filters and band edges are not published. These are ours, and were made to hold the "
        "signals in those bands.",
        [_slices(tasks, setup.seed), figure, _spectra(tasks)],
        claims,
    )


def _energy_threshold(task: ido.energy.FilteredNoise, observer: ido.Observer) -> float:
    result = ido.observer_threshold(task.at, observer, levels=(0, 1000))
    return float(result.tables["thresholds"]["threshold"].item())


def _slices(tasks: dict[str, ido.energy.FilteredNoise], seed: int) -> Exhibit:
    """A slice of each signal in space, and one in space and time."""
    pictures = []
    titles = []
    for name, task in tasks.items():
        (movie,) = task.signal_movies(1, seed=seed)  # (frames, rows, columns)
        pictures += [movie[0], movie[:, 0]]
        titles += [name, name]
    return Exhibit(
        "pictures",
        "One frame of each signal, and one row of it over time. The Component has one orientation and "
        "the Planar all, but both move alike.",
        arrays={"faces": np.array(pictures)},
        layout={
            "titles": titles,
            "xlabel": "x (pixels)",
            "ylabels": ["y (pixels)", "Time (frames)"] * len(tasks),
        },
    )


def _spectra(tasks: dict[str, ido.energy.FilteredNoise]) -> Exhibit:
    """Each signal's power over the spatial frequencies, and then over those of x and time."""
    axis = np.linspace(-0.5, 0.5, 65)
    t, y, x = np.meshgrid(axis, axis, axis, indexing="ij", sparse=True)
    powers = []  # each (t, y, x)
    for task in tasks.values():
        parts = (task.signal, *task.signal.others)
        own_powers = [np.asarray(part.spectrum(t, y, x)) for part in parts]
        powers.append(sum(part.share * own / own.sum() for part, own in zip(parts, own_powers, strict=True)))
    # A picture's first row is its top.
    pictures = [np.sum(power, axis=summed)[::-1] for summed in (0, 1) for power in powers]
    unlabelled = [""] * (len(tasks) - 1)  # these share their left neighbour's axis
    return Exhibit(
        "pictures",
        "Each signal's power, summed over temporal frequency and then over vertical frequency. Seen from "
        "that side, the plane of a rightward motion is a line.",
        arrays={"spectra": np.array(pictures)},
        layout={
            "titles": [*tasks] * 2,
            "xlabel": "x (cycles/pixel)",
            "ylabels": ["y (cycles/pixel)", *unlabelled, "t (cycles/frame)", *unlabelled],
            "extent": [-0.5, 0.5, -0.5, 0.5],
        },
    )


def _band_trials(stimulus: str, n_trials: int, seed: int) -> ido.Trials:
    """A simulated person's trials in the paper's experiment."""
    signal, weights = _EXPERIMENTS[stimulus]
    person = ido.energy.BandObserver(weights, central_noise=75)
    return ido.simulate(ido.energy.FilteredNoise(signal, _ENERGIES), person, n_trials=n_trials, seed=seed)


def band_credit(setup: Setup, stimulus: str, *, n_trials: int) -> tuple[ido.Result, np.ndarray]:
    """`credit` of a simulated person in the paper's experiment, and that person's weights at unit length."""
    _, weights = _EXPERIMENTS[stimulus]
    trials = _band_trials(stimulus, n_trials, setup.seed)
    result = ido.credit(trials, variance="tied", lapse=0, n_permutations=0, n_resamples=0, **setup.options)
    return result, weights / np.linalg.norm(weights)


def _energies_by_trial(seed: int) -> Exhibit:
    """Some bands' energies on successive trials, as on the left of figure 5."""
    trials = _band_trials("Component", _N_TRACED_TRIALS, seed)
    signal_is_second = np.asarray(trials.state)[:, None] == 1
    differences = np.where(signal_is_second, trials.evidence, -trials.evidence)
    table = pd.DataFrame(differences, columns=trials.names)[_TRACED_BANDS]
    table.insert(0, "trial", trials.table["trial"])
    table["correct"] = np.asarray(trials.response == trials.state, dtype=int)
    caption = (
        "Simulated trials of the Component: the energy of seven bands in the signal's interval less that in "
        "the other, above whether the response was correct."
    )
    return Exhibit("traces", caption, tables={"table": table})


def degrees_off(result: ido.Result, truth: np.ndarray) -> float:
    """The angle between the fitted weights and the true ones."""
    cosine = result.tables["weights"]["relative"] @ truth  # both have unit length
    return float(np.degrees(np.arccos(min(cosine, 1))))


def bands(setup: Setup) -> Part:
    """A simulated person's weights on the 13 bands, recovered from their responses: figure 5."""
    angles = []
    figures = []
    warnings: list[str] = []
    upper_limits: list[float] = []  # of the confidence intervals of the weights that are truly negative
    for name in _EXPERIMENTS:
        result, truth = band_credit(setup, name, n_trials=3000)
        angles.append(degrees_off(result, truth))
        upper_limits += result.tables["weights"]["relative_high"][truth < 0].tolist()
        figures.append(figure_of(result, "sphere", "weights", "information", lead=f"The {name} stimulus."))
        warnings += result.warnings
    n_negative = len(upper_limits)
    n_found = sum(limit < 0 for limit in upper_limits)
    claim = Claim(
        "Trial-by-trial energies reveal people's weights on the 13 bands, negative ones included.",
        f"The weights lay {angles[0]:.0f}° from the true ones for the Component and {angles[1]:.0f}° "
        f"for the Planar stimulus, and {n_found} of the {n_negative} negative ones were reliably so.",
        PLANTED,
        "The weights are found within 15°, and every negative one reliably.",
        max(angles) < 15 and n_found == n_negative,
    )
    text = (
        "The paper's observers are not at hand. Ours are simulated with the weights that it describes, "
        "for 3,000 trials."
    )
    return Part("Weights on the bands", text, [*figures, _energies_by_trial(setup.seed)], [claim], warnings)


def pooling(setup: Setup) -> Part:
    """One observer on five stimuli."""
    signals = {
        "Planar": ido.energy.planar(),
        "Component": ido.energy.component(),
        "Plaid": ido.energy.component(azimuth_deg=-50) + ido.energy.component(azimuth_deg=50),
        "Two velocities": ido.energy.planar() + ido.energy.planar((-1, 0)),
        "Scrambled": ido.energy.scrambled(),
    }
    tasks = {name: ido.energy.FilteredNoise(signal) for name, signal in signals.items()}
    person = ido.energy.BandObserver(tasks["Planar"].band_weights(100.0))
    observers: dict[str, ido.Observer] = {
        "planar pooling": person,
        "each stimulus's own band weights": ido.energy.EnergyDetector("bands"),
    }
    table = pd.DataFrame(
        {"stimulus": stimulus, "observer": name, "threshold": _energy_threshold(task, observer)}
        for stimulus, task in tasks.items()
        for name, observer in observers.items()
    )
    with_planar_weights, with_best_weights = table["threshold"].to_numpy().reshape(len(tasks), 2).T
    ratios = pd.Series(with_planar_weights / with_best_weights, index=list(tasks))
    nearly_ideal = ratios < _NEARLY_IDEAL
    each_ratio = listing((f"{ratio:.2f} ({name})" for name, ratio in ratios.items()), quote="")
    claim = Claim(
        "People's weights are close to ideal for only some of five stimuli.",
        f"Planar pooling needed {each_ratio} times the energy that each stimulus's own band weights need.",
        _MODEL_OBSERVER,
        "That ratio is under 1.1 for some stimuli, but not for all.",
        bool(nearly_ideal.any() and not nearly_ideal.all()),
    )
    figure = chart(
        table,
        "The energy that gives 75% correct.",
        x="stimulus",
        y="threshold",
        series="observer",
        xlabel="Stimulus",
        ylabel="Threshold (energy)",
        line=0,
    )
    text = (
        "The paper names only two of its five stimuli. The plaid, the two opposite velocities and the "
        "scrambled Planar are ours. The observer always weighs the bands as is best for the Planar. The "
        "paper's people were also close to ideal for the Component, with narrower weights there."
    )
    return Part("Five stimuli", text, [figure, _spectra(tasks)], [claim])


def skew(setup: Setup) -> Part:
    """Section 5.1: the shape of the psychometric function."""
    energies = np.array([5.0, 10, 20, 35, 50, 75, 100, 150, 200])
    task = ido.energy.FilteredNoise(ido.energy.component(), energies, shape=(16, 16, 16))
    person = ido.energy.BandObserver(_COMPONENT_WEIGHTS, central_noise=10)
    accuracy = np.array([person.accuracy(task.at(energy)) for energy in energies])

    def model(energy: np.ndarray, slope: float, growth: float = 0.0) -> np.ndarray:
        """Equations 16 and 17 at the mean stimulus, where both sums of energies are linear in the level."""
        return np.asarray(ndtr(slope * energy / np.sqrt(1 + growth * energy)))

    first_slope = ndtri(accuracy[0]) / energies[0]
    starts = {"constant variance": [first_slope], "tied variance": [first_slope, 1 / energies[-1]]}
    drawn = np.linspace(0, energies[-1], 101)
    lines = [pd.DataFrame({"series": "observer", "x": energies, "y": accuracy})]
    errors = []
    for name, start in starts.items():
        parameters, _ = curve_fit(model, energies, accuracy, start, bounds=(0, np.inf))
        errors.append(np.abs(model(energies, *parameters) - accuracy).max())
        lines.append(pd.DataFrame({"series": name, "x": drawn, "y": model(drawn, *parameters)}))
    constant_error, tied_error = errors

    trials = ido.simulate(task, person, n_trials=10_000, seed=setup.seed)
    constant = ido.fit_weights(trials, variance="constant", lapse=0, **setup.options)
    tied = ido.fit_weights(trials, variance="tied", lapse=0, **setup.options)
    claim = Claim(
        "Psychometric functions are skewed, and a variance that is linear in the energies models them.",
        f"Constant variance missed the accuracy by up to {100 * constant_error:.1f} points, and tied "
        f"variance by {100 * tied_error:.1f}. Given the band energies of 10,000 simulated trials, though, "
        f"tying it changed the log-likelihood by {tied.log_likelihood - constant.log_likelihood:+.1f}.",
        _MODEL_OBSERVER,
        "Tied variance is within one point at every energy, and constant variance is not.",
        bool(tied_error < _FITS < constant_error),
    )
    figure = curves(
        pd.concat(lines).assign(xlabel="Signal energy"),
        "The observer's exact accuracy, and a least-squares fit of each kind of curve.",
        ylabel="Accuracy (proportion)",
        markers=["observer"],
    )
    text = (
        "A linear `BandObserver` detects the Component in movies of 16 × 16 × 16 pixels. Its internal noise "
        "is constant, but a stronger signal fluctuates more. So a skewed curve alone does not show that "
        "internal noise grows."
    )
    return Part(
        "Skewed psychometric functions", text, [figure], [claim], [*constant.warnings, *tied.warnings]
    )
