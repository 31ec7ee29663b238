"""The first half of Lu's slides: ideal observers of random dots, and people's efficiency."""

from typing import Any

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.core.wording import span
from idealobserver.studies.parts import EXACT, SIMULATED, Claim, Data, Part, Setup, chart, figure_of

# The coherence thresholds that the slides report for people.
HUMAN = (0.3, 0.5)
# The layout of a chart against the number of dots.
AGAINST_N = {"x": "n_dots", "xlabel": "Number of dots", "log": "xy"}
_POSITIONS = 10_000  # Q, at which the ideal threshold of 1/√Q is 1%


def ideal_thresholds(setup: Setup, n_dots: list[int]) -> ido.Result:
    """The exact thresholds of both ideal observers, among 10,000 positions."""
    observers: dict[str, ido.Observer] = {
        "match counter": ido.dots.MatchCounter(),
        "Bayesian": ido.dots.BayesObserver(),
    }
    return ido.dots.threshold(
        ido.dots.RandomDots(positions=_POSITIONS), observers, n_dots=n_dots, **setup.options
    )


def ideal(setup: Setup) -> Part:
    """The ideal threshold against the number of dots."""
    result = ideal_thresholds(setup, [10, 20, 50, 100, 200, 500, 1000, 2000, 5000])
    thresholds = result.tables["thresholds"].pivot(index="n_dots", columns="observer", values="threshold")
    found = thresholds["Bayesian"]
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
    excess = (thresholds["match counter"] / found - 1).abs().max()
    approximation = Claim(
        "The observer from signal detection theory approximates the Bayesian ideal.",
        f"Over two frames their thresholds differed by {excess:.1%}, since the likelihood ratio rises with "
        "the count of matches.",
        EXACT,
        "They are within 5% at every number of dots.",
        bool(excess < 0.05),
    )
    return Part(
        "The ideal threshold",
        "Two intervals of two frames, at 75% correct.",
        [figure_of(result, "thresholds", "thresholds")],
        [claim, approximation, _printed_d_prime()],
    )


def _printed_d_prime() -> Claim:
    """The slides' formula beside the exact one."""
    ratios = {}
    for n_dots in (100, 1000, 5000):
        dots = ido.dots.RandomDots(n_dots, 0.01, positions=_POSITIONS)
        printed = ido.dots.MatchCounter(as_printed=True).d_prime(dots)
        ratios[n_dots] = printed / ido.dots.MatchCounter().d_prime(dots)
    return Claim(
        "The match counter's d′ is C√(Q − N), where Q is far greater than N.",
        f"With 10,000 positions the printed d′ is {ratios[100] - 1:.1%} too high for 100 dots, "
        f"{ratios[1000] - 1:.1%} for 1,000 and {ratios[5000] - 1:.0%} for 5,000, as counts are not binomial.",
        EXACT,
        "It is within 1% where dots fill a hundredth of the positions.",
        bool(abs(ratios[100] - 1) < 0.01),
    )


def efficiency(setup: Setup) -> Part:
    """People's thresholds beside the ideal's."""
    thresholds = ideal_thresholds(setup, [100, 200, 500, 1000, 2000]).tables["thresholds"]
    best = thresholds.query("observer == 'Bayesian'")
    rows = []
    for human in HUMAN:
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
        **AGAINST_N,
    )
    return Part(
        "Efficiency",
        "The squared ratio of the ideal's threshold to a person's, with 10,000 positions.",
        [figure],
        [claim],
    )


def knowledge(setup: Setup) -> Part:
    """How much of people's low efficiency comes from not knowing the stimulus."""
    dots = ido.dots.RandomDots(100, positions=_POSITIONS)
    coherence: dict[str, Any] = {"coherences": np.arange(1, 101) / 100}
    direction = coherence | {"directions_deg": (0, 90, 180, 270)}
    length = direction | {"displacements": np.arange(1, 11) / 10}
    unknown = {
        "nothing": {},
        "coherence": coherence,
        "and direction": direction,
        "and step length": length,
        "position alone": {"tolerance": 0.5},
    }
    rows = []
    warnings: list[str] = []
    for name, assumed in unknown.items():
        result = ido.observer_threshold(
            dots.at, ido.dots.BayesObserver(**assumed), n_trials=16_000, **setup.options
        )
        rows.append(result.tables["thresholds"].assign(unknown=name, observer="Bayesian"))
        warnings += result.warnings
    table = pd.concat(rows)[["observer", "unknown", "threshold", "low", "high", "exact"]]
    knowing, no_coherence, no_direction, no_length, imprecise = table["threshold"]
    claim = Claim(
        "People's efficiency is low because the ideal knows the coherence and the velocity.",
        f"The ideal's threshold of {knowing:.2%} was {no_coherence:.2%} without "
        f"the coherence, {no_direction:.1%} with four possible directions too, and {no_length:.1%} with ten "
        f"step lengths as well. A tolerance of 0.5° alone gave {imprecise:.1%}. People need 30 to 50%.",
        SIMULATED,
        "That knowledge is the whole reason: without it, the threshold reaches people's.",
        bool(no_length >= HUMAN[0]),
    )
    figure = chart(
        table,
        "The Bayesian observer's threshold as it knows less, with 95% intervals. People's range is shaded.",
        x="unknown",
        y="threshold",
        series="observer",
        xlabel="What is unknown",
        ylabel="Coherence threshold (proportion)",
        band=list(HUMAN),
        log_range=[0.005, 0.6],
    )
    text = (
        "100 dots among 10,000 positions, in two intervals. The observer averages its likelihood ratio over "
        "coherences of 1 to 100%, four directions, and steps of 0.1 to 1°. These ranges are ours."
    )
    return Part("Why is efficiency low?", text, [figure], [claim], warnings)
