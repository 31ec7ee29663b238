"""Sections 1 to 3 of Schrater's paper: the information that features and decisions hold."""

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.studies.parts import EXACT, SIMULATED, Claim, Part, Setup, chart, curves

_D_PRIMES = np.linspace(0.25, 6, 24)


def reliability(setup: Setup) -> Part:
    """Two tasks on the same classes, which have different best features: figure 1."""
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


def decisions(setup: Setup) -> Part:
    """Section 2: what is lost by deciding."""
    tasks = [ido.cues.GaussianTask([d_prime]) for d_prime in _D_PRIMES]
    ideals = [task.performance() for task in tasks]
    in_cue = np.array([each.features_nats.value for each in ideals])
    in_decision = np.array([each.decision_nats for each in ideals])
    kept = in_decision / in_cue
    shared = ido.cues.GaussianTask([1.0]).information().iloc[0]
    claims = [
        Claim(
            "A cue's decisions hold less information than the cue, so performance underestimates it.",
            f"Decisions kept {kept[0]:.0%} of the cue's information at d′ = {_D_PRIMES[0]:g}, and "
            f"{kept[-1]:.0%} at {_D_PRIMES[-1]:g}. Accuracy still gives a Gaussian cue's d′ exactly.",
            EXACT,
            "The decision holds less about the state at every d′.",
            bool((kept < 1).all()),
        ),
        Claim(
            "A feature says no more about the decision than about the state.",
            f"At d′ = 1 a cue held {shared['decision_nats']:.2f} nats about the decision, which follows "
            f"from it, and {shared['state_nats']:.2f} about the state.",
            EXACT,
            "The first is no greater than the second.",
            bool(shared["decision_nats"] <= shared["state_nats"]),
        ),
    ]
    table = pd.concat(
        pd.DataFrame({"xlabel": "The cue's d′", "series": name, "x": _D_PRIMES, "y": nats})
        for name, nats in (("cue", in_cue), ("ideal decision", in_decision))
    )
    figure = curves(table, "Information about the state.", ylabel="Information (nats)")
    return Part("Decisions against cues", "One Gaussian cue to two equally likely states.", [figure], claims)


def discriminant(setup: Setup) -> Part:
    """The most informative axis beside Fisher's discriminant: equations 6 and 10."""
    # The second feature says nothing alone, and earns its weight by cancelling the first one's noise.
    covariance = np.array([[1.0, 0.7, 0.0], [0.7, 1.0, 0.0], [0.0, 0.0, 2.0]])
    task = ido.cues.GaussianTask([1.0, 0.0, 1.5], covariance=covariance)
    trials = task.sample(4000, seed=setup.seed)
    (found,) = ido.InformativeAxes(random_state=0).fit(trials.features, np.asarray(trials.state)).components_
    fisher = np.linalg.solve(covariance, task.shift)
    fisher /= np.linalg.norm(fisher)
    found = found * np.sign(found @ fisher)  # an axis has no sign
    angle = np.degrees(np.arccos(min(found @ fisher, 1)))
    claim = Claim(
        "For Gaussian classes of one covariance, the most informative axis is Fisher's discriminant.",
        f"A search that assumes no Gaussians ended {angle:.1f}° from C⁻¹Δ, on 4,000 trials.",
        SIMULATED,
        "The two are within 10°.",
        bool(angle < 10),
    )
    table = pd.concat(
        pd.DataFrame({"axis": name, "feature": task.names, "weight": weights})
        for name, weights in (("most informative", found), ("Fisher's", fisher))
    )
    figure = chart(
        table,
        "Both axes, at unit length.",
        x="feature",
        y="weight",
        series="axis",
        xlabel="Feature",
        ylabel="Weight",
        line=0,
    )
    text = "The first two features have correlated noise, and the second has the same mean in both classes."
    return Part("The most informative axis", text, [figure], [claim])
