"""The second half of Lu's slides: the slow-and-smooth model."""

from dataclasses import replace
from typing import Final

import numpy as np

import idealobserver as ido
from idealobserver.core.wording import span
from idealobserver.studies.ideal_observers import AGAINST_N, HUMAN
from idealobserver.studies.parts import (
    PLANTED,
    SIMULATED,
    Claim,
    Exhibit,
    Part,
    Setup,
    chart,
    figure_of,
)

# One setting answers for every claim, or each could be met by a model of its own. This one runs EM from rest
# alone, as the slides do. It was tuned to find the direction.
_PRESET: Final = "tracking"
_MODEL = ido.dots.SlowSmooth.preset(_PRESET)
# A rise in the free energy that is smaller than this is taken for rounding error.
_ROUNDING = 1e-9


def em(setup: Setup) -> Part:
    """The steps of EM."""
    model = replace(_MODEL, accelerate=False)
    trials = ido.dots.RandomDots(50, 0.5, task="report").sample(200, seed=setup.seed)
    flow = model.flow(trials.positions[:, 0, 0], trials.positions[:, 0, 1])
    error = _median_error_deg(flow.direction_deg, trials)
    rose = np.diff(flow.free_energy, axis=-1) > _ROUNDING  # (trials, steps)
    n_rising = int(rose.any(axis=-1).sum())
    claims = [
        Claim(
            "EM lowers the free energy.",
            f"It rose in {n_rising} of 200 trials.",
            SIMULATED,
            "It never rises.",
            n_rising == 0,
            model=_PRESET,
        ),
        Claim(
            "EM finds the motion of 50 dots at 50% coherence.",
            f"The median error in direction was {error:.1f}°.",
            SIMULATED,
            "The median error is under 10°.",
            error < 10,
            tuned=True,
            model=_PRESET,
        ),
    ]
    shown = ido.dots.predict(trials.take(slice(1)), model, **setup.options)
    text = "With the M step and the entropy corrected. The slides publish no parameters."
    return Part(
        "The steps of EM", text, [figure_of(shown, name) for name in ("iterations", "free_energy")], claims
    )


def flat(setup: Setup) -> Part:
    """The model's threshold against the number of dots."""
    tuned = ido.dots.SlowSmooth.preset("human")
    models = {_PRESET: _MODEL, "human (tuned to the shaded range)": tuned}
    result = ido.dots.threshold(
        ido.dots.RandomDots(), models, n_dots=[50, 100, 200, 500], n_trials=2000, **setup.options
    )
    table = result.tables["thresholds"]
    judged = table.loc[table["observer"] == _PRESET, "threshold"]
    shown = ido.dots.RandomDots(50, 0.4, task="report").sample(1000, seed=setup.seed)
    error = _median_error_deg(tuned.respond(shown), shown)
    claim = Claim(
        "The slow-and-smooth model has people's threshold, 30 to 50%, for any number of dots.",
        f"It was {span(judged, '.0%')} from 50 to 500 dots, with the setting that finds the direction.",
        SIMULATED,
        "It lies between 30 and 50% at each number of dots.",
        bool(judged.between(*HUMAN).all()),
        model=_PRESET,
    )
    figure = chart(
        table,
        "The model's threshold, with 95% intervals. People's range is shaded.",
        y="threshold",
        series="observer",
        ylabel="Coherence threshold (proportion)",
        band=list(HUMAN),
        **(AGAINST_N | {"log": "x"}),
    )
    text = (
        "The claim is judged with the setting of the other experiments. Our `human` parameters are drawn "
        "too. They were tuned to these thresholds, so they are no test, and they find the direction poorly: "
        f"their median error is {error:.0f}° at 40% coherence."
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
        flow = _MODEL.flow(first, second)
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
        tuned=True,
        model=_PRESET,
    )
    figure = Exhibit(
        "fields",
        "The velocity at each dot of one trial. Each panel's arrows have their own scale.",
        arrays={"fields": np.array(fields)},
        layout={"titles": [f"Coherence {each:.0%}" for each in coherences]},
    )
    return Part(
        "Single trials",
        "300 trials of 50 dots at each coherence. The parameters were tuned to find the direction, and their "
        "wide kernel makes the dots' velocities agree even without a signal.",
        [figure],
        [claim],
    )


def agreement(setup: Setup) -> Part:
    """Reports against predictions, trial by trial."""
    person = replace(_MODEL, sigma=4.0, stiffness=14.0, temperature=0.05, report_noise_deg=25.0)
    figures = []
    without_signal = []
    for n_dots in (50, 500):
        stimulus = ido.dots.RandomDots(n_dots, (0.0, 0.1, 0.4), task="report")
        answered = ido.simulate(stimulus, person, n_trials=450, seed=setup.seed)
        result = ido.dots.predict(answered, _MODEL, **setup.options)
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
        model=_PRESET,
    )
    text = (
        "The slides' reports are not published. Our person is the model with other parameters, and "
        "25° of response noise."
    )
    return Part("Trial-by-trial agreement", text, figures, [claim])


def _median_error_deg(directions_deg: np.ndarray, shown: ido.Trials) -> float:
    """The median angle between some directions and those of the trials, the shorter way round."""
    differences = directions_deg - np.asarray(shown.state, dtype=float)
    return float(np.median(np.abs((differences + 180) % 360 - 180)))
