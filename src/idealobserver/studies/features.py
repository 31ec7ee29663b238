"""Sections 2 and 5 of Schrater's paper: which features a task offers, and which an observer uses."""

from typing import Literal

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.studies.parts import (
    EXACT,
    PLANTED,
    SIMULATED,
    Claim,
    Exhibit,
    Part,
    Setup,
    chart,
    figure_of,
)

# A person as the paper describes them: too broad about band 4, and against the orthogonal and the reverse.
_COMPONENT_WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
# For the Planar stimulus: all of its plane, and against the reverse.
_PLANAR_WEIGHTS = np.array([0.5, 0.6, 0.8, 1, 0.7, 0.6, 0, 0, 0, 0, 0, 0, -0.3])
_ENERGIES = [25, 50, 100, 200, 300]
# Two computed thresholds count as equal within this relative difference.
_ROUNDING = 1e-6


def reliability(setup: Setup) -> Part:
    """Figure 1."""
    a = [3.0, -0.5]
    b = [3.0, 0.5]
    names = ["feature 1", "feature 2"]
    tasks = {
        "detect A or B": ido.cues.GaussianTask(
            means=[[0.0, 0.0], a, b], states=["noise", "signal", "signal"], names=names
        ),
        "tell A from B": ido.cues.GaussianTask(means=[a, b], names=names),
    }
    table = pd.concat([task.information(seed=setup.seed).assign(task=name) for name, task in tasks.items()])
    nats = table["state_nats"].to_numpy().reshape(2, 2)  # (task, feature)
    claim = Claim(
        "Which feature is reliable depends on the task.",
        f"For detection the two features held {nats[0, 0]:.2f} and {nats[0, 1]:.2f} nats, and for "
        f"discrimination {nats[1, 0]:.2f} and {nats[1, 1]:.2f}.",
        EXACT if table["exact"].all() else SIMULATED,
        "Each task has another best feature.",
        nats.argmax(axis=1).tolist() == [0, 1],
    )
    figure = chart(
        table,
        "Each feature's information about the state.",
        x="task",
        y="state_nats",
        series="feature",
        xlabel="Task",
        ylabel="Information (nats)",
        line=0,
    )
    return Part(
        "Reliability depends on the task",
        "Classes A and B lie 3 from the noise on feature 1, and 1 apart on feature 2, in units of the noise.",
        [figure],
        [claim],
    )


def stimuli(setup: Setup) -> Part:
    """Figure 4."""
    component = ido.energy.FilteredNoise(ido.energy.component())
    tasks = {"Component": component, "Planar": ido.energy.FilteredNoise(ido.energy.planar())}
    shares = pd.concat(
        pd.DataFrame({"stimulus": name, "band": np.arange(1, 14), "share": task.shares[1:]})
        for name, task in tasks.items()
    )
    inside = shares[shares["band"] <= 6].groupby("stimulus")["share"].sum()
    ideal = _energy_threshold(component, "ideal")
    power = _energy_threshold(component, "power")
    claims = [
        Claim(
            "All the energy of both stimuli lies in bands 1 to 6, and the Component's in band 4.",
            f"Those bands held {inside['Component']:.1%} and {inside['Planar']:.1%}, and band 4 held "
            f"{component.shares[4]:.1%} of the Component.",
            EXACT,
            "Each of these shares is over 99.9%.",
            bool(min(inside.min(), component.shares[4]) > 0.999),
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
        "The paper's filters and band edges are not published. These are ours.",
        [_slices(tasks, setup.seed), figure],
        claims,
    )


def _energy_threshold(task: ido.energy.FilteredNoise, pooling: Literal["ideal", "power"]) -> float:
    result = ido.observer_threshold(task.at, ido.energy.EnergyDetector(pooling), levels=(0, 1000))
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


def band_credit(setup: Setup, *, planar: bool, n_trials: int) -> tuple[ido.Result, np.ndarray]:
    """`credit` of a simulated person in the paper's experiment, and that person's weights at unit length."""
    if planar:
        signal = ido.energy.planar()
        weights = _PLANAR_WEIGHTS
    else:
        signal = ido.energy.component()
        weights = _COMPONENT_WEIGHTS
    task = ido.energy.FilteredNoise(signal, _ENERGIES)
    person = ido.energy.BandObserver(weights, central_noise=75)
    trials = ido.simulate(task, person, n_trials=n_trials, seed=setup.seed)
    result = ido.credit(trials, variance="tied", lapse=0, n_permutations=0, n_resamples=0, **setup.options)
    return result, weights / np.linalg.norm(weights)


def degrees_off(result: ido.Result, truth: np.ndarray) -> float:
    """The angle between the fitted weights and the true ones."""
    cosine = result.tables["weights"]["relative"] @ truth  # both have unit length
    return float(np.degrees(np.arccos(min(cosine, 1))))


def bands(setup: Setup) -> Part:
    """Figure 5."""
    angles = []
    figures = []
    warnings: list[str] = []
    found = planted = 0  # negative weights
    for name in ("Component", "Planar"):
        result, truth = band_credit(setup, planar=name == "Planar", n_trials=3000)
        angles.append(degrees_off(result, truth))
        upper_ends = result.tables["weights"]["relative_high"][truth < 0]
        found += int((upper_ends < 0).sum())
        planted += len(upper_ends)
        figures.append(figure_of(result, "sphere", "weights", "information", lead=f"The {name} stimulus."))
        warnings += result.warnings
    claim = Claim(
        "Trial-by-trial energies reveal people's weights on the 13 bands, negative ones included.",
        f"The weights lay {angles[0]:.0f}° from the true ones for the Component and {angles[1]:.0f}° "
        f"for the Planar stimulus, and {found} of the {planted} negative ones were reliably so.",
        PLANTED,
        "The weights are found within 15°, and every negative one reliably.",
        max(angles) < 15 and found == planted,
    )
    text = (
        "The paper's observers are not at hand. Ours are simulated with the weights that it describes, "
        "for 3,000 trials."
    )
    return Part("Weights on the bands", text, figures, [claim], warnings)
