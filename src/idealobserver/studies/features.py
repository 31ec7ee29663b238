"""Sections 2 and 5 of Schrater's paper: which features a task offers, and which an observer uses."""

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
BAND_WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
_LEVELS = [25, 50, 100, 200, 300]


def reliability(setup: Setup) -> Part:
    """Figure 1."""
    a, b = [3.0, -0.5], [3.0, 0.5]
    tasks = {
        "detect A or B": ido.cues.GaussianTask(
            means=[[0.0, 0.0], a, b], states=["noise", "signal", "signal"], names=["feature 1", "feature 2"]
        ),
        "tell A from B": ido.cues.GaussianTask(means=[a, b], names=["feature 1", "feature 2"]),
    }
    table = pd.concat([task.information(seed=setup.seed).assign(task=name) for name, task in tasks.items()])
    nats = table["state_nats"].to_numpy().reshape(2, 2)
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
    tasks = {
        name: ido.energy.FilteredNoise(signal())
        for name, signal in (("Component", ido.energy.component), ("Planar", ido.energy.planar))
    }
    shares = pd.concat(
        [
            pd.DataFrame({"stimulus": name, "band": np.arange(1, 14), "share": task.shares[1:]})
            for name, task in tasks.items()
        ]
    )
    inside = shares[shares["band"] <= 6].groupby("stimulus")["share"].sum()
    component, movies = (
        tasks["Component"],
        [task.signal_movies(1, seed=setup.seed)[0] for task in tasks.values()],
    )
    ideal, power = (
        ido.observer_threshold(component.at, ido.energy.EnergyDetector(pooling), levels=(0, 1000))
        .tables["thresholds"]["threshold"]
        .item()
        for pooling in ("ideal", "power")
    )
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
            bool(power <= ideal * (1 + 1e-6)),
        ),
    ]
    faces = Exhibit(
        "pictures",
        "One frame of each signal, and one row of it over time. The Component has one orientation and "
        "the Planar all, but both move alike.",
        arrays={"faces": np.array([face for movie in movies for face in (movie[0], movie[:, 0])])},
        layout={
            "titles": [name for name in tasks for _ in "yt"],
            "xlabel": "x (pixels)",
            "ylabels": ["y (pixels)", "Time (frames)"] * 2,
        },
    )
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
        [faces, figure],
        claims,
    )


def band_credit(setup: Setup, *, planar: bool, n_trials: int) -> tuple[ido.Result, np.ndarray]:
    """`credit` of a simulated person in the paper's experiment, and that person's weights at unit length."""
    task = ido.energy.FilteredNoise((ido.energy.planar if planar else ido.energy.component)(), _LEVELS)
    weights = np.array([0.5, 0.6, 0.8, 1, 0.7, 0.6, 0, 0, 0, 0, 0, 0, -0.3]) if planar else BAND_WEIGHTS
    trials = ido.simulate(
        task, ido.energy.BandObserver(weights, central_noise=75), n_trials=n_trials, seed=setup.seed
    )
    result = ido.credit(trials, variance="tied", lapse=0, n_permutations=0, n_resamples=0, **setup.options)
    return result, weights / np.linalg.norm(weights)


def degrees_off(result: ido.Result, truth: np.ndarray) -> float:
    """The angle between the fitted weights and the true ones."""
    return float(np.degrees(np.arccos(min(result.tables["weights"]["relative"] @ truth, 1))))


def bands(setup: Setup) -> Part:
    """Figure 5."""
    fits = [band_credit(setup, planar=planar, n_trials=3000) for planar in (False, True)]
    found = sum(
        int((result.tables["weights"]["relative_high"][truth < 0] < 0).sum()) for result, truth in fits
    )
    planted, angles = sum(int((truth < 0).sum()) for _, truth in fits), [degrees_off(*fit) for fit in fits]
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
    figures = [
        figure_of(result, "sphere", "weights", "information", lead=f"The {name} stimulus.")
        for (result, _), name in zip(fits, ("Component", "Planar"), strict=True)
    ]
    return Part(
        "Weights on the bands",
        text,
        figures,
        [claim],
        [each for result, _ in fits for each in result.warnings],
    )
