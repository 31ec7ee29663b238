"""Lu's slides: ideal observers of random dots, and the slow-and-smooth model."""

from dataclasses import replace

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.core.wording import span
from idealobserver.studies.parts import (
    EXACT,
    PLANTED,
    SIMULATED,
    Claim,
    Data,
    Exhibit,
    Part,
    Setup,
    chart,
    figure_of,
)

# The coherence thresholds that the slides report for people.
_HUMAN = (0.3, 0.5)
_AGAINST_N = {"x": "n_dots", "xlabel": "Number of dots", "log": "xy"}
# A rise in the free energy that is smaller than this is taken for rounding error.
_ROUNDING = 1e-9


def ideal_thresholds(setup: Setup, n_dots: list[int]) -> ido.Result:
    """The exact thresholds of both ideal observers, among 10,000 positions."""
    observers: dict[str, ido.Observer] = {
        "match counter": ido.dots.MatchCounter(),
        "Bayesian": ido.dots.BayesObserver(),
    }
    return ido.dots.threshold(
        ido.dots.RandomDots(positions=10_000), observers, n_dots=n_dots, **setup.options
    )


def ideal(setup: Setup) -> Part:
    """The ideal threshold against the number of dots."""
    result = ideal_thresholds(setup, [10, 20, 50, 100, 200, 500, 1000, 2000, 5000])
    found = result.tables["thresholds"].query("observer == 'Bayesian'").set_index("n_dots")["threshold"]
    middle = found.loc[100:2000]
    claim = Claim(
        "The ideal threshold is constant in the number of dots, at 1/√Q, while they are far fewer "
        "than the Q positions.",
        f"With 1/√Q = 1%, it was {span(middle, '.2%')} from 100 to 2,000 dots. With 10 dots it was "
        f"{found[10]:.1%}, since some signal dot must be shown.",
        EXACT,
        "It is within a quarter of 1/√Q from 100 to 2,000 dots.",
        bool(middle.between(0.008, 0.0125).all()),
    )
    return Part(
        "The ideal threshold",
        "Two intervals of two frames, at 75% correct.",
        [figure_of(result, "thresholds", "thresholds")],
        [claim],
    )


def efficiency(setup: Setup) -> Part:
    """People's thresholds beside the ideal's."""
    thresholds = ideal_thresholds(setup, [100, 200, 500, 1000, 2000]).tables["thresholds"]
    best = thresholds.query("observer == 'Bayesian'")
    rows = []
    for human in _HUMAN:
        for n_dots, threshold in zip(best["n_dots"], best["threshold"], strict=True):
            ratio = ido.efficiency(human, threshold)["efficiency"].item()
            rows.append((n_dots, f"threshold of {human:.0%}", ratio))
    table = pd.DataFrame(rows, columns=["n_dots", "person", "efficiency"])
    table["percent"] = 100 * table["efficiency"]
    claim = Claim(
        "People's efficiency is remarkably low: 0.3 to 1%.",
        "It is lower still. The slides' human thresholds, 30 to 50%, and our ideal give "
        f"{span(table['efficiency'], '.2%')}.",
        Data("real", "real thresholds as the slides report them, beside the exact ideal"),
        "The efficiency reaches 0.3% somewhere in that range.",
        bool(table["percent"].between(0.3, 1).any()),
    )
    figure = chart(
        table,
        "Efficiency for each end of the human range. The slides' figure is shaded.",
        y="percent",
        series="person",
        ylabel="Efficiency (%)",
        band=[0.3, 1],
        **_AGAINST_N,
    )
    return Part(
        "Efficiency",
        "The squared ratio of the ideal's threshold to a person's, with 10,000 positions.",
        [figure],
        [claim],
    )


def em(setup: Setup) -> Part:
    """The steps of EM."""
    model = ido.dots.SlowSmooth(accelerate=False)
    trials = ido.dots.RandomDots(50, 0.5, task="report").sample(200, seed=setup.seed)
    flow = model.flow(trials.positions[:, 0, 0], trials.positions[:, 0, 1])
    error = _median_error_deg(flow.direction_deg, trials)
    rose = np.diff(flow.free_energy, axis=-1) > _ROUNDING  # (trials, steps)
    n_rising = int(rose.any(axis=-1).sum())
    claim = Claim(
        "EM lowers the free energy, and finds the motion of 50 dots at 50% coherence.",
        f"The free energy rose in {n_rising} of 200 trials, and the median error in direction was "
        f"{error:.1f}°.",
        SIMULATED,
        "The free energy never rises, and the median error is under 10°.",
        bool(n_rising == 0 and error < 10),
    )
    shown = ido.dots.predict(trials.take(slice(1)), model, **setup.options)
    text = (
        "With the M step and the entropy corrected, and our `tracking` parameters. The slides publish none."
    )
    return Part(
        "The steps of EM", text, [figure_of(shown, name) for name in ("iterations", "free_energy")], [claim]
    )


def flat(setup: Setup) -> Part:
    """The model's threshold against the number of dots."""
    model = ido.dots.SlowSmooth.preset("human")
    models = {"slow and smooth": model}
    result = ido.dots.threshold(
        ido.dots.RandomDots(), models, n_dots=[50, 100, 200, 500, 1000], n_trials=2500, **setup.options
    )
    table = result.tables["thresholds"]
    shown = ido.dots.RandomDots(50, 0.4, task="report").sample(1000, seed=setup.seed)
    error = _median_error_deg(model.respond(shown), shown)
    claim = Claim(
        "The slow-and-smooth model has people's threshold, 30 to 50%, for any number of dots.",
        f"It was {span(table['threshold'], '.0%')} from 50 to 1,000 dots.",
        SIMULATED,
        "Some setting of the model keeps it between 30 and 50% from 50 to 1,000 dots.",
        bool(table["threshold"].between(*_HUMAN).all()),
    )
    figure = chart(
        table,
        "The model's threshold, with 95% intervals. People's range is shaded.",
        y="threshold",
        series="observer",
        ylabel="Coherence threshold (proportion)",
        band=list(_HUMAN),
        **{**_AGAINST_N, "log": "x"},
    )
    text = (
        "With our `human` parameters, which were tuned to these thresholds: the model can have them, but "
        f"need not. These parameters find the direction poorly, with a median error of {error:.0f}° at 40% "
        "coherence. The other experiments use `tracking`, which is precise but has a lower threshold than "
        "people. The manual gives a setting with late noise that does both."
    )
    return Part("The model's flat threshold", text, [figure], [claim], result.warnings)


def trials(setup: Setup) -> Part:
    """Predictions for single trials."""
    coherences = (0.4, 0.1, 0.0)
    fields = []
    errors = []
    unanimity = []
    for coherence in coherences:
        stimulus = ido.dots.RandomDots(50, coherence, task="report", direction_deg=(0, 90, 180, 270))
        shown = stimulus.sample(300, seed=setup.seed)
        first = shown.positions[:, 0, 0]  # (trials, dots, 2)
        second = shown.positions[:, 0, 1]
        flow = ido.dots.SlowSmooth().flow(first, second)
        fields.append(np.hstack([first[0], flow.velocity[0]]))
        errors.append(_median_error_deg(flow.direction_deg, shown))
        mean_length = np.linalg.norm(flow.velocity, axis=-1).mean(axis=-1)
        unanimity.append(np.median(flow.speed / mean_length))
    claim = Claim(
        "The model predicts a global direction on each trial, even when the motion is random.",
        f"Its median error was {errors[0]:.0f}° at 40% coherence and {errors[1]:.0f}° at 10%. With no "
        f"signal the dots' velocities still agreed: their mean was {unanimity[2]:.0%} of their mean length.",
        SIMULATED,
        "The error is under 10° at 40% coherence, and that share is over 70% with no signal.",
        bool(errors[0] < 10 and unanimity[2] > 0.7),
    )
    figure = Exhibit(
        "fields",
        "The velocity at each dot of one trial. Each panel's arrows have their own scale.",
        arrays={"fields": np.array(fields)},
        layout={"titles": [f"Coherence {each:.0%}" for each in coherences]},
    )
    return Part(
        "Single trials",
        "300 trials of 50 dots at each coherence, with our `tracking` parameters. Their wide kernel "
        "makes the dots' velocities agree even without a signal.",
        [figure],
        [claim],
    )


def agreement(setup: Setup) -> Part:
    """Reports against predictions, trial by trial."""
    model = ido.dots.SlowSmooth()
    person = replace(model, sigma=4.0, stiffness=14.0, temperature=0.05, report_noise_deg=25.0)
    figures = []
    without_signal = []
    for n_dots in (50, 500):
        stimulus = ido.dots.RandomDots(n_dots, (0.0, 0.1, 0.4), task="report")
        answered = ido.simulate(stimulus, person, n_trials=450, seed=setup.seed)
        result = ido.dots.predict(answered, model, **setup.options)
        figures.append(
            figure_of(result, "directions", "predictions", "agreement", lead=f"With {n_dots} dots.")
        )
        without_signal.append(result.tables["agreement"].query("coherence == 0").iloc[0])
    few, many = without_signal
    claim = Claim(
        "People's reports follow the model trial by trial, with 50 dots and with 500, even in random motion.",
        f"With no signal, the circular correlation was {few['correlation']:.2f} (p = {few['p']:.4f}) with 50 "
        f"dots, and {many['correlation']:.2f} (p = {many['p']:.4f}) with 500.",
        PLANTED,
        "Both correlations are reliable, at p ≤ 0.05.",
        all(row["p"] <= 0.05 for row in without_signal),
    )
    text = (
        "The slides' reports are not published. The model has our `tracking` parameters, and our person is "
        "the model with others, and 25° of response noise."
    )
    return Part("Trial-by-trial agreement", text, figures, [claim])


def _median_error_deg(directions_deg: np.ndarray, shown: ido.Trials) -> float:
    """The median angle between some directions and those of the trials, the shorter way round."""
    differences = directions_deg - np.asarray(shown.state, dtype=float)
    return float(np.median(np.abs((differences + 180) % 360 - 180)))
