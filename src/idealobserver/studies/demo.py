"""A short tour, in which each analysis is given simulated data whose truth is known."""

from dataclasses import replace

import numpy as np

import idealobserver as ido
from idealobserver.core.parallel import Jobs
from idealobserver.studies.features import band_credit, degrees_off
from idealobserver.studies.ideal_observers import ideal_thresholds
from idealobserver.studies.parts import Part, Setup, figure_of, gathered, run_experiments
from idealobserver.studies.scans import OBJECTS, simulated_scans

# The observer leans on the first cue, too little on the second, and on the last, which is useless.
_SHIFTS = {"contrast": 1.2, "motion": 1.0, "texture": 0.6, "size": 0.0, "colour": 0.0}
_WEIGHTS = np.array([1.2, 0.3, 0.6, 0.0, 0.4])
_N_TRIALS = 3000


def demo(*, seed: int = 0, jobs: Jobs = None) -> ido.Result:
    """Tour cues, pixels, random dots, motion energy and scans, on simulated data.

    It needs no files. Save the result with `save_report` to see what each kind of analysis gives.

    Parameters
    ----------
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With one figure for each stop of the tour, and the tables behind it under that stop's name.

    See Also
    --------
    reproduce : Repeat the experiments of the two sources.

    Examples
    --------
    >>> demo().tables["credit_weights"]["feature"].tolist()
    ['contrast', 'motion', 'texture', 'size', 'colour']
    """
    parts = run_experiments([credit, fuse, template, dots, energy, decode], Setup(seed, jobs))
    lines = ["A tour of what tasks offer and observers use. All its data are simulated.", ""]
    lines += [f"{name}: {part.text}" for name, part in parts.items()]
    return gathered("demo", "\n".join(lines), parts, seed=seed)


def _finding(result: ido.Result) -> str:
    """The line with which a summary opens."""
    return result.summary.splitlines()[0]


def credit(setup: Setup) -> Part:
    """Five cues."""
    task = ido.cues.GaussianTask(list(_SHIFTS.values()), names=list(_SHIFTS))
    observer = ido.LinearObserver(_WEIGHTS, bias=0.15)
    trials = ido.simulate(task, observer, n_trials=_N_TRIALS, seed=setup.seed)
    result = ido.credit(trials, **setup.options)
    weights = result.tables["weights"].assign(true_weight=_WEIGHTS)
    result = replace(result, tables={**result.tables, "weights": weights})
    text = (
        "This observer makes too little of motion, and is swayed by colour, which is useless. "
        f"{_finding(result)}"
    )
    return Part("Which cues were used: credit", text, [figure_of(result, "weights")])


def fuse(setup: Setup) -> Part:
    """Two cues in conflict."""
    task = ido.cues.CueConflict(np.linspace(-4, 4, 9), [-1.5, 0, 1.5], names=["seen", "felt"])
    observer = ido.cues.FusionObserver([1.0, 2.0])
    trials = ido.simulate(task, observer, n_trials=_N_TRIALS, seed=setup.seed)
    result = ido.cues.fuse(trials, **setup.options)
    return Part(
        "Whether cues were fused optimally: fuse",
        f"This observer is optimal. {_finding(result)}",
        [figure_of(result, "sigmas")],
    )


def template(setup: Setup) -> Part:
    """A Gabor in pixel noise."""
    y, x = np.indices((48, 48)) - 23.5  # pixels from the centre, with y downwards
    envelope = np.exp(-(x**2 + y**2) / 72)  # a standard deviation of 6 pixels
    carrier = np.cos(np.pi * x / 6)  # a period of 12 pixels
    gabor = envelope * carrier / 7
    observer = ido.TemplateObserver(gabor * (y < 0))
    trials = ido.simulate(ido.PixelNoise(gabor), observer, n_trials=_N_TRIALS, seed=setup.seed)
    result = ido.template(trials, **setup.options)
    return Part(
        "Which pixels were used: template",
        f"This observer looks only at the upper half of a Gabor. {_finding(result)}",
        [figure_of(result, "template")],
    )


def dots(setup: Setup) -> Part:
    """The ideal observers of random dots."""
    result = ideal_thresholds(setup, [10, 50, 200, 1000, 5000])
    return Part(
        "What random dots offer: dots threshold",
        _finding(result),
        [figure_of(result, "thresholds", "thresholds")],
    )


def energy(setup: Setup) -> Part:
    """Moving noise."""
    result, truth = band_credit(setup, "Component", n_trials=_N_TRIALS)
    text = (
        "This observer seeks moving noise that lies in band 4, but pools too widely. The fitted weights "
        f"lie {degrees_off(result, truth):.0f}° from the true ones."
    )
    return Part(
        "Which motion energy was used: energy and credit",
        text,
        [figure_of(result, "sphere", "weights", "information")],
    )


def decode(setup: Setup) -> Part:
    """Scans of three kinds of object."""
    result = ido.fmri.decode(simulated_scans(setup.seed), classes=OBJECTS, **setup.options)
    return Part("What scans tell apart: decode", _finding(result), [figure_of(result, "accuracy")])
