"""Time and memory beside a peer in the same run, on one thread, with the answers compared.

Usage: python benchmarks/credit_speed.py [JOB ...]

The job `pulses` needs IDEALOBSERVER_DATA. All other data are simulated.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.feature_selection import mutual_info_classif
from timing import COMMAND, report, run, timed

import idealobserver as ido
from idealobserver.core.seeds import generator
from idealobserver.model.fitting import fit_probit
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.resampling import resample_counts


def observer_trials(n_trials, n_features):
    rng = np.random.default_rng(n_features)
    shift, weights = rng.normal(size=(2, n_features)) / np.sqrt(n_features)
    observer = ido.LinearObserver(shift + weights / 2, bias=0.2)
    return ido.simulate(ido.cues.GaussianTask(1.5 * shift), observer, n_trials=n_trials)


def information():
    rng = np.random.default_rng(1)
    for n_trials in (200, 1000, 10_000):
        y = rng.integers(2, size=(n_trials, 1))
        noise, sign = rng.normal(size=(n_trials, 500)), rng.choice([-1, 1], (n_trials, 500))
        cases = {
            "none": (noise, 0),
            "shift": (noise + y, 0.111421),
            "variance": (noise * (1 + 2 * y), 0.186494),
            "bimodal": (noise + 2 * y * sign, 0.225443),
        }
        for name, (X, truth) in cases.items():
            ours, our_nats = timed(lambda X=X, y=y: ido.feature_information(X, y[:, 0]))
            peer, peer_nats = timed(lambda X=X, y=y: mutual_info_classif(X, y[:, 0], random_state=0), 1)
            errors = [np.sqrt(np.mean((nats - truth) ** 2)) for nats in (our_nats, peer_nats)]
            yield (
                f"{n_trials:,} × 500, {name}: {1e3 * ours:.1f} ms, {peer / ours:.0f}× scikit-learn; "
                f"RMS error {errors[0]:.4f} against {errors[1]:.4f}"
            )


def fit():
    for shape in ((300, 5), (3000, 5), (3500, 33), (100_000, 30)):
        trials = observer_trials(*shape)
        design = sm.add_constant(trials.features, prepend=False)

        def with_table(trials=trials, design=design):
            fitted = sm.Probit(trials.response, design).fit(disp=0)
            return fitted.summary2().tables[1]

        ours, found = timed(lambda trials=trials: ido.fit_weights(trials, variance="constant", lapse=0), 5)
        peer, table = timed(with_table, 5)
        gap = np.abs(found.weights - table["Coef."].to_numpy()[:-1]).max()
        yield f"{shape[0]:,} × {shape[1]}: {1e3 * ours:.1f} ms, {peer / ours:.1f}× statsmodels; gap {gap:.0e}"


def probit():
    """The estimates and their standard errors alone. The two take turns, so that they share any load."""
    for shape in ((300, 5), (3000, 5), (3500, 33)):
        trials = observer_trials(*shape)
        design = sm.add_constant(trials.features, prepend=False)

        def our_fit(trials=trials):
            fitted = fit_probit(trials.response == 1, [Features(trials.features), Bias()])
            return np.array([fitted.estimates, fitted.errors])

        def peer_fit(trials=trials, design=design):
            fitted = sm.Probit(trials.response, design).fit(disp=0)
            return np.array([fitted.params, fitted.bse])

        ours, peer = np.min([[timed(work)[0] for work in (our_fit, peer_fit)] for _ in range(20)], axis=0)
        gap = np.abs(our_fit() - peer_fit()).max()
        yield f"{shape[0]:,} × {shape[1]}: {1e3 * ours:.2f} ms, {peer / ours:.1f}× statsmodels; gap {gap:.0e}"


def processor_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def features():
    ido.credit(observer_trials(300, 3))  # the first call also imports
    for n_trials in (2000, 5000, 20_000):
        few, many = (processor_seconds(partial(ido.credit, observer_trials(n_trials, n))) for n in (15, 150))
        yield f"{n_trials:,} trials: {few:.2f} s with 15, {many:.1f} s with 150, {many / few:.1f}×"


def classes():
    rng = np.random.default_rng(0)
    for n_classes in (10, 100):
        state = rng.integers(n_classes, size=5000)
        X = rng.normal(size=(n_classes, 10))[state] * np.linspace(1, 0, 10) + rng.normal(size=(5000, 10))
        said = np.where(rng.random(5000) < 0.7, state, rng.permutation(state))
        trials = ido.Trials(X, state=state, response=said)
        seconds = processor_seconds(partial(ido.credit, trials, axes=2))
        yield f"two axes of 5,000 × 10, {n_classes} states and responses: {seconds:.1f} s"


def bootstrap():
    for shape in ((3000, 5), (3500, 33), (30_000, 5)):
        trials = observer_trials(*shape)
        design, everyone = sm.add_constant(trials.features, prepend=False), np.arange(len(trials))
        # The same resamples as ours, so that the answers can be compared exactly.
        counts = [
            resample_counts(len(trials), generator(0, "Bootstrap", at), 125) for at in range(0, 1000, 125)
        ]

        def loop(trials=trials, design=design, counts=counts, everyone=everyone):
            resamples = (np.repeat(everyone, times.astype(int)) for times in np.concatenate(counts))
            return np.array(
                [sm.Probit(trials.response[rows], design[rows]).fit(disp=0).params for rows in resamples]
            )

        options = {"variance": "constant", "lapse": 0, "n_resamples": 1000}
        ours, found = timed(lambda trials=trials, options=options: ido.fit_weights(trials, **options))
        peer, estimates = timed(loop, 1)
        gap = np.abs(found.tables["weights"]["bootstrap_se"] / estimates.std(axis=0, ddof=1)[:-1] - 1).max()
        yield f"{shape[0]:,} × {shape[1]}: {ours:.2f} s, {peer / ours:.1f}× a statsmodels loop; gap {gap:.0e}"


def startup():
    commands = {
        "import": [sys.executable, "-c", "import idealobserver"],
        "--help": [*COMMAND, "--help"],
        "credit --help": [*COMMAND, "credit", "--help"],
    }
    for name, command in commands.items():
        yield f"{name}: {min(run(*command)[0] for _ in range(5)):.2f} s"


def pulses():
    if "IDEALOBSERVER_DATA" not in os.environ:
        yield "skipped: IDEALOBSERVER_DATA is not set"
        return
    folder = Path(os.environ["IDEALOBSERVER_DATA"], "pulses")
    files = [folder / "trial_data.csv", "--samples", folder / "pulse_data.csv", "--position", "pulse"]
    roles = ["--features", "pulse_llr", "--response", "response", "--state", "target", "--by", "subject"]
    with tempfile.TemporaryDirectory() as scratch:
        for jobs in (1, 2):
            seconds, peak = run(*COMMAND, "credit", *files, *roles, "--jobs", jobs, "--out", scratch)
            yield f"the whole command, --jobs {jobs}: {seconds:.1f} s, {peak:.2f} GB"


def growth():
    for n_trials in (10_000, 100_000, 1_000_000):
        trials = observer_trials(n_trials, 30)
        table = pd.DataFrame(trials.features, columns=trials.names)
        with tempfile.TemporaryDirectory() as scratch:
            table.assign(state=trials.state, response=trials.response).to_csv(f"{scratch}/t.csv", index=False)
            roles = ["--features", "x*", "--response", "response", "--state", "state"]
            seconds, peak = run(*COMMAND, "credit", f"{scratch}/t.csv", *roles, "--out", f"{scratch}/out")
        yield f"the whole command, {n_trials:,} × 30: {seconds:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    report(information, fit, probit, features, classes, bootstrap, startup, pulses, growth)
